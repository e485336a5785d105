//! An edge into a state. Where the logic allows it, the sender combines each key's tuples, and
//! keeps their trees open until the combined values have left.

use super::{
    buffers::Buffers,
    traits::{Flush, Outlet},
};
use crate::api::{
    Anchor, Packed, Result, Root, Router, Semantics, Shape, Time, blaming, guard, rethrow, to_text,
};
use crate::engine::protocol::{Make, Mode, Round};
use crate::engine::task::{context::Context, operator::Building};
use crate::grouping::fields::KeyOf;
use crate::state::{
    logic::{Machine, Takes},
    totals::{Spot, Totals, text_of},
};

/// A combiner with more keys than this waits for the barrier, even in a lull: a lull is then
/// likely to be a moment without credits, and the table is worth keeping.
const FEW_KEYS: usize = 1024;
/// Tuples that wait while their slots are fetched from memory.
const STAGED: usize = 32;
/// A table of up to this many keys is in the processor's cache, so that no tuple need wait.
const CACHED_KEYS: usize = 2048;
/// After a full table that saved less than a quarter, this many times its tuples go uncombined.
const RESTS_FOR: usize = 32;

pub struct ToState<K, F, S: Shape, X: Machine<S>> {
    key: K,
    convert: F,
    combiner: Combiner<S, X>,
}

struct Combiner<S: Shape, X: Machine<S>> {
    logic: X::Combiner,
    buffers: Buffers<(S::Owned, X::Item)>,
    router: Router,
    totals: Totals<S, X::Item>,
    /// Items of `last_root` that are yet to enter the table, with their keys' hashes and their parts.
    staged: Vec<(Packed, u32, u32, X::Item)>,
    tally: Tally,
}

/// What a combiner knows of the tuples in its table.
struct Tally {
    anchored: bool,
    limit: usize,
    taken: usize,
    /// How many more tuples go uncombined.
    resting: usize,
    /// Whether the state asks a server for its keys, so that large batches are worth making.
    saves_round_trips: bool,
    state: usize,
    rank: Option<usize>,
    name: &'static str,
    has_event_time: bool,
    /// The state has closed no window that ends later, by the time that it gets what is sent now.
    watermark: Time,
    /// An id in each tree that has a tuple in the table.
    open: Vec<(Root, u64)>,
    last_root: Root,
}

impl Tally {
    fn new(edge: usize, Building { cx, start, .. }: &Building<'_>) -> Self {
        let spec = &cx.job.plan.edges[edge];
        let closed = start.nodes[spec.to].closed.unwrap_or(Time::MIN);
        Self {
            anchored: !spec.unanchored,
            limit: cx.job.sizes.combiner,
            taken: 0,
            resting: if cx.job.plan.nodes[spec.to].is_ordered() { usize::MAX } else { 0 },
            saves_round_trips: cx.job.durable && start.nodes[spec.to].load.is_none(),
            state: spec.to,
            rank: cx.job.rank(spec.to),
            name: cx.job.plan.nodes[spec.to].spec.name,
            has_event_time: cx.job.plan.has_event_time(spec.to),
            // No barrier orders the tuples of a feedback edge.
            watermark: if spec.feedback { Time::MAX } else { closed },
            open: Vec::new(),
            last_root: Root::NONE,
        }
    }

    fn keep_open(&mut self, cx: &mut Context) {
        self.last_root = cx.anchors.root();
        for index in 0..=cx.anchors.extras().len() {
            let root = cx.anchors.extras().get(index).map_or(self.last_root, |extra| extra.root);
            if self.anchored && root != Root::NONE && self.open.last().is_none_or(|it| it.0 != root)
            {
                self.open.push((root, cx.mint(root)));
            }
        }
    }

    /// Calls `merge_rest` until it returns. When it panics, the tuple of the part that it has noted fails.
    fn merge_guarded(&self, merge_rest: &mut dyn FnMut(&mut u32) -> Result<()>, cx: &mut Context) {
        let mut part = 0;
        while let Err((cause, error)) =
            guard(|| merge_rest(&mut part)).unwrap_or_else(|it| rethrow(it))
        {
            let tracked = self.anchored && self.last_root != Root::NONE;
            let anchor = tracked.then_some(Anchor { root: self.last_root, part });
            cx.fail_anchors(Vec::from_iter(anchor), cause, error);
        }
    }

    fn sent(&mut self, cx: &mut Context) {
        self.open.drain(..).for_each(|(root, id)| cx.acks.toggle(root, id));
        (self.last_root, self.taken) = (Root::NONE, 0);
    }
}

impl<K, F, S: Shape, X: Machine<S, Item: Send>> ToState<K, F, S, X> {
    pub fn new(edge: usize, key: K, convert: F, building: &mut Building<'_>) -> Result<Self> {
        let (tally, cx) = (Tally::new(edge, building), &mut *building.cx);
        let make =
            building.recipes[tally.state].for_senders.as_ref().and_then(|it| it.downcast_ref());
        let make: &Make<X> = make.expect("an edge leads to a state of its type");
        let first = cx.job.layout.placed(cx.job.layout.stages[tally.state].tasks.start).task;
        let combiner = Combiner {
            logic: X::combiner(|| make(first))?,
            buffers: Buffers::new(edge, cx),
            router: Router::default(),
            totals: Totals::new(&mut cx.rng),
            staged: Vec::new(),
            tally,
        };
        Ok(Self { key, convert, combiner })
    }
}

impl<S: Shape, X: Machine<S, Item: Send>> Combiner<S, X> {
    /// Merges the staged items into the table.
    #[inline(never)]
    fn unstage(&mut self, cx: &mut Context) {
        if S::PACKS {
            let mut staged = self.staged.drain(..);
            let merge_rest = &mut |part: &mut u32| {
                for (key, hash, its_part, item) in staged.by_ref() {
                    *part = its_part;
                    let merge = |total: &mut _, item| {
                        blaming(
                            self.tally.name,
                            || text_of::<S>(key),
                            || X::merge(&self.logic, total, item),
                        );
                    };
                    self.totals.short.add(key, hash, item, merge);
                }
                Ok(())
            };
            self.tally.merge_guarded(merge_rest, cx);
        }
    }

    #[inline(never)]
    fn send_full(&mut self, cx: &mut Context) {
        if self.totals.len() * 4 > self.tally.taken * 3 && !self.tally.saves_round_trips {
            self.tally.resting = self.tally.taken * RESTS_FOR;
        }
        self.send_combined(cx);
    }

    #[inline(never)]
    fn send_combined(&mut self, cx: &mut Context) {
        self.unstage(cx);
        self.buffers.flush(cx);
        self.totals.drain(&mut |key, item| {
            let target = self.router.task::<S>(S::lend(&key), self.buffers.count());
            self.buffers.batch(target).tuples.push((key, item));
        });
        for target in 0..self.buffers.count() {
            let batch = self.buffers.batch(target);
            if !batch.tuples.is_empty() {
                batch.tags.anchor_all(&self.tally.open, cx);
                self.buffers.ship(target, cx);
            }
        }
        self.tally.sent(cx);
    }
}

impl<K: 'static, F: 'static, S: Shape, X: Machine<S, Item: Send>> Flush for ToState<K, F, S, X> {
    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        let Combiner { buffers, totals, tally, .. } = &mut self.combiner;
        buffers.flush(cx);
        if X::COMBINES {
            if let Some(step) =
                barrier.zip(tally.rank).and_then(|(it, rank)| it.steps[rank].as_ref())
            {
                tally.watermark = tally.watermark.max(step.until.watermark());
            }
            // Before the commit, only an ack gains from haste.
            let hastens_acks = cx.semantics == Semantics::AtLeastOnce && totals.len() <= FEW_KEYS;
            if tally.taken > 0 && (barrier.is_some() || hastens_acks) {
                self.combiner.send_combined(cx);
            }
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
        let this = &mut self.combiner;
        let (time, watermark) = match M::TIMED && this.tally.has_event_time {
            true => (cx.stamp.time, cx.stamp.watermark.max(this.tally.watermark)),
            false => (cx.now, this.tally.watermark),
        };
        if !X::COMBINES || this.tally.resting > 0 || !X::combines(&this.logic, time, watermark) {
            this.tally.resting = this.tally.resting.saturating_sub(1);
            let key = self.key.of(&tuple);
            let (target, key) = (this.router.task::<S>(key, this.buffers.count()), S::own(key));
            let item = X::item(&this.logic, (self.convert)(tuple), time);
            return this.buffers.push::<M>(target, (key, item), cx);
        }
        this.tally.taken += 1;
        let has_extras = M::TRACKED && !cx.anchors.extras().is_empty();
        if M::TRACKED && cx.anchors.root() != this.tally.last_root || has_extras {
            std::hint::cold_path();
            this.unstage(cx);
            this.tally.keep_open(cx);
        }
        let item = |tuple| X::partial(&this.logic, (self.convert)(tuple), time);
        let merge = |total: &mut _, item| X::merge(&this.logic, total, item);
        match this.totals.seek(self.key.of(&tuple)) {
            // After a panic, a tuple that has been added in part must be taken back.
            Spot::Found(key, total) if M::UNDOES => {
                let include = || X::include(&this.logic, total, (self.convert)(tuple), time);
                return blaming(this.tally.name, || to_text::<S>(key), include);
            }
            Spot::Found(key, total) => {
                let item = item(tuple);
                return blaming(this.tally.name, || to_text::<S>(key), || merge(total, item));
            }
            Spot::Vacant(vacancy) => this.totals.fill(vacancy, item(tuple)),
            Spot::Short(key, hash) if has_extras => {
                let (text, name) = (|| text_of::<S>(key), this.tally.name);
                this.totals.short.add(key, hash, item(tuple), |total, item| {
                    blaming(name, text, || merge(total, item))
                });
            }
            Spot::Short(key, hash) => {
                if M::UNDOES
                    && this.totals.short.len() <= CACHED_KEYS
                    && let Some(total) = this.totals.short.get_mut(key, hash)
                {
                    let include = || X::include(&this.logic, total, (self.convert)(tuple), time);
                    return blaming(this.tally.name, || text_of::<S>(key), include);
                }
                this.totals.short.prefetch(hash);
                this.staged.push((key, hash, cx.anchors.first().part, item(tuple)));
                if this.staged.len() < STAGED {
                    return;
                }
                this.unstage(cx);
            }
        }
        if this.totals.len() >= this.tally.limit {
            this.send_full(cx);
        }
    }
}
