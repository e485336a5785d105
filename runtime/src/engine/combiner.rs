//! An edge into a state. Where the logic allows it, the sender combines each key's tuples, and
//! keeps their trees open until the combined values have left.

use std::hash::BuildHasher;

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
    held::Root,
    key::{stable_hash, task_of},
    state::logic::{Machine, Takes},
};

/// A combiner with more keys than this waits for the barrier, even in a lull: a lull is then
/// likely to be a moment without credits, and the table is worth keeping.
const FEW_KEYS: usize = 1024;

pub struct ToState<K, F, S: Shape, X: Machine<S>> {
    key: K,
    convert: F,
    combiner: X::Combiner,
    buffers: Buffers<(S::Owned, X::Item)>,
    scratch: Vec<u8>,
    hasher: FixedState,
    combined: HashTable<(S::Owned, X::Item)>,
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

    #[inline(never)]
    fn insert<M: Mode>(&mut self, hash: u64, entry: (S::Owned, X::Item), cx: &mut Context) {
        let hasher = &self.hasher;
        self.combined.insert_unique(hash, entry, |(key, _)| hasher.hash_one(S::lend(key)));
        if self.combined.len() >= self.limit {
            self.send_combined::<M>(cx);
        }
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
        if let Some((_, item)) = self.combined.find_mut(hash, |(key, _)| S::matches(key, view)) {
            X::merge(&self.combiner, item, X::item(&self.combiner, (self.convert)(tuple)));
        } else {
            let key = S::own(view);
            self.insert::<M>(hash, (key, X::item(&self.combiner, (self.convert)(tuple))), cx);
        }
    }
}
