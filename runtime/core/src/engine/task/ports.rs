//! A task's outputs, and their credits.
//!
//! A batch without a credit waits here, and blocks the task: it starts no more work until all has
//! left. A barrier needs no credit: it says how many batches come before it.

use std::{collections::VecDeque, mem, sync::Arc};

use crate::api::{MAX_EXPANSION, halt, limit_expansion};
use crate::engine::protocol::{
    Codec, Item, Job, Mail, Message, Parcel, Round, Start, TaskId, ToTask, UnitId,
};
use crate::grouping::routes::Targets;

const LARGEST_SPARE: usize = 4096;

pub struct Ports {
    ports: Vec<Port>,
    attempt: u64,
    txid: u64,
    unit: UnitId,
    index: usize,
    /// Batches that wait for a credit.
    waiting: usize,
    waiting_tuples: usize,
    /// Exactly once: the batch has failed, so the task stays blocked.
    halted: bool,
    pub blocked: bool,
    pub fed_back: u64,
    pub mail: Mail,
}

struct Port {
    /// Whether `none` must always pick the same task.
    keeps_order: bool,
    feedback: bool,
    shares_hub: bool,
    codec: Option<Codec>,
    tuples_in_flight: usize,
    /// Tuples since the meter was last written.
    sent: u64,
    inlet: usize,
    receivers: Vec<Receiver>,
    spares: Vec<Box<dyn Parcel>>,
}

struct Receiver {
    to: TaskId,
    unit: UnitId,
    /// Whether it is in another process.
    remote: bool,
    credits: i64,
    /// Each with its round.
    waiting: VecDeque<(u64, Box<dyn Parcel>)>,
    /// The batches of this round.
    shipped: u64,
}

impl Ports {
    pub fn new(job: &Job, task: TaskId, start: &Start) -> Self {
        let (layout, placed) = (&job.layout, job.layout.placed(task));
        let receiver = |to| Receiver {
            to,
            unit: layout.placed(to).unit,
            remote: layout.host_of(to) != layout.host_of(task),
            credits: job.credits(layout.stage_of(to).node),
            waiting: VecDeque::new(),
            shipped: 0,
        };
        let ports = layout.stage_of(task).outputs.iter().map(|&link| {
            let (codec, link) = (job.codec(link), &layout.links[link]);
            Port {
                codec,
                keeps_order: job.stamping[layout.stages[link.to].node],
                feedback: link.feedback,
                shares_hub: job.shares_hub(&layout.stages[link.to]),
                tuples_in_flight: 0,
                sent: 0,
                inlet: link.first_inlet + placed.task.index,
                receivers: layout.stages[link.to].tasks.clone().map(receiver).collect(),
                spares: Vec::new(),
            }
        });
        Self {
            ports: ports.collect(),
            attempt: start.attempt,
            txid: start.txid,
            unit: placed.unit,
            index: placed.task.index,
            waiting: 0,
            waiting_tuples: 0,
            halted: false,
            blocked: false,
            fed_back: 0,
            mail: Vec::new(),
        }
    }

    pub fn targets(&self, port: usize) -> Targets {
        let receivers = &self.ports[port].receivers;
        let among = |is_near: &dyn Fn(&Receiver) -> bool| {
            Vec::from_iter((0..receivers.len()).filter(|&target| is_near(&receivers[target])))
        };
        let mut local = among(&|receiver| receiver.unit == self.unit);
        if local.is_empty() {
            local = among(&|receiver| !receiver.remote);
        }
        let count = receivers.len();
        let first = self.index % count;
        let mut targets = Targets { count, local, nearest: first, turn: first };
        self.aim(port, &mut targets);
        targets
    }

    /// Picks the task for the next batch of `none`: the one with most room, in turn among equals.
    pub fn aim(&self, port: usize, targets: &mut Targets) {
        if self.ports[port].keeps_order {
            let local = self.index.checked_rem(targets.local.len()).map(|nth| targets.local[nth]);
            targets.nearest = local.unwrap_or(targets.nearest);
            return;
        }
        let (receivers, last) = (&self.ports[port].receivers, targets.nearest);
        let rank = |&target: &usize| {
            (receivers[target].room(), (last + receivers.len() - target) % receivers.len())
        };
        let local = targets.local.iter().copied().max_by_key(rank);
        targets.nearest = local.or_else(|| (0..receivers.len()).max_by_key(rank)).unwrap_or(0);
    }

    /// How many batches could leave for this task now.
    pub fn room(&self, port: usize, target: usize) -> i64 {
        self.ports[port].receivers[target].room()
    }

    /// The batches that it has had for this task in this round.
    pub fn shipped(&self, port: usize, target: usize) -> u64 {
        self.ports[port].receivers[target].shipped
    }

    /// Counts tuples that have gone by a call.
    pub fn count_passed(&mut self, port: usize, tuples: u64) {
        self.ports[port].sent += tuples;
    }

    /// A batch that has come back, to fill again.
    pub fn spare(&mut self, port: usize) -> Option<Box<dyn Parcel>> {
        self.ports[port].spares.pop()
    }

    pub fn ship(&mut self, port: usize, target: usize, parcel: Box<dyn Parcel>) {
        let tuples = parcel.count();
        self.ports[port].sent += tuples as u64;
        self.ports[port].tuples_in_flight += tuples;
        if self.ports[port].feedback {
            self.fed_back += tuples as u64;
            if self.ports[port].tuples_in_flight > MAX_EXPANSION {
                halt(format_args!(
                    "its feedback edge has more than {MAX_EXPANSION} tuples in flight"
                ));
            }
        }
        self.waiting += 1;
        self.waiting_tuples += tuples;
        let receiver = &mut self.ports[port].receivers[target];
        receiver.waiting.push_back((self.txid, parcel));
        receiver.shipped += 1;
        self.release(port, target);
        limit_expansion(self.waiting_tuples);
    }

    pub fn forward(&mut self, round: &Arc<Round>) {
        self.txid = round.txid + 1;
        for Port { receivers, shares_hub, .. } in self.ports.iter_mut().filter(|it| !it.feedback) {
            let group = if *shares_hub { receivers.len() } else { 1 };
            for group in receivers.chunks_mut(group) {
                let shipped = group.iter_mut().map(|it| mem::take(&mut it.shipped)).enumerate();
                let body = ToTask::Passed(round.clone(), shipped.filter(|it| it.1 > 0).collect());
                self.mail.push((
                    group[0].unit,
                    Message::Task { to: group[0].to, attempt: self.attempt, body },
                ));
            }
        }
    }

    pub fn credit(
        &mut self,
        port: usize,
        target: usize,
        tuples: usize,
        spare: Option<Box<dyn Parcel>>,
    ) {
        let state = &mut self.ports[port];
        state.receivers[target].credits += 1;
        state.tuples_in_flight = state.tuples_in_flight.saturating_sub(tuples);
        // A combiner's batch may be huge, and comes but once a round.
        if state.spares.len() < 4 + state.receivers.len() && tuples <= LARGEST_SPARE {
            state.spares.extend(spare);
        }
        self.release(port, target);
    }

    /// Sends what may leave.
    fn release(&mut self, port: usize, target: usize) {
        let Port { feedback, codec, inlet, receivers, spares, .. } = &mut self.ports[port];
        let Receiver { to, unit, remote, credits, waiting, .. } = &mut receivers[target];
        while let Some((txid, mut parcel)) = waiting.pop_front_if(|_| *feedback || *credits > 0) {
            *credits -= 1;
            self.waiting -= 1;
            self.waiting_tuples -= parcel.count();
            let item = if *remote {
                let is_kept = spares.is_empty() && parcel.count() <= LARGEST_SPARE;
                let packed = Codec::pack(*codec, parcel.as_mut());
                spares.extend(is_kept.then_some(parcel));
                Item::Packed(packed.unwrap_or_else(|error| halt(error)))
            } else {
                Item::Tuples(parcel)
            };
            let body = ToTask::Item { inlet: *inlet, txid, item };
            self.mail.push((*unit, Message::Task { to: *to, attempt: self.attempt, body }));
        }
        self.blocked = self.halted || self.waiting > 0;
    }

    pub fn has_sent(&self) -> bool {
        self.ports.iter().any(|port| port.sent > 0)
    }

    /// For each output: the tuples sent since the last call, and those that are unfinished.
    pub fn take_traffic(&mut self) -> impl Iterator<Item = (u64, u64)> {
        self.ports.iter_mut().map(|port| (mem::take(&mut port.sent), port.tuples_in_flight as u64))
    }

    pub fn halt(&mut self) {
        (self.halted, self.blocked) = (true, true);
    }

    pub fn is_halted(&self) -> bool {
        self.halted
    }
}

impl Receiver {
    fn room(&self) -> i64 {
        self.credits - self.waiting.len() as i64
    }
}
