//! The sender's side of a batch. Each id that it mints is in exactly one run or extra.

use super::{Batch, Filling, Run};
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
        if M::TRACKED && self.offset(cx) != self.filling.offset {
            std::hint::cold_path();
            if cx.anchors.era() == self.filling.era {
                self.parts.push(cx.anchors.first().part);
            } else if anchored {
                self.note_anchors(cx);
            }
        }
        if M::TIMED {
            self.stamps.push(cx.stamp);
        }
        self.tuples.push(tuple);
    }

    #[inline]
    fn offset(&self, cx: &Context) -> u64 {
        cx.anchors.place.wrapping_sub(self.tuples.len() as u64)
    }

    #[inline(never)]
    fn note_anchors(&mut self, cx: &mut Context) {
        let (Anchor { root, part }, is_alone) =
            (cx.anchors.first(), cx.anchors.extras().is_empty());
        match self.runs.last().filter(|run| run.root == root && run.extras == 0 && is_alone) {
            Some(run) if !self.parts.is_empty() || run.part(self.tuples.len()) == part => {}
            Some(_) if self.runs.len() >= FEW_RUNS => self.list_parts(),
            _ => self.start_run(cx),
        }
        self.filling = Filling::default();
        if !self.parts.is_empty() {
            self.parts.push(part);
        }
        match self.parts.is_empty() {
            _ if !is_alone => {}
            true => self.filling.offset = self.offset(cx),
            false => self.filling.era = cx.anchors.era(),
        }
    }

    fn list_parts(&mut self) {
        let ends = self.runs[1..].iter().map(|next| next.start).chain([self.tuples.len() as u32]);
        for (run, end) in self.runs.iter().zip(ends) {
            self.parts.extend((run.start..end).map(|index| run.part(index as usize)));
        }
    }

    fn start_run(&mut self, cx: &mut Context) {
        let (root, extras) = (cx.anchors.root(), cx.anchors.extras().len());
        for index in 0..extras {
            let anchor = cx.anchors.extras()[index];
            self.extras.push((anchor, cx.mint(anchor.root)));
        }
        let (start, offset) = (self.tuples.len() as u32, self.offset(cx) as u32);
        self.runs.push(Run { root, start, extras: extras as u32, id: cx.mint(root), offset });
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
            (run.start, run.offset) = (run.start - at, run.offset.wrapping_add(at));
        }
        let extras: usize = tail.runs.iter().map(|run| run.extras as usize).sum();
        tail.extras.extend(self.extras.drain(self.extras.len() - extras..));
        self.filling = Filling::default();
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
