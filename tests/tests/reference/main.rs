//! Generated jobs under faults, crashes and changing workers, against the loop that defines their answer.

mod job;
mod model;
mod parts;
mod shapes;

use std::time::Duration;

use fastrand::Rng;
use stormglass::{prelude::*, store::Memory};
use stormglass_tests::seeds;

use self::{
    job::{Job, Kind},
    model::Answer,
    parts::{Args, Input, Read},
    shapes::Shape,
};

pub struct Run {
    seed: u64,
    /// The most faults, and the most crashes.
    troubles: u32,
    store: Option<Memory>,
    finishes: bool,
}

/// The engine's answer, from one run or from several on a growing input.
fn answer(shape: &Shape, job: &Job, troubles: u32, rng: &mut Rng) -> Result<Answer> {
    let pieces = if rng.u8(..3) == 0 { rng.usize(2..5) } else { 1 };
    let store = (pieces > 1).then(|| if rng.bool() { Memory::new() } else { Memory::non_atomic() });
    // An empty partition may be left behind as idle, since nothing of it can then be late.
    let idles = pieces == 1 && job.spouts[0].partitions[0].is_empty();
    let mut found = Answer::default();
    for piece in 1..=pieces {
        let mut inputs = job.spouts.each_ref().map(|spout| {
            Input::new(spout.partitions.iter().map(|tuples| {
                let tuples = tuples[..tuples.len() * piece / pieces].iter();
                tuples.map(|&(time, tuple)| Read { time: Time::from_micros(time), tuple }).collect()
            }))
        });
        let polls = if idles { 100 } else { rng.u32(..20).saturating_sub(12) };
        inputs[0] = inputs[0].clone().first_is_silent_for(polls);
        let idle = Duration::from_secs(if idles { 8 } else { 1_000_000 });
        let run =
            Run { seed: rng.u64(..), troubles, store: store.clone(), finishes: piece == pieces };
        let [early, out, late] = (shape.run)(Args { job: job.clone(), inputs, idle }, run)?;
        found.sinks[0].extend(early);
        found.sinks[1].extend(out);
        found.late.extend(late);
    }
    found.late.sort();
    Ok(found)
}

fn check(shape: &Shape, seed: u64) -> Result<()> {
    let rng = &mut Rng::with_seed(seed);
    let job = Job::new(rng, shape.kinds);
    let expected = model::answer(&job, shape.shares_a_sink);
    let troubles = if shape.semantics == "exactly_once" { rng.u32(..4) } else { 0 };
    let found = answer(shape, &job, troubles, rng)?;
    let lists = |answer: Answer| answer.sinks.into_iter().chain([answer.late]);
    for (sink, (found, expected)) in
        ["early", "out", "late"].iter().zip(lists(found).zip(lists(expected)))
    {
        if let Some(at) = (0..=expected.len()).find(|&at| found.get(at) != expected.get(at)) {
            return Err(Error::new(format!(
                "`{sink}` has {:?} at {at} of {}, and the loop {:?} of {}",
                found.get(at),
                found.len(),
                expected.get(at),
                expected.len()
            )));
        }
    }
    // With faults, weaker guarantees give other answers. At least once, each tuple still has a turn.
    if shape.semantics != "exactly_once" {
        let found = answer(shape, &job, 2, rng)?;
        let shows_sources = shape.semantics == "at_least_once" && shape.kinds == [Kind::Keyed; 2];
        let mut read = job.spouts.iter().flat_map(|spout| spout.partitions.iter().flatten());
        if let Some((_, lost)) = read.find(|(_, read)| {
            shows_sources && !found.sinks[1].iter().any(|it| it.source == read.source)
        }) {
            return Err(Error::new(format!("with faults, nothing comes of {lost:?}")));
        }
    }
    Ok(())
}

/// Half of the seeds, so that two cores share them.
fn check_half(half: u64) {
    let shapes = shapes::all();
    let failures = seeds(300).filter(|seed| seed % 2 == half).filter_map(|seed| {
        let shape = &shapes[(seed / 2) as usize % shapes.len()];
        check(shape, seed).err().map(|error| format!("seed {seed}, {}: {error}\n", shape.name))
    });
    let failures = String::from_iter(failures.take(10));
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn even_seeds_give_the_loop_s_answer() {
    check_half(0);
}

#[test]
fn odd_seeds_give_the_loop_s_answer() {
    check_half(1);
}
