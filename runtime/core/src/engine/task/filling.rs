//! The sender's side of a batch. Each id that it mints is in exactly one run or extra.

use super::context::Context;
use crate::api::{Anchor, Root};
use crate::engine::protocol::{Batch, Filling, Mode, Run, Tags};

/// With more runs than this, a gap in the parts no longer starts another.
const FEW_RUNS: usize = 8;

impl<T> Batch<T> {
    /// Appends a tuple, with the anchors and the stamp of the sender's current input.
    #[inline(always)]
    pub fn push<M: Mode>(&mut self, tuple: T, anchored: bool, cx: &mut Context) {
        let (tags, index) = (&mut self.tags, self.tuples.len());
        if M::TRACKED && offset(index, cx) != tags.filling.offset {
            std::hint::cold_path();
            if cx.anchors.era() == tags.filling.era {
                tags.parts.push(cx.anchors.first().part);
            } else if anchored {
                tags.note_anchors(index, cx);
            }
        }
        if M::TIMED {
            if tags.last_maker != cx.makers {
                tags.note_maker(index, cx);
            }
            tags.stamps.push(cx.stamp);
        }
        self.tuples.push(tuple);
    }
}

#[inline]
fn offset(index: usize, cx: &Context) -> u64 {
    cx.anchors.place.wrapping_sub(index as u64)
}

impl Tags {
    #[inline(never)]
    fn note_maker(&mut self, index: usize, cx: &Context) {
        self.last_maker = cx.makers;
        self.makers.push((index as u32, cx.maker().clone()));
    }

    #[inline(never)]
    fn note_anchors(&mut self, index: usize, cx: &mut Context) {
        let (Anchor { root, part }, is_alone) =
            (cx.anchors.first(), cx.anchors.extras().is_empty());
        match self.runs.last().filter(|run| run.root == root && run.extras == 0 && is_alone) {
            Some(run) if !self.parts.is_empty() || run.part(index) == part => {}
            Some(_) if self.runs.len() >= FEW_RUNS => self.list_parts(index),
            _ => self.start_run(index, cx),
        }
        self.filling = Filling::default();
        if !self.parts.is_empty() {
            self.parts.push(part);
        }
        match self.parts.is_empty() {
            _ if !is_alone => {}
            true => self.filling.offset = offset(index, cx),
            false => self.filling.era = cx.anchors.era(),
        }
    }

    fn list_parts(&mut self, tuples: usize) {
        let ends = self.runs[1..].iter().map(|next| next.start).chain([tuples as u32]);
        for (run, end) in self.runs.iter().zip(ends) {
            self.parts.extend((run.start..end).map(|index| run.part(index as usize)));
        }
    }

    fn start_run(&mut self, index: usize, cx: &mut Context) {
        let (root, extras) = (cx.anchors.root(), cx.anchors.extras().len());
        for nth in 0..extras {
            let anchor = cx.anchors.extras()[nth];
            self.extras.push((anchor, cx.mint(anchor.root)));
        }
        let (start, offset) = (index as u32, offset(index, cx) as u32);
        self.runs.push(Run { root, start, extras: extras as u32, id: cx.mint(root), offset });
    }

    /// Moves those of the tuples from `at` on to the empty `tail`. A run that is cut splits its id in
    /// two, so that its tree stays open until both halves are done.
    pub fn move_tail(&mut self, at: usize, tail: &mut Self, cx: &mut Context) {
        tail.parts.extend(self.parts.drain(at.min(self.parts.len())..));
        tail.stamps.extend(self.stamps.drain(at.min(self.stamps.len())..));
        let (at, whole) = (at as u32, self.runs.partition_point(|run| run.start < at as u32));
        let makers = self.makers.partition_point(|(start, _)| *start < at);
        if self.makers.get(makers).is_none_or(|(start, _)| *start > at) {
            tail.makers.extend(self.makers[..makers].last().map(|(_, maker)| (0, maker.clone())));
        }
        tail.makers.extend(self.makers.drain(makers..).map(|(start, maker)| (start - at, maker)));
        self.last_maker = 0;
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

    /// Anchors all tuples of a combined batch to each of these trees.
    pub fn anchor_all(&mut self, trees: &[(Root, u64)], cx: &mut Context) {
        let anchor =
            |&(root, _): &(Root, u64)| (Anchor { root, part: Anchor::WHOLE }, cx.mint(root));
        self.extras.extend(trees.iter().map(anchor));
        let run = Run { extras: self.extras.len() as u32, ..Run::UNTRACKED };
        self.runs.extend((run.extras > 0).then_some(run));
    }
}
