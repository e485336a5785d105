//! The unit that starts rounds, commits them in order, and ends the run. It alone writes the store.

mod clock;
mod drain;
mod rounds;
mod summary;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use self::{
    clock::Clock,
    drain::{Drain, Stage},
    summary::Summary,
};
use super::{
    Step, Unit,
    job::Job,
    ledger::{Commit, Delta, SharedLedger},
    message::{Message, Need, Notice, Outbox, Span, TaskId, ToCoordinator, ToTask},
    status::{Status, Warnings},
};
use crate::{
    Error, Failure, Result, Time,
    acker::{History, backoff},
};

pub(crate) struct Coordinator {
    job: Arc<Job>,
    ledger: SharedLedger,
    status: Arc<Status>,
    inbox: VecDeque<Message>,
    attempt: u64,
    /// `None` between two attempts.
    clock: Option<Clock>,
    drain: Drain,
    /// The rounds in flight, oldest first.
    rounds: VecDeque<Summary>,
    /// The rounds before those, which have ended and commit with a later one.
    deferred: Vec<Summary>,
    committing: Option<Commit>,
    next_txid: u64,
    next_commit: Time,
    /// The last round that may be deferred.
    defers_until: u64,
    /// Rounds up to this one commit singly, since a failure may lie among them.
    cautious_until: u64,
    last_clock: Option<Time>,
    /// Since when the oldest round has been the oldest, with no earlier batch published.
    waiting_since: Time,
    hurried: bool,
    wants_commit: bool,
    wants_flush: bool,
    paused: bool,
    stopping: bool,
    /// The earliest batch that has failed in this attempt.
    failed: Option<(u64, Failure)>,
    aborts: History,
    clean_commits: u32,
    /// By spout: the ranges of the batches that were aborted.
    replays: BTreeMap<usize, BTreeMap<u64, Vec<Span>>>,
    loads: VecDeque<(TaskId, Vec<String>)>,
    /// The store's failures in a row, and how many of them spent a retry.
    store_failures: (u32, u32),
    /// The end of a backoff.
    resumes_at: Time,
    warnings: Warnings,
}

impl Coordinator {
    pub fn new(job: Arc<Job>, ledger: SharedLedger, status: Arc<Status>) -> Self {
        Self {
            job,
            ledger,
            status,
            inbox: VecDeque::new(),
            attempt: 1,
            clock: None,
            drain: Drain::default(),
            rounds: VecDeque::new(),
            deferred: Vec::new(),
            committing: None,
            next_txid: 0,
            next_commit: Time::MAX,
            defers_until: 0,
            cautious_until: 0,
            last_clock: None,
            waiting_since: Time::MAX,
            hurried: false,
            wants_commit: false,
            wants_flush: false,
            paused: false,
            stopping: false,
            failed: None,
            aborts: History::default(),
            clean_commits: 0,
            replays: BTreeMap::new(),
            loads: VecDeque::new(),
            store_failures: (0, 0),
            resumes_at: Time::MIN,
            warnings: Warnings::default(),
        }
    }

    fn tell(&self, to: TaskId, body: ToTask, outbox: &mut Outbox) {
        let message = Message::Task { to, attempt: self.attempt, body };
        outbox.push((self.job.layout.placed(to).unit, message));
    }

    fn tell_sources(&self, outbox: &mut Outbox, body: impl Fn() -> ToTask) {
        self.job.layout.sources().for_each(|source| self.tell(source, body(), outbox));
    }

    fn tell_workers(&self, outbox: &mut Outbox, message: impl Fn() -> Message) {
        outbox.extend((0..self.job.layout.coordinator).map(|unit| (unit, message())));
    }

    fn take(&mut self, message: Message, now: Time, outbox: &mut Outbox) -> Result<()> {
        let (from, attempt, body) = match message {
            Message::Coordinator { from, attempt, body } => (from, attempt, body),
            Message::Interrupt if !self.stopping && self.drain.stage == Stage::Reading => {
                (self.stopping, self.hurried) = (true, true);
                if self.clock.is_some() {
                    self.tell_sources(outbox, || ToTask::Notice(Notice::Stop));
                }
                return Ok(());
            }
            Message::Halt => return Err(Error::permanent("the run was halted")),
            _ => return Ok(()),
        };
        match body {
            ToCoordinator::Fatal(error) => return Err(error),
            ToCoordinator::Published(key) => {
                self.ledger.lock().published(key);
                self.waiting_since = now;
            }
            _ if attempt != self.attempt => {}
            ToCoordinator::Done(txid, report) => {
                if let Some(summary) = self.rounds.iter_mut().find(|s| s.round.txid == txid) {
                    summary.add(from, *report, &self.job);
                }
            }
            ToCoordinator::Failed(txid, failure) => self.fail(txid, failure),
            ToCoordinator::Hurry(need) => {
                self.hurried = true;
                self.wants_commit |= need >= Need::Commit;
                self.wants_flush |= need == Need::Flush;
            }
            ToCoordinator::Load(keys) => self.loads.push_back((from, keys)),
        }
        Ok(())
    }

    /// Does one thing that needs the store. Any of it may fail, and be tried again.
    fn use_store(&mut self, now: Time, outbox: &mut Outbox) -> Result<Progress> {
        if self.clock.is_none() {
            return self.start_attempt(now, outbox).map(|()| Progress::Some);
        }
        if self.committing.is_none()
            && let Some((task, keys)) = self.loads.front()
        {
            let table = self.job.plan.nodes[self.job.layout.stage_of(*task).node].table();
            let records = self.ledger.lock().load(&table, keys)?;
            self.tell(*task, ToTask::Notice(Notice::Loaded(records)), outbox);
            self.loads.pop_front();
            return Ok(Progress::Some);
        }
        if self.commit(now, outbox)? {
            return Ok(Progress::Some);
        }
        let mut ledger = self.ledger.lock();
        if self.drain.stage != Stage::Publishing || !ledger.is_all_published() {
            return Ok(Progress::None);
        }
        let commit = match &mut self.committing {
            Some(commit) => commit,
            None => self
                .committing
                .insert(ledger.begin(Delta { txid: self.next_txid, ..Delta::default() })?),
        };
        ledger.write(commit).map(|()| Progress::Finished)
    }

    fn store_failed(&mut self, error: Error, now: Time) -> Result<()> {
        let (failures, spent) = &mut self.store_failures;
        *failures = failures.saturating_add(1);
        *spent += u32::from(!error.is_unavailable());
        if error.is_permanent() || *spent > self.job.retries {
            return Err(error);
        }
        if *failures == 1 {
            tracing::warn!("{error}; the job is paused until the store answers again");
        }
        self.status.committing().commits.store_error = Some(error.to_string());
        self.resumes_at = now + backoff(*failures);
        Ok(())
    }

    fn work(&mut self, now: Time, outbox: &mut Outbox) -> Result<Step> {
        while let Some(message) = self.inbox.pop_front() {
            self.take(message, now, outbox)?;
        }
        self.defer(now);
        let mut progress = Progress::None;
        // The barrier goes first, so that the workers are not kept waiting by a commit.
        let was_running = self.clock.is_some();
        let pauses = self.store_failures.0 > 0 || self.start_round(now, outbox);
        if now >= self.resumes_at && outbox.is_empty() {
            match self.use_store(now, outbox) {
                Ok(made) => {
                    if std::mem::take(&mut self.store_failures).0 > 0 {
                        tracing::warn!("the store answers again, and the job goes on");
                        self.status.committing().commits.store_error = None;
                        self.waiting_since = now;
                    }
                    progress = made;
                }
                Err(error) => self.store_failed(error, now)?,
            }
        }
        let mut deadline = if self.store_failures.0 == 0 { self.watch(now) } else { Time::MAX };
        self.abort(now, outbox)?;
        if was_running
            && self.clock.is_some()
            && std::mem::replace(&mut self.paused, pauses) != pauses
        {
            self.tell_sources(outbox, || ToTask::Pause(pauses));
        }
        for time in [self.resumes_at, self.next_commit] {
            deadline = if time > now { deadline.min(time) } else { deadline };
        }
        Ok(match progress {
            Progress::Finished => Step::Done,
            Progress::None if outbox.is_empty() => Step::Idle(deadline),
            _ => Step::Busy,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    None,
    Some,
    Finished,
}

impl Unit for Coordinator {
    fn receive(&mut self, message: Message) {
        self.inbox.push_back(message);
    }

    fn step(&mut self, now: Time, outbox: &mut Outbox) -> Step {
        let outcome = match self.work(now, outbox) {
            Ok(Step::Done) => Ok(self.stopping),
            Ok(step) => return step,
            Err(error) => Err(error),
        };
        self.status.end(outcome);
        self.tell_workers(outbox, || Message::Halt);
        Step::Done
    }
}

#[cfg(test)]
mod tests;
