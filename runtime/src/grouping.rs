//! Groupings: which of the receiver's tasks get a tuple.

use std::marker::PhantomData;

use crate::{
    Direct, Key, Shape, View,
    key::{stable_hash, task_of},
};

/// The receiver's tasks, as one sender sees them.
pub struct Targets {
    pub(crate) count: usize,
    /// Those on the sender's worker, or else those in its process.
    pub(crate) local: Vec<usize>,
    /// A local one if there is one, else the one that had the most room after the last batch.
    pub(crate) nearest: usize,
    /// Where a round robin is. Senders start at different places.
    pub(crate) turn: usize,
}

impl Targets {
    /// How many tasks get a share.
    pub(crate) fn takers(&self, deal: Deal) -> usize {
        match deal {
            Deal::Nearest | Deal::First => 1,
            Deal::Local if !self.local.is_empty() => self.local.len(),
            Deal::Local | Deal::All => self.count,
        }
    }

    /// The task that is this many places after the one whose turn it is.
    pub(crate) fn taker(&self, deal: Deal, nth: usize) -> usize {
        let place = (self.turn + nth) % self.takers(deal);
        match deal {
            Deal::Nearest => self.nearest,
            Deal::Local if !self.local.is_empty() => self.local[place],
            Deal::First | Deal::Local | Deal::All => place,
        }
    }
}

/// Routes tuples of type `P`. It may name a task that does not exist: the edge refuses that.
pub trait Grouping<P>: 'static {
    /// What the receiver gets.
    type Tuple;

    /// Set if the tuple has no say. Its edge then gathers tuples, and deals them in equal shares.
    const DEAL: Option<Deal> = None;

    fn route(&mut self, tuple: P, to: &mut Targets, deliver: impl FnMut(usize, Self::Tuple));
}

/// The tasks that share the tuples of an edge.
#[derive(Clone, Copy)]
pub enum Deal {
    Nearest,
    First,
    Local,
    All,
}

/// Reads the key of a `P`: one field, or a tuple of such readers.
pub trait KeyOf<P>: 'static {
    type Shape: Shape;

    fn of<'a>(&self, tuple: &'a P) -> View<'a, Self::Shape>;
}

pub struct Field<F, K: ?Sized>(pub(crate) F, pub(crate) PhantomData<fn(&K)>);

impl<P, K: Key + ?Sized + 'static, F: Fn(&P) -> &K + 'static> KeyOf<P> for Field<F, K> {
    type Shape = K::Shape;

    #[inline]
    fn of<'a>(&self, tuple: &'a P) -> View<'a, K::Shape> {
        (self.0)(tuple).view()
    }
}

/// The key of `global`.
impl<P> KeyOf<P> for () {
    type Shape = ();

    fn of(&self, _: &P) {}
}

macro_rules! several_fields {
    ($(($($part:ident $at:tt),*))*) => {$(
        impl<P, $($part: KeyOf<P>),*> KeyOf<P> for ($($part,)*) {
            type Shape = ($($part::Shape,)*);

            #[inline]
            fn of<'a>(&self, tuple: &'a P) -> View<'a, Self::Shape> {
                ($(self.$at.of(tuple),)*)
            }
        }
    )*};
}

several_fields! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

/// A grouping that picks one task, and delivers the tuple as it is.
macro_rules! picks_one {
    ([$($generics:tt)*] $type:ty, |$this:tt, $tuple:tt, $to:tt| $pick:expr) => {
        impl<P, $($generics)*> Grouping<P> for $type {
            type Tuple = P;

            #[inline(always)]
            fn route(&mut self, tuple: P, to: &mut Targets, mut deliver: impl FnMut(usize, P)) {
                let ($this, $tuple, $to) = (self, &tuple, to);
                let target = $pick;
                deliver(target, tuple);
            }
        }
    };
}

/// `none`.
pub struct Nearest;
pub struct Shuffle;
pub struct LocalOrShuffle;
pub struct Global;
pub struct Custom<F>(pub(crate) F);

macro_rules! deals {
    ($($type:ty: $deal:ident),*) => {$(
        impl<P> Grouping<P> for $type {
            type Tuple = P;

            const DEAL: Option<Deal> = Some(Deal::$deal);

            #[inline(always)]
            fn route(&mut self, tuple: P, _: &mut Targets, mut deliver: impl FnMut(usize, P)) {
                deliver(0, tuple);
            }
        }
    )*};
}

deals!(Nearest: Nearest, Shuffle: All, LocalOrShuffle: Local, Global: First);

picks_one!([F: FnMut(&P, usize) -> usize + 'static] Custom<F>, |this, tuple, to| {
    (this.0)(tuple, to.count)
});

pub struct Fields<K> {
    key: K,
    scratch: Vec<u8>,
}

impl<K> Fields<K> {
    pub fn new(key: K) -> Self {
        Self { key, scratch: Vec::new() }
    }

    #[inline]
    fn hash<P>(&mut self, tuple: &P) -> u64
    where
        K: KeyOf<P>,
    {
        stable_hash::<K::Shape>(self.key.of(tuple), &mut self.scratch)
    }
}

picks_one!([K: KeyOf<P>] Fields<K>, |this, tuple, to| task_of(this.hash(tuple), to.count));

/// Gives each key two tasks, and picks the one to which this sender has sent less.
pub struct PartialKey<K> {
    fields: Fields<K>,
    sent: Vec<u64>,
}

impl<K> PartialKey<K> {
    pub fn new(key: K) -> Self {
        Self { fields: Fields::new(key), sent: Vec::new() }
    }
}

picks_one!([K: KeyOf<P>] PartialKey<K>, |this, tuple, to| {
    this.sent.resize(to.count, 0);
    let hash = this.fields.hash(tuple);
    let first = task_of(hash, to.count);
    let second = (first + 1 + (hash >> 32) as usize % (to.count - 1).max(1)) % to.count;
    let target = if this.sent[second] < this.sent[first] { second } else { first };
    this.sent[target] += 1;
    target
});

pub struct All<P>(pub(crate) fn(&P) -> P);

impl<P: 'static> Grouping<P> for All<P> {
    type Tuple = P;

    fn route(&mut self, tuple: P, to: &mut Targets, mut deliver: impl FnMut(usize, P)) {
        (1..to.count).for_each(|target| deliver(target, (self.0)(&tuple)));
        deliver(0, tuple);
    }
}

/// `direct`.
pub struct Addressed;

impl<T> Grouping<Direct<T>> for Addressed {
    type Tuple = T;

    #[inline]
    fn route(&mut self, direct: Direct<T>, _: &mut Targets, mut deliver: impl FnMut(usize, T)) {
        deliver(direct.task, direct.tuple);
    }
}
