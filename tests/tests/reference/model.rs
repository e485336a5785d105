//! The rules of time as a loop on one thread, which sorts all the input first. It uses nothing of Stormglass.
//!
//! Lists are put together in the order of ties, and all sorts are stable.

use std::collections::{BTreeMap, BTreeSet};

use crate::job::{Effect, Job, Kept, Kind, MINUTE, Spout, Stage, Tuple, mix, spread, window};

/// Of the clock in a test.
const A_YEAR_AHEAD: i64 = 1_925_000_000_000_000;

#[derive(Clone, Copy)]
struct Timed {
    time: i64,
    /// Its time, or the watermark that it was behind.
    turn: i64,
    tuple: Tuple,
}

#[derive(Debug, Default, PartialEq)]
pub struct Answer {
    /// What each of the two sinks has written.
    pub sinks: [Vec<Tuple>; 2],
    /// Sorted.
    pub late: Vec<Tuple>,
}

/// How far time runs on: without stray times, and with them.
type Horizon = [i64; 2];

pub fn answer(job: &Job, shares_a_sink: bool) -> Answer {
    let (mut horizon, mut late) = ([i64::MIN / 2; 2], Vec::new());
    let [left, right, third] = job.spouts.each_ref().map(|spout| read(spout, &mut horizon));
    let first =
        through_bolt(run(&job.stages[0], [through_bolt(left), right], &mut horizon, &mut late));
    let second = through_bolt(run(&job.stages[1], [third, first.clone()], &mut horizon, &mut late));
    let sinks =
        if shares_a_sink { [Vec::new(), [first, second].concat()] } else { [first, second] };
    late.sort();
    let written = |mut tuples: Vec<Timed>| {
        tuples.sort_by_key(|it| it.turn);
        tuples.into_iter().map(|it| it.tuple).collect()
    };
    Answer { sinks: sinks.map(written), late }
}

fn read(spout: &Spout, horizon: &mut Horizon) -> Vec<Timed> {
    let (mut all, near) = (Vec::new(), 60 * MINUTE + spout.lag);
    for partition in &spout.partitions {
        let (mut newest, mut leaps) = (None::<i64>, Vec::<i64>::new());
        let follow = |newest: &mut Option<i64>, leaps: &mut Vec<i64>| {
            leaps.sort_unstable();
            while leaps.first().zip(*newest).is_some_and(|(leap, newest)| *leap <= newest + near) {
                *newest = Some(leaps.remove(0)).max(*newest);
            }
        };
        for &(time, tuple) in partition {
            leaps.retain(|leap| *leap <= time + near);
            newest = newest.or(leaps.iter().copied().find(|first| time <= first + near));
            follow(&mut newest, &mut leaps);
            all.push(Timed {
                time,
                turn: newest.map_or(time, |it| time.max(it - spout.lag)),
                tuple,
            });
            leaps.push(time);
            if leaps.len() == 3 {
                newest = newest.max(leaps.iter().copied().min());
            }
            follow(&mut newest, &mut leaps);
            horizon[1] = horizon[1].max(time);
        }
        horizon[0] = leaps
            .into_iter()
            .filter(|it| *it < A_YEAR_AHEAD)
            .chain(newest)
            .fold(horizon[0], i64::max);
    }
    all
}

fn through_bolt(tuples: Vec<Timed>) -> Vec<Timed> {
    tuples
        .into_iter()
        .flat_map(|it| spread(it.tuple).into_iter().map(move |tuple| Timed { tuple, ..it }))
        .collect()
}

fn run(
    stage: &Stage,
    inputs: [Vec<Timed>; 2],
    horizon: &mut Horizon,
    late: &mut Vec<Tuple>,
) -> Vec<Timed> {
    let sides = inputs.into_iter().enumerate();
    let mut tuples =
        Vec::from_iter(sides.flat_map(|(side, it)| it.into_iter().map(move |it| (side, it))));
    tuples.sort_by_key(|(_, it)| (it.turn, it.tuple.key));
    if stage.kind == Kind::Keyed {
        return keyed(stage, tuples.into_iter().map(|it| it.1), horizon);
    }
    *horizon =
        horizon.map(|it| it + if stage.kind == Kind::Counts { 1 } else { stage.length * MINUTE });
    let mut closed = Vec::new();
    for key in BTreeSet::from_iter(tuples.iter().map(|(_, it)| it.tuple.key)) {
        let own = Vec::from_iter(tuples.iter().copied().filter(|(_, it)| it.tuple.key == key));
        let windows = match stage.kind {
            Kind::Counts => counts(stage, &own, horizon[1]),
            Kind::Sessions => sessions(stage, own, late),
            _ => sliding(stage, own, late),
        };
        for (time, bounds, mut members) in windows {
            members.sort_by_key(|(side, _)| *side);
            let digests = members.iter().map(|(_, it)| it.tuple.digest);
            let value =
                digests.fold(0, if stage.kind == Kind::Join { mix } else { u64::wrapping_add });
            closed.push(Timed { time, turn: time, tuple: window(key, bounds, value) });
        }
    }
    closed.sort_by_key(|it| it.turn);
    closed
}

/// Tuples, each with the side that it came in on.
type Members = Vec<(usize, Timed)>;
/// Each with its time and its bounds.
type Windows = Vec<(i64, [i64; 2], Members)>;

fn sliding(stage: &Stage, mut tuples: Members, late: &mut Vec<Tuple>) -> Windows {
    let (length, mut windows) = (stage.length * MINUTE, BTreeMap::<i64, Members>::new());
    // Between two places where windows start or end, tuples are in the order of their turns.
    let pane =
        (1..=stage.every).rfind(|it| stage.length % it == 0 && stage.every % it == 0).unwrap();
    tuples.sort_by_key(|(_, it)| it.time.div_euclid(pane * MINUTE));
    for (side, it) in tuples {
        let minute = it.time.div_euclid(MINUTE);
        let starts = (minute - stage.length + 1..=minute).filter(|start| start % stage.every == 0);
        let starts = Vec::from_iter(starts.map(|start| start * MINUTE));
        if starts[0] + length <= it.turn {
            late.push(it.tuple);
        } else {
            starts.into_iter().for_each(|start| windows.entry(start).or_default().push((side, it)));
        }
    }
    windows
        .into_iter()
        .map(|(start, all)| (start + length - 1, [start, start + length], all))
        .collect()
}

fn sessions(stage: &Stage, mut tuples: Members, late: &mut Vec<Tuple>) -> Windows {
    let gap = stage.length * MINUTE;
    late.extend(tuples.extract_if(.., |(_, it)| it.time < it.turn).map(|(_, it)| it.tuple));
    let session = |all: &[(usize, Timed)]| {
        let end = all[all.len() - 1].1.time + gap;
        (end - 1, [all[0].1.time, end], all.to_vec())
    };
    tuples.chunk_by(|(_, a), (_, b)| b.time - a.time < gap).map(session).collect()
}

fn counts(stage: &Stage, tuples: &Members, horizon: i64) -> Windows {
    let [length, every] = [stage.length, stage.every].map(|it| usize::try_from(it).unwrap());
    let count = |end: usize| {
        let all = tuples[end.saturating_sub(length)..end.min(tuples.len())].to_vec();
        let times = BTreeSet::from_iter(all.iter().map(|(_, it)| it.time));
        let bounds = [times.first(), times.last()].map(|it| *it.unwrap());
        (tuples.get(end - 1).map_or(horizon, |(_, last)| last.turn), bounds, all)
    };
    (every..tuples.len() + every).step_by(every).map(count).collect()
}

fn keyed(stage: &Stage, tuples: impl Iterator<Item = Timed>, horizon: &mut Horizon) -> Vec<Timed> {
    let (mut values, mut timers) = (BTreeMap::<u8, Kept>::new(), BTreeSet::<(i64, u8)>::new());
    let (mut tuples, mut emitted, mut now, mut delays) =
        (tuples.peekable(), Vec::new(), i64::MIN, [0; 2]);
    loop {
        let limit =
            tuples.peek().map_or((horizon[1] + delays[1], u8::MAX), |it| (it.turn, it.tuple.key));
        let timer = timers.first().copied().filter(|timer| *timer <= limit);
        let (key, time, effects) = if let Some((due, key)) = timer {
            timers.pop_first();
            now = now.max(due);
            (key, due, stage.on_timer(values.get_mut(&key).unwrap(), due))
        } else if let Some(Timed { time, turn, tuple }) = tuples.next() {
            now = turn;
            (
                tuple.key,
                time,
                stage.on_tuple(values.entry(tuple.key).or_default(), tuple, time, time < turn),
            )
        } else {
            *horizon = [0, 1].map(|nth| horizon[nth] + delays[nth]);
            return emitted;
        };
        for effect in effects {
            if let Effect::SetTimer(_) | Effect::CancelTimers | Effect::Remove = effect {
                timers.retain(|(_, other)| *other != key);
            }
            match effect {
                Effect::Emit(tuple) => emitted.push(Timed { time, turn: now, tuple }),
                Effect::SetTimer(due) | Effect::AddTimer(due) => {
                    for nth in 0..2 {
                        if timer.is_none() && now <= horizon[nth] + delays[nth] {
                            delays[nth] = delays[nth].max(due - now);
                        }
                    }
                    // Time has got here only for a stray, and a beat would fill the years between.
                    let is_stray = timer.is_some() && time > horizon[0] + delays[0];
                    timers.extend((!is_stray || due <= now).then_some((due, key)));
                }
                Effect::Remove => drop(values.remove(&key)),
                Effect::CancelTimers => {}
            }
        }
    }
}
