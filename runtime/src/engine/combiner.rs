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
    key::{packed::PackedTable, stable_hash, task_of},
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
    /// The combined items whose keys pack, and those of all other keys.
    short: PackedTable<X::Item>,
    combined: HashTable<(S::Owned, X::Item)>,
    limit: usize,
    /// An id in each tree that has a tuple in the tables.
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
            short: PackedTable::new([cx.rng.u64(..), cx.rng.u64(..)]),
            limit: cx.job.sizes.combiner,
            open: Vec::new(),
            last_root: Root::NONE,
        }
    }

    fn keys(&self) -> usize {
        self.short.len() + self.combined.len()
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
    fn send_combined<M: Mode>(&mut self, cx: &mut Context) {
        let mut buffer = |(key, item): (S::Owned, X::Item)| {
            let target = target::<S>(S::lend(&key), self.buffers.count(), &mut self.scratch);
            self.buffers.batch(target).tuples.push_back((key, item));
        };
        self.combined.drain().for_each(&mut buffer);
        self.short.drain(|(key, item)| buffer((S::unpack(key).expect("it was packed"), item)));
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

#[inline]
fn target<S: Shape>(key: View<'_, S>, tasks: usize, scratch: &mut Vec<u8>) -> usize {
    if tasks == 1 { 0 } else { task_of(stable_hash::<S>(key, scratch), tasks) }
}

impl<K: 'static, F: 'static, S: Shape, X: Machine<S, Item: Send>> Flush for ToState<K, F, S, X> {
    fn flush<M: Mode>(&mut self, occasion: Occasion, cx: &mut Context) {
        if !X::COMBINES {
            self.buffers.flush(cx);
            return;
        }
        // Before the commit, only an ack gains from haste.
        let hastens_acks = M::SEMANTICS == Semantics::AtLeastOnce && self.keys() <= FEW_KEYS;
        let has_any = self.keys() > 0 || !self.open.is_empty();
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
            let target = target::<S>(view, self.buffers.count(), &mut self.scratch);
            let key = S::own(view);
            let item = X::item(&self.combiner, (self.convert)(tuple));
            self.buffers.push::<M>(target, (key, item), cx);
            return;
        }
        if M::TRACKED && (cx.anchor.root != self.last_root || !cx.extras.is_empty()) {
            self.keep_open(cx);
        }
        let item = |tuple| X::item(&self.combiner, (self.convert)(tuple));
        if let Some(key) = S::pack(view) {
            match self.short.get_mut(key) {
                Some(merged) => return X::merge(&self.combiner, merged, item(tuple)),
                None => self.short.insert(key, item(tuple)),
            }
        } else {
            let hash = self.hasher.hash_one(view);
            let rehash = |(key, _): &(S::Owned, _)| self.hasher.hash_one(S::lend(key));
            match self.combined.find_mut(hash, |(key, _)| S::matches(key, view)) {
                Some((_, merged)) => return X::merge(&self.combiner, merged, item(tuple)),
                None => _ = self.combined.insert_unique(hash, (S::own(view), item(tuple)), rehash),
            }
        }
        if self.keys() >= self.limit {
            self.send_combined::<M>(cx);
        }
    }
}
