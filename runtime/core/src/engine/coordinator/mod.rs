//! The unit that starts rounds, commits them in order, and ends the run.

mod commits;
mod loading;
mod retry;
mod schedule;
mod scribe;
mod summary;

use std::{collections::VecDeque, mem, sync::Arc, time::Duration};

pub use self::scribe::Scribe;

use self::{
    commits::{Commits, Writing},
    loading::Loading,
    retry::Retry,
    schedule::Schedule,
    summary::Summary,
};
use crate::api::{Error, Result, Time};
use crate::engine::ledger::{Delta, SharedLedger};
use crate::engine::protocol::{
    Committed, Ending, Job, Mail, Message, Notice, OutboxKey, Phase, Read, Start, Step, TaskId,
    ToCoordinator, ToTask, Unit, reached,
};
use crate::engine::status::Status;
use crate::time::warn_of_the_future;

pub struct Coordinator {
    post: Post,
    /// It is not touched while the scribe writes.
    ledger: SharedLedger,
    tears: bool,
    /// The batches of which the ledger has yet to hear.
    published: Vec<OutboxKey>,
    status: Arc<Status>,
    inbox: VecDeque<Message>,
    /// `None` between two attempts.
    schedule: Option<Schedule>,
    /// The clock of the last attempt's last barrier.
    last_clock: Option<Time>,
    commits: Commits,
    retry: Retry,
    reads: VecDeque<(TaskId, Read)>,
    /// A stop waits for it too, so that no tuple meets half a table.
    loading: Option<Loading>,
    paused: bool,
    stopping: bool,
}

/// The messages of one step.
struct Post {
    job: Arc<Job>,
    attempt: u64,
    mail: Mail,
}

impl Post {
    fn tell(&mut self, to: TaskId, body: ToTask) {
        let message = Message::Task { to, attempt: self.attempt, body };
        self.mail.push((self.job.layout.placed(to).unit, message));
    }

    fn tell_sources(&mut self, body: impl Fn() -> ToTask) {
        self.job.clone().layout.sources().for_each(|source| self.tell(source, body()));
    }

    /// While some are `loading`, the others pause anyway.
    fn pause_sources(&mut self, pauses: bool, loading: bool) {
        let job = self.job.clone();
        for source in job.layout.sources() {
            let waits = loading && !job.plan.nodes[job.layout.stage_of(source).node].spec.first;
            self.tell(source, ToTask::Pause(pauses || waits));
        }
    }

    fn tell_workers(&mut self, message: impl Fn() -> Message) {
        self.mail.extend((0..self.job.layout.coordinator).map(|unit| (unit, message())));
    }
}

impl Coordinator {
    pub fn new(ledger: SharedLedger, status: Arc<Status>) -> Self {
        let post = Post { job: status.job.clone(), attempt: 0, mail: Mail::new() };
        let (inbox, schedule, last_clock, commits, retry, reads, paused, stopping) =
            Default::default();
        let tears = ledger.lock().tears();
        Self {
            post,
            ledger,
            tears,
            published: Vec::new(),
            status,
            inbox,
            schedule,
            last_clock,
            commits,
            retry,
            reads,
            loading: None,
            paused,
            stopping,
        }
    }

    fn take(&mut self, message: Message, now: Time) -> Result<()> {
        let is_reading = self.schedule.as_ref().is_none_or(|it| it.phase == Phase::Reading);
        let (from, attempt, body) = match message {
            Message::Coordinator { from, attempt, body } => (from, attempt, body),
            Message::Interrupt if !self.stopping && is_reading => {
                self.stopping = true;
                if let Some(schedule) = &mut self.schedule {
                    schedule.hurry(Ending::Commit);
                    if self.loading.is_none() {
                        self.post.tell_sources(|| ToTask::Notice(Notice::Stop));
                    }
                }
                return Ok(());
            }
            Message::Written(outcome) => return self.written(outcome, now),
            Message::Halt => return Err(Error::permanent("the run was halted")),
            _ => return Ok(()),
        };
        match body {
            ToCoordinator::Fatal(error) => return Err(error),
            ToCoordinator::Published(key) => {
                self.published.push(key);
                self.commits.waiting_since = now;
            }
            _ if attempt != self.retry.attempt() => {}
            ToCoordinator::Done(txid, mut report) => {
                if let Some(mut traces) = self.status.job.traces() {
                    traces.push((
                        txid,
                        self.status.job.layout.stage_of(from).node,
                        mem::take(&mut report.trace),
                    ));
                }
                let summary = self.commits.in_flight.iter_mut().find(|it| it.round.txid == txid);
                if let Some(summary) = summary {
                    summary.add(from, *report, &self.status.job);
                }
            }
            ToCoordinator::Failed(txid, failure) => self.retry.fail(txid, failure),
            ToCoordinator::Hurry(ending) => {
                self.schedule.iter_mut().for_each(|it| it.hurry(ending))
            }
            ToCoordinator::Read(read) => self.reads.push_back((from, read)),
        }
        Ok(())
    }

    /// Builds all tasks anew, from what is committed.
    fn start_attempt(&mut self, now: Time) -> Result<()> {
        let ((txid, mut nodes), job) = (self.ledger.lock().start()?, &self.status.job);
        if self.retry.attempt() == 1 {
            warn_of_the_future(reached(&nodes), now);
        }
        self.loading = Loading::of(job);
        let failure = self.retry.start(txid, &mut nodes);
        let stopping = self.stopping && self.loading.is_none();
        job.traces().into_iter().for_each(|mut traces| traces.retain(|it| it.0 < txid));
        let watermarks = job.plan.watermarks(&nodes);
        let first_commit = if stopping { now } else { now + job.interval };
        self.schedule = Some(Schedule::new(txid, first_commit, watermarks, self.last_clock));
        (self.post.attempt, self.paused) = (self.retry.attempt(), false);
        let start = Arc::new(Start { attempt: self.post.attempt, txid, stopping, failure, nodes });
        self.post.tell_workers(|| Message::Start(start.clone()));
        Ok(())
    }

    /// Sends the next barrier if it is due. Returns whether sources must wait, for room or for a state.
    fn start_round(&mut self, now: Time) -> bool {
        let (Some(schedule), job) = (&mut self.schedule, &self.status.job) else { return true };
        let (in_flight, is_reading) = (self.commits.open(), schedule.phase == Phase::Reading);
        if self.commits.in_flight.is_empty()
            && (in_flight == 0 || job.rounds_per_commit > 1)
            && is_reading
            && schedule.watermarks.is_urgent()
        {
            schedule.hurry(Ending::Defer);
        }
        let is_behind = is_reading && schedule.watermarks.is_behind();
        if !schedule.is_due(now) {
            return is_behind;
        }
        if in_flight >= if is_reading { job.rounds_in_flight } else { 1 }
            || self.retry.failed.is_some()
        {
            return is_reading;
        }
        // A torn commit is replayed as one batch, which must be the same one.
        let may_defer = !self.stopping
            && schedule.next_txid > self.retry.cautious_until
            && self.commits.can_defer_more()
            && !self.tears;
        let round = Arc::new(schedule.next(now, job, may_defer, self.loading.is_some()));
        self.post.tell_sources(|| ToTask::Barrier(round.clone(), 0));
        if in_flight == 0 {
            self.commits.waiting_since = now;
        }
        self.commits.in_flight.push_back(Summary::new(round, job));
        is_behind
    }

    /// Does one thing that needs the store. Any of it may fail, and be tried again. Returns whether
    /// the run has ended.
    fn use_store(&mut self, now: Time) -> Result<bool> {
        self.published.drain(..).for_each(|key| self.ledger.lock().published(key));
        let Some(schedule) = &mut self.schedule else {
            return self.start_attempt(now).map(|()| false);
        };
        let (job, mut ledger) = (&self.status.job, self.ledger.lock());
        if !ledger.has_begun()
            && let Some((task, read)) = self.reads.front()
        {
            let table = job.plan.nodes[job.layout.stage_of(*task).node].table();
            self.post.tell(*task, ToTask::Notice(ledger.read(&table, read)?));
            self.reads.pop_front();
            return Ok(false);
        }
        if schedule.phase == Phase::Publishing && ledger.is_all_published() {
            if !ledger.has_begun() {
                ledger.begin(Delta {
                    txid: schedule.next_txid,
                    is_last: true,
                    ..Delta::default()
                })?;
            }
            return ledger.write().map(|()| true);
        }
        if !ledger.has_begun() {
            self.commits.begin(&mut ledger, &mut schedule.watermarks)?;
        }
        schedule.is_writing = ledger.has_begun();
        self.post.mail.extend(schedule.is_writing.then(|| (job.layout.scribe(), Message::Write)));
        Ok(false)
    }

    fn is_writing(&self) -> bool {
        self.schedule.as_ref().is_some_and(|it| it.is_writing)
    }

    /// Errs once the retries are spent.
    fn note_answer(&mut self, answer: Result<()>, now: Time) -> Result<()> {
        match answer {
            Ok(()) if self.retry.store_answered() => {
                self.status.committing().commits.store_error = None;
                self.commits.waiting_since = now;
            }
            Ok(()) => {}
            Err(error) => {
                self.retry.store_failed(error.clone(), (now, self.status.job.retries))?;
                self.status.committing().commits.store_error = Some(error.to_string());
            }
        }
        Ok(())
    }

    /// Takes the scribe's answer.
    fn written(&mut self, outcome: Result<Duration>, now: Time) -> Result<()> {
        self.note_answer(outcome.clone().map(drop), now)?;
        let (Some(schedule), job) = (&mut self.schedule, &self.status.job) else { return Ok(()) };
        schedule.is_writing = false;
        let Ok(took) = outcome else { return Ok(()) };
        let Some(Writing { summary, batches, watermarks, partitions }) =
            self.commits.writing.take()
        else {
            return Ok(());
        };
        let (txid, mut shown) = (summary.round.txid, self.status.committing());
        shown.commits.duration.record(took, 1);
        (shown.commits.txid, shown.commits.at) = (txid, Some(now));
        (shown.watermarks, shown.partitions) = (watermarks, partitions);
        for batch in batches {
            let to = job.layout.stages[batch.key.node].tasks.start + batch.key.index as u32;
            self.post.tell(to, ToTask::Notice(Notice::Publish(batch)));
        }
        self.commits.waiting_since = now;
        self.retry.committed(&summary);
        schedule.rest_after(now, took, job);
        schedule.ended(&summary, now, job, self.stopping);
        if self.loading.take_if(|it| it.ends_with(txid, &summary.loaded)).is_some() {
            self.post.pause_sources(self.paused, false);
            if self.stopping {
                self.post.tell_sources(|| ToTask::Notice(Notice::Stop));
            }
        }
        let committed = Arc::new(Committed {
            txid,
            oldest_root: summary.times.oldest_root(),
            gone: summary.times.gone(),
            holders: summary.holders,
        });
        self.post.tell_workers(|| Message::Committed(committed.clone()));
        Ok(())
    }

    /// Ends the attempt, once the batches before the failed one have committed.
    fn abort(&mut self, now: Time) -> Result<()> {
        let (Some((txid, _)), Commits { in_flight, writing, .. }) =
            (&self.retry.failed, &self.commits)
        else {
            return Ok(());
        };
        let must_wait =
            writing.is_some() || in_flight.front().is_some_and(|it| it.round.txid < *txid);
        let Some(schedule) = self.schedule.take_if(|_| !must_wait) else { return Ok(()) };
        let Commits { deferred, in_flight, .. } = mem::take(&mut self.commits);
        self.retry.abort(deferred.into_iter().chain(in_flight), (now, self.status.job.retries))?;
        self.post.tell_sources(|| ToTask::Pause(true));
        self.status.committing().commits.aborts += 1;
        self.last_clock = schedule.last_clock();
        self.reads.clear();
        Ok(())
    }

    fn work(&mut self, now: Time) -> Result<Step> {
        while let Some(message) = self.inbox.pop_front() {
            self.take(message, now)?;
        }
        self.schedule.iter_mut().for_each(|it| self.commits.defer(now, it, &self.status.job));
        let (job, was_running) = (self.status.job.clone(), self.schedule.is_some());
        let pauses = self.retry.is_store_down() || self.start_round(now);
        if now >= self.retry.resumes_at && self.post.mail.is_empty() && !self.is_writing() {
            match self.use_store(now) {
                Ok(true) => return Ok(Step::Done),
                Ok(false) if self.is_writing() => {}
                answer => self.note_answer(answer.map(drop), now)?,
            }
        }
        let timeout = self.commits.deadline(&job).filter(|_| !self.retry.is_store_down());
        if timeout.is_some_and(|timeout| now >= timeout) {
            let (txid, node, failure) = self.commits.timed_out(&job);
            if self.retry.failed.is_none() {
                self.status.fail(job.layout.stages[node].tasks.start, &failure, now);
            }
            self.retry.fail(txid, failure);
        }
        self.abort(now)?;
        if was_running
            && self.schedule.is_some()
            && mem::replace(&mut self.paused, pauses) != pauses
        {
            self.post.pause_sources(pauses, self.loading.is_some());
        }
        let next_commit = self.schedule.as_ref().map(|schedule| schedule.next_commit);
        let times = [timeout, next_commit, Some(self.retry.resumes_at)].into_iter().flatten();
        let deadline = times.filter(|time| *time > now).min().unwrap_or(Time::MAX);
        Ok(if self.post.mail.is_empty() { Step::Idle(deadline) } else { Step::Busy })
    }
}

impl Unit for Coordinator {
    fn receive(&mut self, message: Message) {
        self.inbox.push_back(message);
    }

    fn step(&mut self, now: Time, mail: &mut Mail) -> Step {
        let outcome = self.work(now);
        if let Ok(Step::Done) | Err(_) = outcome {
            self.status.end(outcome.clone().map(|_| self.stopping));
            self.post.tell_workers(|| Message::Halt);
            self.post.mail.push((self.status.job.layout.scribe(), Message::Halt));
        }
        mail.append(&mut self.post.mail);
        outcome.unwrap_or(Step::Done)
    }
}
