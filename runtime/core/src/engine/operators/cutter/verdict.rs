//! At least once: what becomes of a range whose tree has ended.

use std::{collections::BTreeMap, sync::Arc};

use crate::acker::Tree;
use crate::api::{Anchor, Failure, Result};
use crate::engine::operators::roots::Roots;
use crate::engine::protocol::{Replay, Slice};
use crate::engine::task::Context;

#[derive(Clone)]
pub struct Range {
    pub partition: usize,
    pub number: u64,
    pub slice: Slice,
}

/// Only the tuples that failed go out again, unless a failure belongs to the range as a whole.
/// Gives the number of trees that take its place.
pub fn judge(tree: Tree<Range>, roots: &mut Roots<Range, Range>, cx: &mut Context) -> Result<u32> {
    let Tree { payload: range, mut history, mut failures, count, .. } = tree;
    let earlier = range.slice.replay.as_deref();
    let were_letters = earlier.is_some_and(|replay| replay.as_letters);
    if failures.contains_key(&Anchor::WHOLE) {
        // A state that has given a tuple up would not fail it again.
        failures.retain(|part, it| *part == Anchor::WHOLE || it.error().is_permanent());
    }
    if failures.is_empty() {
        cx.count_ack(history.emitted);
    }
    let verdict = history.judge(failures, cx.job.retries);
    if let Some((_, failure, tries)) = verdict.dead.first()
        && (were_letters || !cx.node().spec.takes_dead_letters)
    {
        return Err(failure.clone().into_fatal(*tries));
    }
    if let Some((_, failure)) = verdict.replay.first() {
        cx.warn(failure, "replaying the tuple");
        cx.counters.replayed += 1;
    }

    verdict.dead.iter().for_each(|(_, failure, _)| cx.warn_of_dead_letter(failure));

    let dead = verdict.dead.into_iter().map(|(part, failure, _)| (part, failure)).collect();
    let heirs = [
        (verdict.replay, were_letters, cx.now + verdict.wait, history.clone()),
        (dead, true, cx.now, history.for_dead_letters()),
    ];
    let mut open = 0;
    for (parts, as_letters, due, history) in heirs {
        if !parts.is_empty() {
            let (parts, count) = narrow(parts.into_iter().collect(), count, earlier);
            let mut heir = range.clone();
            heir.slice.replay = Some(Arc::new(Replay { parts, count, as_letters }));
            roots.replay_at(due, heir, history);
            open += 1;
        }
    }
    Ok(open)
}

/// A failure of a whole replay covers only what that replay held. A dead letter keeps its cause.
fn narrow(
    mut parts: BTreeMap<u32, Failure>,
    count: Option<u32>,
    earlier: Option<&Replay>,
) -> (BTreeMap<u32, Failure>, Option<u32>) {
    let Some(earlier) = earlier else { return (parts, count) };
    let mut count = count;
    if let Some(failure) = parts.remove(&Anchor::WHOLE) {
        parts = earlier.parts.keys().map(|&part| (part, failure.clone())).collect();
        count = earlier.count;
    }
    if earlier.as_letters {
        for (part, failure) in &mut parts {
            if let Some(cause) = earlier.parts.get(part).or(earlier.parts.get(&Anchor::WHOLE)) {
                failure.clone_from(cause);
            }
        }
    }
    (parts, count)
}
