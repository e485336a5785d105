//! One thread and one channel for each unit. The channels are unbounded, since credits bound what
//! is sent, so a send never blocks. An idle unit parks on its channel.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
    thread,
    time::{Duration, Instant, SystemTime},
};

use crossbeam_channel::{Receiver, Sender};

use crate::{
    Error, Result, Time,
    engine::{
        Step, Unit,
        coordinator::Coordinator,
        job::Job,
        ledger::SharedLedger,
        message::{Message, UnitId},
        status::Status,
        worker::{Nudge, Worker},
    },
    unwind::guard,
};

/// After an error, how long a thread that is stuck in users' code may delay the end.
const GRACE: Duration = Duration::from_secs(5);
const LONGEST_PARK: Duration = Duration::from_secs(3600);
const STACK_BYTES: usize = 8 << 20;

pub(crate) struct Threads {
    mailboxes: Arc<[Sender<Message>]>,
    status: Arc<Status>,
    /// Each thread sends on it as it ends.
    ended: Receiver<()>,
}

/// The wall clock at the start, carried on by the monotonic one.
#[derive(Clone, Copy)]
struct Clock(Time, Instant);

impl Clock {
    fn now(self) -> Time {
        self.0 + self.1.elapsed()
    }
}

impl Threads {
    pub fn start(job: &Arc<Job>, ledger: &SharedLedger, status: &Arc<Status>) -> Result<Self> {
        let (mailboxes, inboxes): (Vec<_>, Vec<_>) =
            (0..=job.layout.coordinator).map(|_| crossbeam_channel::unbounded()).unzip();
        let (ending, ended) = crossbeam_channel::unbounded();
        let threads = Self { mailboxes: mailboxes.into(), status: status.clone(), ended };
        let clock = Clock(SystemTime::now().into(), Instant::now());
        for (id, inbox) in inboxes.into_iter().enumerate() {
            let (job, ledger, status) = (job.clone(), ledger.clone(), status.clone());
            let (mailboxes, ending) = (threads.mailboxes.clone(), ending.clone());
            let run = move || {
                let drove = guard(|| {
                    let unit: Box<dyn Unit> = if id == job.layout.coordinator {
                        Box::new(Coordinator::new(job, ledger, status.clone()))
                    } else {
                        drop(ledger);
                        Box::new(worker(job, id, mailboxes[id].clone()))
                    };
                    drive(unit, &inbox, &mailboxes, clock);
                    Ok(())
                });
                if let Err(error) = drove.and_then(|drove| drove.map_err(|(_, error)| error)) {
                    status.end(Err(error.context("a panic stopped the run")));
                    halt(&mailboxes);
                }
                let _ = ending.send(());
            };
            let thread =
                thread::Builder::new().name(format!("stormglass-{id}")).stack_size(STACK_BYTES);
            if let Err(error) = thread.spawn(run) {
                halt(&threads.mailboxes);
                return Err(Error::from(error).context("cannot start a thread"));
            }
        }
        Ok(threads)
    }

    /// A call that asks the run to drain and stop.
    pub fn interrupter(&self) -> impl Fn() + Send + 'static {
        let coordinator = self.mailboxes.last().cloned();
        move || {
            coordinator.iter().for_each(|coordinator| drop(coordinator.send(Message::Interrupt)))
        }
    }

    /// Waits for the end. `Ok` says whether the run was interrupted.
    pub fn join(&self) -> Result<bool> {
        // No thread ends before the outcome is known.
        let _first = self.ended.recv();
        let outcome = self.status.outcome().unwrap_or(Ok(false));
        let deadline = Instant::now() + GRACE;
        while match outcome {
            Ok(_) => self.ended.recv().is_ok(),
            Err(_) => self.ended.recv_deadline(deadline).is_ok(),
        } {}
        outcome
    }
}

fn worker(job: Arc<Job>, id: UnitId, mailbox: Sender<Message>) -> Worker {
    let nudge: Nudge = Arc::new(move || drop(mailbox.send(Message::Wake)));
    Worker::new(job, id, RandomState::new().hash_one(id), &nudge)
}

fn halt(mailboxes: &[Sender<Message>]) {
    mailboxes.iter().for_each(|mailbox| drop(mailbox.send(Message::Halt)));
}

fn drive(
    mut unit: Box<dyn Unit>,
    inbox: &Receiver<Message>,
    mailboxes: &[Sender<Message>],
    clock: Clock,
) {
    let mut outbox = Vec::new();
    loop {
        inbox.try_iter().for_each(|message| unit.receive(message));
        let step = unit.step(clock.now(), &mut outbox);
        // A unit that has ended takes no more messages, and needs none.
        outbox.drain(..).for_each(|(to, message)| drop(mailboxes[to].send(message)));
        match step {
            Step::Busy => {}
            Step::Done => return,
            Step::Idle(until) => {
                if let Ok(message) = inbox.recv_timeout(until.since(clock.now()).min(LONGEST_PARK))
                {
                    unit.receive(message);
                }
            }
        }
    }
}
