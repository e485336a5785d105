//! The timely worker of a process. It runs none of the users' code, so a bolt that blocks cannot
//! stop its heartbeat.
//!
//! Whoever learns the run's outcome tells all others, and leaves only when each has answered or is
//! lost. So a process that leaves in good order is never blamed for the end.

use std::{
    io::Write,
    mem,
    sync::{Arc, Mutex, OnceLock, PoisonError},
    thread::{self, Thread},
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, Sender};
use serde::{Deserialize, Serialize};
use timely_bytes::arc::Bytes;
use timely_communication::{
    Allocator, AllocatorBuilder, Bytesable, Hooks, Push,
    allocator::{ProcessBuilder, zero_copy::initialize::initialize_networking_from_sockets},
};

use super::{
    channel::Channel,
    link::{Link, Loss},
    membership::Membership,
};
use stormglass_core::internal::{
    protocol::{Message, TaskId, UnitId, wire},
    status::Status,
    threads::Post,
};
use stormglass_core::{Error, Result, metrics::TaskMetrics};

/// The longest wait for the others' answers at the end.
const FAREWELL: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
enum Frame {
    For(UnitId, Message),
    Heartbeat,
    /// To process 0: the figures of the sender's tasks.
    Figures(Vec<(TaskId, TaskMetrics)>),
    End {
        from: usize,
        outcome: Result<bool>,
    },
}

/// An encoded [`Frame`].
struct Encoded(Vec<u8>);

impl Bytesable for Encoded {
    fn from_bytes(bytes: Bytes) -> Self {
        Self(bytes.to_vec())
    }

    fn length_in_bytes(&self) -> usize {
        self.0.len()
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        writer.write_all(&self.0).expect("timely has made room for `length_in_bytes`");
    }
}

enum Event {
    Send(usize, Encoded),
    Lost { peer: usize, loss: Loss },
}

#[derive(Clone)]
struct Bell {
    events: Sender<Event>,
    worker: Arc<OnceLock<Thread>>,
}

impl Bell {
    fn ring(&self, event: Event) {
        drop(self.events.send(event));
        self.worker.get().into_iter().for_each(Thread::unpark);
    }
}

pub struct Gateway {
    bell: Bell,
    /// It is closed when the farewells are over.
    over: Receiver<()>,
}

impl Gateway {
    pub fn start(
        us: &Arc<Membership>,
        channels: Vec<Option<Channel>>,
        post: Post,
        status: Arc<Status>,
    ) -> Result<Self> {
        let (events, inbox) = crossbeam_channel::unbounded();
        let bell = Bell { events, worker: Arc::default() };
        let links = channels.into_iter().enumerate().map(|(peer, channel)| {
            let (Some(channel), bell) = (channel, bell.clone()) else { return Ok(None) };
            channel.socket.set_read_timeout(Some(us.silence))?;
            Ok(Some(Link {
                channel,
                lost: Arc::new(move |loss| bell.ring(Event::Lost { peer, loss })),
            }))
        });
        let (links, hooks) = (links.collect::<Result<_>>()?, Hooks::default());
        let inner = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), None);
        let (builders, network) =
            initialize_networking_from_sockets(inner, links, us.process, 1, hooks)?;

        let (done, over) = crossbeam_channel::bounded(0);
        let (us, worker, done) = (us.clone(), bell.worker.clone(), Mutex::new(Some(done)));
        let builders = builders.into_iter().map(AllocatorBuilder::Tcp).collect();
        let workers =
            timely_communication::initialize_from(builders, Box::new(network), move |allocator| {
                let _done: Option<Sender<()>> =
                    done.lock().unwrap_or_else(PoisonError::into_inner).take();
                worker.get_or_init(thread::current);
                carry(allocator, &us, &inbox, &post, &status);
            });
        // Their drop would wait for connections that may never close.
        mem::forget(workers.map_err(Error::permanent)?);
        Ok(Self { bell, over })
    }

    /// Takes the messages for units in other processes. It encodes on its caller's thread.
    pub fn sender(&self, status: Arc<Status>) -> Arc<dyn Fn(UnitId, Message) + Send + Sync> {
        let bell = self.bell.clone();
        Arc::new(move |to, message| match wire::encode(&Frame::For(to, message)) {
            Ok(bytes) => bell.ring(Event::Send(status.job.layout.process_of(to), Encoded(bytes))),
            Err(error) => status.end(Err(error)),
        })
    }

    /// Waits until `status` has an outcome, and the others know it.
    pub fn join(self, status: &Status) {
        self.bell.worker.get().into_iter().for_each(Thread::unpark);
        let _ = self.over.recv();
        status.end(Err(Error::permanent("the thread that talks to the cluster has died")));
    }
}

fn carry(
    mut allocator: Allocator,
    us: &Membership,
    events: &Receiver<Event>,
    post: &Post,
    status: &Status,
) {
    let (mut peers, mut inbound) = allocator.allocate::<Encoded>(0);
    let broadcast = |peers: &mut [Box<dyn Push<Encoded>>], frame: &Frame| {
        let others = peers.iter_mut().enumerate().filter(|(peer, _)| *peer != us.process);
        let bytes = wire::encode(frame).into_iter().flat_map(std::iter::repeat);
        others.zip(bytes).for_each(|((_, peer), bytes)| peer.send(Encoded(bytes)));
    };
    let beat = (us.silence / 8).min(Duration::from_secs(1));
    let (mut next_beat, mut leaves_at) = (Instant::now(), None);
    let mut knows: Vec<bool> = (0..us.hosts.len()).map(|peer| peer == us.process).collect();
    loop {
        let mut lost = Vec::new();
        for event in events.try_iter().take(events.len()) {
            match event {
                Event::Send(peer, frame) => peers[peer].send(frame),
                Event::Lost { peer, loss } => lost.push((peer, loss)),
            }
        }
        // A peer's last words count before its loss does.
        allocator.receive();
        while let Some(Encoded(bytes)) = inbound.recv() {
            match wire::decode(&bytes) {
                Ok(Frame::For(to, message)) => post.send(to, message),
                Ok(Frame::Heartbeat) => {}
                Ok(Frame::Figures(all)) => {
                    all.into_iter().for_each(|(task, its)| status.meter(task).replace(its))
                }
                Ok(Frame::End { from, outcome }) => {
                    knows[from] = true;
                    status.end(outcome);
                }
                Err(error) => {
                    status.end(Err(error.context("a message from the cluster is damaged")))
                }
            }
        }
        for (peer, loss) in lost {
            knows[peer] = true;
            let silence = humantime::format_duration(us.silence);
            let what = match loss {
                Loss::Gone => "has gone".into(),
                Loss::Silent => format!("has been silent for {silence}"),
                Loss::Changed => "has sent a message that was changed on its way".into(),
            };
            let advice = "start all processes again to resume";
            status.end(Err(Error::peer_lost(format_args!("{} {what}; {advice}", us.name(peer)))));
        }

        let (now, outcome) = (Instant::now(), status.outcome().filter(|_| leaves_at.is_none()));
        if us.process > 0
            && (outcome.is_some() || now >= next_beat)
            && let Ok(bytes) = wire::encode(&Frame::Figures(status.figures_of(us.process)))
        {
            peers[0].send(Encoded(bytes));
        }
        if let Some(outcome) = outcome {
            broadcast(&mut peers, &Frame::End { from: us.process, outcome });
            leaves_at = Some(now + FAREWELL);
        }
        if now >= next_beat {
            broadcast(&mut peers, &Frame::Heartbeat);
            next_beat = now + beat;
        }
        allocator.release();
        if leaves_at.is_some_and(|leaves_at| now >= leaves_at || knows.iter().all(|knows| *knows)) {
            // Their drop would say goodbye in timely's own way, which a lost peer cannot answer.
            return mem::forget((peers, inbound, allocator));
        }
        allocator.events().borrow_mut().clear();
        allocator.await_events(Some(next_beat.saturating_duration_since(now)));
    }
}
