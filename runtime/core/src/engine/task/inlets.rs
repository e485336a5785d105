//! A task's input, by round. A round's batches are taken as they came, and then its barrier. Feedback
//! belongs to no round, and is served first.
//!
//! A *hub* hears from each sender how many batches it has sent, and then tells its tasks. So a round
//! takes two messages for each task, and not one for each pair.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use super::context::Context;
use crate::api::Result;
use crate::engine::protocol::{Codec, Item, Parcel, Round, TaskId, ToTask};

pub struct Inlets {
    inlets: Vec<Inlet>,
    fed_back: VecDeque<Arrival>,
    rounds: BTreeMap<u64, Arrivals>,
    /// As a hub: how many senders it waits for, and how many tasks it tells.
    senders: usize,
    group: usize,
}

#[derive(Clone, Copy)]
pub struct Inlet {
    pub sender: TaskId,
    pub port: usize,
    pub feedback: bool,
    codec: Option<Codec>,
}

pub struct Arrival {
    pub inlet: Inlet,
    pub parcel: Box<dyn Parcel>,
    /// How many tuples it came with.
    pub tuples: usize,
}

#[derive(Default)]
struct Arrivals {
    batches: VecDeque<Arrival>,
    taken: u64,
    /// With the count of the batches before it.
    barrier: Option<(Arc<Round>, u64)>,
    /// As a hub: the senders that have passed, and their batches for each of its tasks.
    passed: usize,
    sent: Vec<u64>,
}

impl Inlets {
    pub fn new(cx: &Context) -> Self {
        let (job, stage) = (&cx.job, cx.job.layout.stage_of(cx.id));
        let inlets = stage.inputs.iter().flat_map(|&link| {
            let (codec, link) = (job.codec(link), &job.layout.links[link]);
            let inlet =
                move |sender| Inlet { sender, port: link.port, feedback: link.feedback, codec };
            job.layout.stages[link.from].tasks.clone().map(inlet)
        });
        Self {
            inlets: inlets.collect(),
            fed_back: VecDeque::new(),
            rounds: BTreeMap::new(),
            senders: job.senders(stage),
            group: if job.shares_hub(stage) { stage.tasks.len() } else { 1 },
        }
    }

    pub fn add(&mut self, inlet: usize, txid: u64, item: Item) -> Result<()> {
        let inlet = self.inlets[inlet];
        let parcel = match item {
            Item::Packed(bytes) => Codec::unpack(inlet.codec, &bytes)?,
            Item::Tuples(parcel) => parcel,
        };
        let queue = if inlet.feedback {
            &mut self.fed_back
        } else {
            &mut self.rounds.entry(txid).or_default().batches
        };
        queue.push_back(Arrival { inlet, tuples: parcel.count(), parcel });
        Ok(())
    }

    pub fn add_passed(&mut self, round: Arc<Round>, sent: Vec<(usize, u64)>, cx: &mut Context) {
        let arrivals = self.rounds.entry(round.txid).or_default();
        arrivals.passed += 1;
        arrivals.sent.resize(self.group, 0);
        sent.into_iter().for_each(|(task, batches)| arrivals.sent[task] += batches);
        if arrivals.passed == self.senders {
            for (task, &batches) in (cx.id..).zip(&arrivals.sent).skip(1) {
                cx.send(task, ToTask::Barrier(round.clone(), batches));
            }
            arrivals.barrier = Some((round, arrivals.sent[0]));
        }
    }

    pub fn add_barrier(&mut self, round: Arc<Round>, batches: u64) {
        let arrivals = self.rounds.entry(round.txid).or_default();
        arrivals.barrier = Some((round, batches));
    }

    pub fn next_batch(&mut self, txid: u64) -> Option<Arrival> {
        self.fed_back.pop_front().or_else(|| {
            let arrivals = self.rounds.get_mut(&txid)?;
            arrivals.batches.pop_front().inspect(|_| arrivals.taken += 1)
        })
    }

    pub fn taken(&self, txid: u64) -> u64 {
        self.rounds.get(&txid).map_or(0, |arrivals| arrivals.taken)
    }

    /// The barrier of this round, once all its batches are taken.
    pub fn barrier(&mut self, txid: u64) -> Option<Arc<Round>> {
        let Arrivals { barrier, taken, .. } = self.rounds.get_mut(&txid)?;
        let (round, _) = barrier.take_if(|(_, batches)| batches == taken)?;
        self.rounds.remove(&txid);
        Some(round)
    }
}
