//! An edge into a state. Where the logic allows it, the sender combines each key's tuples, and
//! keeps their trees open until the combined values have left.

use super::{Buffers, Flush, Occasion, Outlet};
use crate::{
    Semantics, Shape, Time,
    engine::{context::Context, job::Keeping, operator::Building, plan::Mode},
    held::{Anchor, Root},
    key::{Router, fields::KeyOf, packed::Packed},
    state::{
        logic::{Machine, Takes},
        totals::{Spot, Totals},
    },
    unwind::{guard, halt},
};

/// A combiner with more keys than this waits for the barrier, even in a lull: a lull is then
/// likely to be a moment without credits, and the table is worth keeping.
const FEW_KEYS: usize = 1024;
/// Tuples that wait while their slots are fetched from memory.
const STAGED: usize = 32;
/// After a full table that saved less than a quarter, this many times its tuples go uncombined.
const RESTS_FOR: usize = 32;

pub struct ToState<K, F, S: Shape, X: Machine<S>> {
    key: K,
    convert: F,
    combiner: X::Combiner,
    buffers: Buffers<(S::Owned, X::Item)>,
    router: Router,
    totals: Totals<S, X::Item>,
    /// Items of `last_root` that are yet to enter the table, with their keys' hashes and their parts.
    staged: Vec<(Packed, u32, u32, X::Item)>,
    limit: usize,
    /// The tuples in the table.
    taken: usize,
    /// How many more tuples go uncombined.
    resting: usize,
    state: usize,
    has_event_time: bool,
    /// The state has closed no window that ends later, by the time that it gets what is sent now.
    horizon: Time,
    /// An id in each tree that has a tuple in the table.
    open: Vec<(Root, u64)>,
    last_root: Root,
}

impl<K, F, S: Shape, X: Machine<S, Item: Send>> ToState<K, F, S, X> {
    pub(crate) fn new(
        edge: usize,
        key: K,
        convert: F,
        combiner: X::Combiner,
        Building { cx, start, .. }: &mut Building<'_>,
    ) -> Self {
        let spec = &cx.job.plan.edges[edge];
        let floor = start.nodes[spec.to].floor.unwrap_or(Time::MIN);
        Self {
            key,
            convert,
            combiner,
            buffers: Buffers::new(edge, cx),
            router: Router::default(),
            totals: Totals::new(&mut cx.rng),
            staged: Vec::new(),
            limit: cx.job.sizes.combiner,
            taken: 0,
            resting: 0,
            state: spec.to,
            has_event_time: cx.job.plan.has_event_time(spec.to),
            // No barrier orders the tuples of a feedback edge.
            horizon: if spec.feedback { Time::MAX } else { floor },
            open: Vec::new(),
            last_root: Root::NONE,
        }
    }

    #[inline]
    fn send_alone<M: Mode, P, T>(&mut self, tuple: P, cx: &mut Context)
    where
        K: KeyOf<P, Shape = S>,
        F: Fn(P) -> T,
        X: Takes<S, T>,
    {
        self.resting = self.resting.saturating_sub(1);
        let key = self.key.of(&tuple);
        let (target, key) = (self.router.task::<S>(key, self.buffers.count()), S::own(key));
        let item = X::item(&self.combiner, (self.convert)(tuple));
        self.buffers.push::<M>(target, (key, item), cx);
    }

    #[inline(never)]
    fn keep_open(&mut self, cx: &mut Context) {
        self.unstage(cx);
        self.last_root = cx.anchors.root();
        for index in 0..=cx.anchors.extras().len() {
            let root = cx.anchors.extras().get(index).map_or(self.last_root, |extra| extra.root);
            if self.buffers.anchored
                && root != Root::NONE
                && self.open.last().is_none_or(|last| last.0 != root)
            {
                self.open.push((root, cx.mint(root)));
            }
        }
    }

    /// Merges the staged items into the table. One on which the aggregate panics fails its own tuple.
    #[inline(never)]
    fn unstage(&mut self, cx: &mut Context) {
        let (mut staged, mut part) = (self.staged.drain(..), 0);
        let mut merge_rest = |part: &mut u32| {
            for (key, hash, its_part, item) in staged.by_ref() {
                *part = its_part;
                let merge = |total: &mut _, item| X::merge(&self.combiner, total, item);
                self.totals.short.add(key, hash, item, merge);
            }
            Ok(())
        };
        while let Err((cause, error)) =
            guard(|| merge_rest(&mut part)).unwrap_or_else(|error| halt(error))
        {
            let tracked = self.buffers.anchored && self.last_root != Root::NONE;
            let anchor = tracked.then_some(Anchor { root: self.last_root, part });
            cx.fail_anchors(Vec::from_iter(anchor), cause, error);
        }
    }

    #[inline(never)]
    fn send_full(&mut self, cx: &mut Context) {
        // With a store, large batches save round trips, so they are worth making.
        if self.totals.len() * 4 > self.taken * 3 && cx.job.keeping != Keeping::Durably {
            self.resting = self.taken * RESTS_FOR;
        }
        self.send_combined(cx);
    }

    fn send_combined(&mut self, cx: &mut Context) {
        self.unstage(cx);
        self.buffers.flush(cx);
        self.totals.drain(|(key, item)| {
            let target = self.router.task::<S>(S::lend(&key), self.buffers.count());
            self.buffers.batch(target).push_combined((key, item));
        });
        for target in 0..self.buffers.count() {
            let batch = self.buffers.batch(target);
            if batch.filled() > 0 {
                batch.anchor_all(self.open.iter().map(|open| open.0), cx);
                self.buffers.ship(target, cx);
            }
        }
        self.open.drain(..).for_each(|(root, id)| cx.acks.toggle(root, id));
        (self.last_root, self.taken) = (Root::NONE, 0);
    }
}

impl<K: 'static, F: 'static, S: Shape, X: Machine<S, Item: Send>> Flush for ToState<K, F, S, X> {
    fn flush<M: Mode>(&mut self, occasion: Occasion, cx: &mut Context) {
        self.buffers.flush(cx);
        // Before the commit, only an ack gains from haste.
        let hastens_acks = M::SEMANTICS == Semantics::AtLeastOnce && self.totals.len() <= FEW_KEYS;
        if self.taken > 0 && (occasion == Occasion::Barrier || hastens_acks) {
            self.send_combined(cx);
        }
        if let Some(round) = cx.barrier.as_ref().filter(|_| occasion == Occasion::Barrier) {
            self.horizon = self.horizon.max(round.horizon(self.state, self.has_event_time));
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
    #[inline(always)]
    fn send<M: Mode>(&mut self, tuple: P, cx: &mut Context) {
        let (time, horizon) = match M::TIMED && self.has_event_time {
            true => (cx.stamp.time, cx.stamp.mark.max(self.horizon)),
            false => (cx.now, self.horizon),
        };
        if self.resting > 0 || !X::combines(&self.combiner, time, horizon) {
            return self.send_alone::<M, P, T>(tuple, cx);
        }
        self.taken += 1;
        let has_extras = M::TRACKED && !cx.anchors.extras().is_empty();
        if M::TRACKED && cx.anchors.root() != self.last_root || has_extras {
            self.keep_open(cx);
        }
        let item = |tuple| X::partial(&self.combiner, (self.convert)(tuple), time);
        let merge = |total: &mut _, item| X::merge(&self.combiner, total, item);
        match self.totals.seek(self.key.of(&tuple)) {
            Spot::Found(total) => return merge(total, item(tuple)),
            Spot::Vacant(vacancy) => self.totals.fill(vacancy, item(tuple)),
            Spot::Short(key, hash) if has_extras => {
                self.totals.short.add(key, hash, item(tuple), merge);
            }
            Spot::Short(key, hash) => {
                self.totals.short.prefetch(hash);
                self.staged.push((key, hash, cx.anchors.first().part, item(tuple)));
                if self.staged.len() < STAGED {
                    return;
                }
                self.unstage(cx);
            }
        }
        if self.totals.len() >= self.limit {
            self.send_full(cx);
        }
    }
}
