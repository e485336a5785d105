//! One thread and one channel for each unit. The channels are unbounded, since credits bound what
//! is sent, so a send never blocks. An idle unit parks on its channel.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{Arc, LazyLock, OnceLock},
    thread,
    time::{Duration, Instant, SystemTime},
};

use crossbeam_channel::{Receiver, Sender};

use crate::api::{Error, Result, Time, guard};
use crate::engine::coordinator::{Coordinator, Scribe};
use crate::engine::ledger::SharedLedger;
use crate::engine::protocol::{Job, Message, Step, Unit, UnitId};
use crate::engine::status::Status;
use crate::engine::task::Recipe;
use crate::engine::worker::{Nudge, Worker};

/// After an error, how long a thread that is stuck in users' code may delay the end.
const GRACE: Duration = Duration::from_secs(5);
const LONGEST_PARK: Duration = Duration::from_secs(3600);
const STACK_BYTES: usize = 8 << 20;

pub struct Threads {
    post: Post,
    coordinator: UnitId,
    status: Arc<Status>,
    /// Each thread sends on it as it ends.
    ended: Receiver<()>,
    joined: OnceLock<Result<bool>>,
}

/// The stopwatch of every run on threads.
pub fn elapsed() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

/// Delivers messages to units.
#[derive(Clone)]
pub struct Post {
    /// `None` for a unit in another process.
    mailboxes: Arc<[Option<Sender<Message>>]>,
    pub abroad: Abroad,
}

type Abroad = Arc<dyn Fn(UnitId, Message) + Send + Sync>;
type Inboxes = Vec<(UnitId, Receiver<Message>)>;

impl Post {
    /// Also gives the inboxes of the units in `process`.
    pub fn new(job: &Job, process: usize) -> (Self, Inboxes) {
        let mut inboxes = Vec::new();
        let mailboxes = (0..=job.layout.scribe()).map(|unit| {
            let (mailbox, inbox) =
                (job.layout.process_of(unit) == process).then(crossbeam_channel::unbounded)?;
            inboxes.push((unit, inbox));
            Some(mailbox)
        });
        (Self { mailboxes: mailboxes.collect(), abroad: Arc::new(|_, _| {}) }, inboxes)
    }

    pub fn send(&self, to: UnitId, message: Message) {
        match self.mailboxes.get(to) {
            // A unit that has ended takes no more messages, and needs none.
            Some(Some(mailbox)) => drop(mailbox.send(message)),
            _ => (self.abroad)(to, message),
        }
    }

    /// Ends the units of this process.
    pub fn halt(&self) {
        self.mailboxes.iter().flatten().for_each(|mailbox| drop(mailbox.send(Message::Halt)));
    }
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
    /// The process that has the coordinator needs the `ledger`.
    pub fn start(
        recipes: &Arc<[Recipe]>,
        ledger: Option<&SharedLedger>,
        status: &Arc<Status>,
        (post, inboxes): (Post, Inboxes),
    ) -> Result<Self> {
        let (ending, ended) = crossbeam_channel::unbounded();
        let coordinator = status.job.layout.coordinator;
        let threads =
            Self { post, coordinator, status: status.clone(), ended, joined: OnceLock::new() };
        let clock = Clock(SystemTime::now().into(), Instant::now());
        let wanted = inboxes.len();
        for (id, inbox) in inboxes {
            let (recipes, status, post, ending) =
                (recipes.clone(), status.clone(), threads.post.clone(), ending.clone());
            let ledger = ledger.filter(|_| id >= coordinator).cloned();
            let run = move || {
                let drove = guard(|| {
                    let unit: Box<dyn Unit> = match ledger {
                        Some(ledger) if id > coordinator => {
                            Box::new(Scribe::new(ledger, status.clone()))
                        }
                        Some(ledger) => Box::new(Coordinator::new(ledger, status.clone())),
                        None => Box::new(worker(recipes, id, status.clone(), post.clone())),
                    };
                    drive(unit, &inbox, &post, clock);
                    Ok(())
                });
                if let Err(error) = drove.and_then(|drove| drove.map_err(|(_, error)| error)) {
                    status.end(Err(error.context("a panic stopped the run")));
                    post.halt();
                }
                let _ = ending.send(());
            };
            let thread =
                thread::Builder::new().name(format!("stormglass-{id}")).stack_size(STACK_BYTES);
            if let Err(error) = thread.spawn(run) {
                threads.post.halt();
                let advice = "use fewer workers or tasks, or allow more threads and memory";
                let message = format!("cannot start {wanted} threads: {error}; {advice}");
                return Err(Error::permanent(message));
            }
        }
        Ok(threads)
    }

    /// A call that asks the run to drain and stop.
    pub fn interrupter(&self) -> impl Fn() + Send + 'static {
        let (post, coordinator) = (self.post.clone(), self.coordinator);
        move || post.send(coordinator, Message::Interrupt)
    }

    /// Waits for the end. `Ok` says whether the run was interrupted.
    pub fn join(&self) -> Result<bool> {
        self.joined.get_or_init(|| self.wait()).clone()
    }

    fn wait(&self) -> Result<bool> {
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

fn worker(recipes: Arc<[Recipe]>, id: UnitId, status: Arc<Status>, post: Post) -> Worker {
    let nudge: Nudge = Arc::new(move || post.send(id, Message::Wake));
    Worker::new(recipes, id, status, RandomState::new().hash_one(id), &nudge)
}

fn drive(mut unit: Box<dyn Unit>, inbox: &Receiver<Message>, post: &Post, clock: Clock) {
    let mut mail = Vec::new();
    loop {
        inbox.try_iter().for_each(|message| unit.receive(message));
        let step = unit.step(clock.now(), &mut mail);
        mail.drain(..).for_each(|(to, message)| post.send(to, message));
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
