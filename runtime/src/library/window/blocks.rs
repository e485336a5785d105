//! The panes of a long sliding window, combined in aligned blocks of 2, 4, 8 and so on. A slide makes few
//! new ones, and together they hold each pane once. They are not stored.

use std::{collections::VecDeque, mem, ops::Range};

/// Up to this many are combined one by one.
pub const FEW_PANES: usize = 16;

pub struct Blocks<P> {
    /// The number of the first pane.
    first: usize,
    kept: Vec<(Range<usize>, P)>,
}

impl<P> Default for Blocks<P> {
    fn default() -> Self {
        Self { first: 0, kept: Vec::new() }
    }
}

impl<P: Clone> Blocks<P> {
    /// The blocks of the first `count` panes, once `gone` have left before them. No pane that was in an
    /// earlier window may have changed.
    pub fn slide(
        &mut self,
        gone: usize,
        count: usize,
        panes: &VecDeque<P>,
        merge: impl Fn(P, P) -> P + Copy,
    ) -> impl Iterator<Item = &P> {
        self.first += gone;
        let (mut start, end) = (self.first, self.first + count);
        let mut old = mem::take(&mut self.kept).into_iter().peekable();
        while start < end {
            let block = start..start + (1 << start.trailing_zeros().min((end - start).ilog2()));
            while old.next_if(|(other, _)| other.start < start).is_some() {}
            let kept = old.next_if(|(other, _)| *other == block).map(|(_, whole)| whole);
            let combine = || {
                panes.range(block.start - self.first..block.end - self.first).cloned().reduce(merge)
            };
            start = block.end;
            self.kept.extend(kept.or_else(combine).map(|whole| (block, whole)));
        }
        self.kept.iter().map(|(_, whole)| whole)
    }
}

#[test]
fn blocks_hold_each_pane_once_and_in_order_and_cost_few_merges() {
    let (mut blocks, merges) = (Blocks::default(), std::cell::Cell::new(0));
    let merge = |first: Range<usize>, next: Range<usize>| {
        assert_eq!(first.end, next.start);
        merges.set(merges.get() + 1);
        first.start..next.end
    };
    let mut panes = VecDeque::from_iter((0..9000).map(|nth| nth..nth + 1));
    for slide in 1..=3000 {
        let (gone, count) = (slide % 3, 3000 + slide % 3);
        panes.drain(..gone);
        let whole = blocks.slide(gone, count, &panes, merge).cloned().reduce(merge);
        assert_eq!(whole, Some(panes[0].start..panes[0].start + count));
    }
    assert!(merges.get() < 3000 * 50, "{merges:?}");
}
