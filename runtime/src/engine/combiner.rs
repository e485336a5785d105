//! An edge into a state. Where the logic allows it, the sender combines each key's tuples, and
//! keeps their trees open until the combined values have left.

use std::{collections::VecDeque, hash::BuildHasher, hint::black_box};

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::{
    context::Context,
    outlet::{Buffers, Flush, Occasion, Outlet},
    plan::Mode,
};
use crate::{
    Semantics, Shape, View,
    grouping::KeyOf,
    held::{Anchor, Root},
    key::{stable_hash, task_of},
    state::logic::{Machine, Takes},
    unwind::{guard, halt},
};

/// A combiner with more keys than this waits for the barrier, even in a lull: a lull is then
/// likely to be a moment without credits, and the table is worth keeping.
const FEW_KEYS: usize = 1024;

/// A table with more keys than that outgrows the processor's cache. Its items are then merged this
/// many at a time, so that their misses overlap.
const GROUP: usize = 128;

pub struct ToState<K, F, S: Shape, X: Machine<S>> {
    key: K,
    convert: F,
    combiner: X::Combiner,
    buffers: Buffers<(S::Owned, X::Item)>,
    scratch: Vec<u8>,
    hasher: FixedState,
    combined: HashTable<(S::Owned, X::Item)>,
    /// Items that are not yet in `combined`, with the hashes of their keys.
    group: VecDeque<(u64, S::Owned, X::Item)>,
    limit: usize,
    /// An id in each tree that has a tuple in `combined`.
    open: Vec<(Root, u64)>,
    last_root: Root,
}

impl<K, F, S: Shape, X: Machine<S, Item: Send>> ToState<K, F, S, X> {
    pub(crate) fn new(
        edge: usize,
        key: K,
        convert: F,
        combiner: X::Combiner,
        cx: &mut Context,
    ) -> Self {
        Self {
            key,
            convert,
            combiner,
            buffers: Buffers::new(edge, cx),
            scratch: Vec::new(),
            hasher: FixedState::with_seed(cx.rng.u64(..)),
            combined: HashTable::new(),
            group: VecDeque::new(),
            limit: cx.job.sizes.combiner,
            open: Vec::new(),
            last_root: Root::NONE,
        }
    }

    #[inline]
    fn target(&mut self, key: View<'_, S>) -> usize {
        match self.buffers.count() {
            1 => 0,
            tasks => task_of(stable_hash::<S>(key, &mut self.scratch), tasks),
        }
    }

    #[inline(never)]
    fn keep_open(&mut self, cx: &mut Context) {
        self.last_root = cx.anchor.root;
        for index in 0..=cx.extras.len() {
            let root = cx.extras.get(index).unwrap_or(&cx.anchor).root;
            if self.buffers.anchored
                && root != Root::NONE
                && self.open.last().is_none_or(|last| last.0 != root)
            {
                self.open.push((root, cx.mint(root)));
            }
        }
    }

    /// Moves the group into the table, and sends the table on if it is full.
    #[inline(never)]
    fn merge_group<M: Mode>(&mut self, cx: &mut Context) {
        let fetch = |(hash, ..): &(u64, _, _)| self.combined.find(*hash, |_| true);
        self.group.iter().filter_map(fetch).for_each(|(key, _)| _ = black_box(S::lend(key)));
        // A panic spoils a value that many tuples have a part in, so all their trees fail.
        while let Err((cause, error)) = guard(|| self.merge_rest()).unwrap_or_else(|e| halt(e)) {
            let wholes = self.open.iter().map(|&(root, _)| Anchor { root, part: Anchor::WHOLE });
            cx.fail_anchors(wholes.collect(), cause, error);
        }
        if self.combined.len() >= self.limit {
            self.send_combined::<M>(cx);
        }
    }

    #[inline]
    fn merge_rest(&mut self) -> crate::Result<()> {
        let rehash = |(key, _): &(S::Owned, _)| self.hasher.hash_one(S::lend(key));
        while let Some((hash, key, item)) = self.group.pop_front() {
            match self.combined.find_mut(hash, |(other, _)| *other == key) {
                Some((_, merged)) => X::merge(&self.combiner, merged, item),
                None => _ = self.combined.insert_unique(hash, (key, item), rehash),
            }
        }
        Ok(())
    }

    fn send_combined<M: Mode>(&mut self, cx: &mut Context) {
        let mut combined = std::mem::take(&mut self.combined);
        for (key, item) in combined.drain() {
            let target = self.target(S::lend(&key));
            self.buffers.batch(target).tuples.push_back((key, item));
        }
        self.combined = combined;
        for target in 0..self.buffers.count() {
            let batch = self.buffers.batch(target);
            if !batch.tuples.is_empty() {
                batch.anchor_all::<M>(self.open.iter().map(|open| open.0), cx);
                self.buffers.ship(target, cx);
            }
        }
        self.open.drain(..).for_each(|(root, id)| cx.acks.toggle(root, id));
        self.last_root = Root::NONE;
    }
}

impl<K: 'static, F: 'static, S: Shape, X: Machine<S, Item: Send>> Flush for ToState<K, F, S, X> {
    fn flush<M: Mode>(&mut self, occasion: Occasion, cx: &mut Context) {
        if !X::COMBINES {
            self.buffers.flush(cx);
            return;
        }
        self.merge_group::<M>(cx);
        // Before the commit, only an ack gains from haste.
        let hastens_acks =
            M::SEMANTICS == Semantics::AtLeastOnce && self.combined.len() <= FEW_KEYS;
        let has_any = !self.combined.is_empty() || !self.open.is_empty();
        if has_any && (occasion == Occasion::Barrier || hastens_acks) {
            self.send_combined::<M>(cx);
        }
    }
}

impl<P, T, K, F, S, X> Outlet<P> for ToState<K, F, S, X>
where
    K: KeyOf<P, Shape = S>,
    F: Fn(P) -> T + 'static,
    S: Shape,
    X: Takes<S, T, Item: Send>,
{
    #[inline]
    fn send<M: Mode>(&mut self, tuple: P, cx: &mut Context) {
        let view = self.key.of(&tuple);
        if !X::COMBINES {
            let (target, key) = (self.target(view), S::own(view));
            let item = X::item(&self.combiner, (self.convert)(tuple));
            self.buffers.push::<M>(target, (key, item), cx);
            return;
        }
        if M::TRACKED && (cx.anchor.root != self.last_root || !cx.extras.is_empty()) {
            self.keep_open(cx);
        }
        let hash = self.hasher.hash_one(view);
        let waits = self.combined.len() > FEW_KEYS && S::is_small(view);
        if !waits
            && let Some((_, item)) = self.combined.find_mut(hash, |(key, _)| S::matches(key, view))
        {
            return X::merge(&self.combiner, item, X::item(&self.combiner, (self.convert)(tuple)));
        }
        let key = S::own(view);
        self.group.push_back((hash, key, X::item(&self.combiner, (self.convert)(tuple))));
        if !waits || self.group.len() >= GROUP {
            self.merge_group::<M>(cx);
        }
    }
}
