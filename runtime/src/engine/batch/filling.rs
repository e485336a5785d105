//! The sender's side of a batch. Each id that it mints is in exactly one run or extra.

use super::{Batch, Run, no_run};
use crate::{
    engine::{context::Context, plan::Mode},
    held::{Anchor, Root},
};

/// With more runs than this, a gap in the parts no longer starts another.
const FEW_RUNS: usize = 8;

impl<T> Batch<T> {
    /// Appends a tuple, with the anchors and the stamp of the sender's current input.
    #[inline(always)]
    pub fn push<M: Mode>(&mut self, tuple: T, anchored: bool, cx: &mut Context) {
        if M::TRACKED && anchored {
            let joins = cx.anchor.root == self.joinable && cx.extras.is_empty();
            if !joins || i64::from(cx.anchor.part) - self.tuples.len() as i64 != self.offset {
                match joins && !self.parts.is_empty() {
                    true => self.parts.push(cx.anchor.part),
                    false => self.note_anchors(joins, cx),
                }
            }
        }
        if M::TIMED {
            self.stamps.push(cx.stamp);
        }
        self.tuples.push(tuple);
    }

    #[cold]
    fn note_anchors(&mut self, joins: bool, cx: &mut Context) {
        if !joins || self.runs.len() < FEW_RUNS {
            self.start_run(cx);
            if self.parts.is_empty() {
                return;
            }
        } else {
            let ends =
                self.runs[1..].iter().map(|next| next.start).chain([self.tuples.len() as u32]);
            for (run, end) in self.runs.iter().zip(ends) {
                self.parts.extend((run.start..end).map(|index| run.part(index as usize)));
            }
        }
        self.parts.push(cx.anchor.part);
        self.offset = i64::MAX;
    }

    fn start_run(&mut self, cx: &mut Context) {
        let (root, extras) = (cx.anchor.root, cx.extras.len());
        for index in 0..extras {
            let anchor = cx.extras[index];
            self.extras.push((anchor, cx.mint(anchor.root)));
        }
        let start = self.tuples.len() as u32;
        self.offset = i64::from(cx.anchor.part) - i64::from(start);
        self.runs.push(Run {
            root,
            start,
            extras: extras as u32,
            id: cx.mint(root),
            offset: self.offset,
        });
        self.joinable = if extras == 0 { root } else { no_run() };
    }

    /// Moves the last `count` tuples to the empty `tail`. A run that is cut splits its id in two, so
    /// that its tree stays open until both halves are done.
    pub fn move_tail(&mut self, count: usize, tail: &mut Self, cx: &mut Context) {
        let at = self.tuples.len() - count;
        tail.tuples.extend(self.tuples.drain(at..));
        tail.parts.extend(self.parts.drain(at.min(self.parts.len())..));
        tail.stamps.extend(self.stamps.drain(at.min(self.stamps.len())..));
        let (at, whole) = (at as u32, self.runs.partition_point(|run| run.start < at as u32));
        // A run with extras has one tuple, and so is never cut.
        if self.runs.get(whole).is_none_or(|next| next.start > at)
            && let Some(cut) = self.runs[..whole].last_mut()
        {
            let id = cx.new_id();
            cut.id ^= id;
            tail.runs.push(Run { start: at, id, ..*cut });
        }
        tail.runs.extend(self.runs.drain(whole..));
        for run in &mut tail.runs {
            (run.start, run.offset) = (run.start - at, run.offset + i64::from(at));
        }
        let extras: usize = tail.runs.iter().map(|run| run.extras as usize).sum();
        tail.extras.extend(self.extras.drain(self.extras.len() - extras..));
        self.joinable = no_run();
    }

    /// Appends a tuple to a batch that [`Self::anchor_all`] will finish.
    pub fn push_combined(&mut self, tuple: T) {
        self.tuples.push(tuple);
    }

    /// Anchors all tuples of a combined batch to each of `roots`.
    pub fn anchor_all(&mut self, roots: impl Iterator<Item = Root>, cx: &mut Context) {
        self.extras.extend(roots.map(|root| (Anchor { root, part: Anchor::WHOLE }, cx.mint(root))));
        let run = Run { extras: self.extras.len() as u32, ..Run::UNTRACKED };
        self.runs.extend((run.extras > 0).then_some(run));
    }
}
