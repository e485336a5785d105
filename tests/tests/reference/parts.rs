//! A job's logic, as the nodes of a topology.

use std::{marker::PhantomData, time::Duration};

use stormglass::prelude::*;
use stormglass_tests::Shards;

use crate::job::{self, Effect, Job, Kept, MINUTE, Stage, Tuple, mix};

#[derive(Clone)]
pub struct Read {
    pub time: Time,
    pub tuple: Tuple,
}

pub type Input = Shards<Read, OpaqueSpout>;

pub struct Args {
    pub job: Job,
    pub inputs: [Input; 3],
    pub idle: Duration,
}

impl Args {
    pub fn lag(&self, spout: usize) -> Duration {
        Duration::from_micros(self.job.spouts[spout].lag.unsigned_abs())
    }

    pub fn length(&self, stage: usize) -> Duration {
        Duration::from_micros((self.job.stages[stage].length * MINUTE).unsigned_abs())
    }

    pub fn every(&self, stage: usize) -> Duration {
        Duration::from_micros((self.job.stages[stage].every * MINUTE).unsigned_abs())
    }
}

impl From<Read> for Tuple {
    fn from(read: Read) -> Self {
        read.tuple
    }
}

impl From<Window<u8, u64>> for Tuple {
    fn from(closed: Window<u8, u64>) -> Self {
        job::window(closed.key, [closed.start, closed.end].map(Time::as_micros), closed.value)
    }
}

impl From<Window<u8, Joined<Tuple, Tuple>>> for Tuple {
    fn from(closed: Window<u8, Joined<Tuple, Tuple>>) -> Self {
        let digests = closed.value.left.iter().chain(&closed.value.right).map(|it| it.digest);
        job::window(
            closed.key,
            [closed.start, closed.end].map(Time::as_micros),
            digests.fold(0, mix),
        )
    }
}

impl From<Side<Tuple, Tuple>> for Tuple {
    fn from((Side::Left(tuple) | Side::Right(tuple)): Side<Tuple, Tuple>) -> Self {
        tuple
    }
}

/// Makes a `Tuple` of its input, and may [`spread`](job::spread) it.
pub struct Pass<In, const SPREADS: bool>(PhantomData<In>);

impl<In, const SPREADS: bool> Default for Pass<In, SPREADS> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<In: Into<Tuple> + 'static, const SPREADS: bool> Bolt for Pass<In, SPREADS> {
    type In = In;
    type Out = Tuple;

    fn execute(&mut self, input: In, out: &mut impl Emit<Tuple>) -> Result<()> {
        let tuples = if SPREADS { job::spread(input.into()) } else { vec![input.into()] };
        tuples.into_iter().for_each(|tuple| out.emit(tuple));
        Ok(())
    }
}

#[derive(Default)]
pub struct Digests;

impl Aggregate for Digests {
    type In = Tuple;
    type Value = u64;

    fn init(&self, tuple: &Tuple) -> u64 {
        tuple.digest
    }

    fn combine(&self, sum: &mut u64, other: u64) {
        *sum = sum.wrapping_add(other);
    }
}

impl Keyed for Stage {
    type In = Tuple;
    type Value = Kept;
    type Out = Tuple;

    fn update(
        &mut self,
        tuple: Tuple,
        slot: &mut Slot<Kept>,
        out: &mut impl Emit<Tuple>,
    ) -> Result<()> {
        let (time, is_late) = (slot.time().as_micros(), slot.is_late());
        let effects = self.on_tuple(slot.or_default(), tuple, time, is_late);
        carry_out(effects, slot, out);
        Ok(())
    }

    fn on_timer(&mut self, slot: &mut Slot<Kept>, out: &mut impl Emit<Tuple>) -> Result<()> {
        let time = slot.time().as_micros();
        carry_out(Stage::on_timer(self, slot.or_default(), time), slot, out);
        Ok(())
    }
}

fn carry_out(effects: Vec<Effect>, slot: &mut Slot<Kept>, out: &mut impl Emit<Tuple>) {
    for effect in effects {
        match effect {
            Effect::Emit(tuple) => out.emit(tuple),
            Effect::SetTimer(due) => slot.set_timer(Time::from_micros(due)),
            Effect::AddTimer(due) => slot.add_timer(Time::from_micros(due)),
            Effect::CancelTimers => slot.clear_timer(),
            Effect::Remove => drop(slot.remove()),
        }
    }
}
