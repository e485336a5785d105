//! Each grouping, as a type that an edge inlines.

use super::fields::KeyOf;
use crate::api::{Direct, Router, task_of};

/// The receiver's tasks, as one sender sees them.
pub struct Targets {
    pub count: usize,
    /// Those on the sender's worker, or else those in its process.
    pub local: Vec<usize>,
    /// A local one if there is one, else the one that had the most room after the last batch.
    pub nearest: usize,
    /// Where a round robin is. Senders start at different places.
    pub turn: usize,
}

impl Targets {
    /// How many tasks get a share.
    pub fn takers(&self, deal: Deal) -> usize {
        match deal {
            Deal::Nearest | Deal::First => 1,
            Deal::Local if !self.local.is_empty() => self.local.len(),
            Deal::Local | Deal::Every => self.count,
        }
    }

    /// The task that is this many places after the one whose turn it is.
    pub fn taker(&self, deal: Deal, nth: usize) -> usize {
        let place = (self.turn + nth) % self.takers(deal);
        match deal {
            Deal::Nearest => self.nearest,
            Deal::Local if !self.local.is_empty() => self.local[place],
            Deal::First | Deal::Local | Deal::Every => place,
        }
    }
}

pub trait Grouping: 'static {
    /// Set if the tuple has no say. Its edge then gathers tuples, and deals them in equal shares.
    const DEAL: Option<Deal> = None;
}

/// Routes tuples of type `P`. It may name a task that does not exist: the edge refuses that.
pub trait Routes<P>: Grouping {
    /// What the receiver gets.
    type Tuple;

    fn route(&mut self, tuple: P, to: &mut Targets, deliver: impl FnMut(usize, Self::Tuple));
}

/// The tasks that share the tuples of an edge.
#[derive(Clone, Copy)]
pub enum Deal {
    Nearest,
    First,
    Local,
    Every,
}

/// Generated code calls these by the word that follows `by`.
pub mod by {
    use super::*;

    macro_rules! deals {
        ($($name:ident: $deal:ident),*) => {$(
            pub struct $deal;

            pub fn $name() -> $deal {
                $deal
            }

            impl Grouping for $deal {
                const DEAL: Option<Deal> = Some(Deal::$deal);
            }

            impl<P> Routes<P> for $deal {
                type Tuple = P;

                #[inline(always)]
                fn route(&mut self, tuple: P, _: &mut Targets, mut deliver: impl FnMut(usize, P)) {
                    deliver(0, tuple);
                }
            }
        )*};
    }

    deals!(none: Nearest, shuffle: Every, local_or_shuffle: Local, global: First);

    pub fn fields<K>(key: K) -> Fields<K> {
        Fields { key, router: Router::default() }
    }

    pub fn partial_key<K>(key: K) -> PartialKey<K> {
        PartialKey { key, router: Router::default(), sent: Vec::new() }
    }

    pub fn direct() -> Addressed {
        Addressed
    }
}

/// A grouping that picks one task, and delivers the tuple as it is.
macro_rules! picks_one {
    ($type:ident<$part:ident: [$($bound:tt)*]>, |$this:tt, $tuple:tt, $to:tt| $pick:expr) => {
        impl<$part: 'static> Grouping for $type<$part> {}

        impl<P, $part: $($bound)* + 'static> Routes<P> for $type<$part> {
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

pub struct Custom<F>(pub F);

picks_one!(Custom<F: [FnMut(&P, usize) -> usize]>, |this, tuple, to| (this.0)(tuple, to.count));

pub struct Fields<K> {
    key: K,
    router: Router,
}

picks_one!(Fields<K: [KeyOf<P>]>, |this, tuple, to| {
    this.router.task::<K::Shape>(this.key.of(tuple), to.count)
});

/// Gives each key two tasks, and picks the one to which this sender has sent less.
pub struct PartialKey<K> {
    key: K,
    router: Router,
    sent: Vec<u64>,
}

picks_one!(PartialKey<K: [KeyOf<P>]>, |this, tuple, to| {
    this.sent.resize(to.count, 0);
    let hash = this.router.hash::<K::Shape>(this.key.of(tuple));
    let first = task_of(hash, to.count);
    let second = (first + 1 + (hash >> 32) as usize % (to.count - 1).max(1)) % to.count;
    let target = if this.sent[second] < this.sent[first] { second } else { first };
    this.sent[target] += 1;
    target
});

pub struct All<P>(pub fn(&P) -> P);

impl<P: 'static> Grouping for All<P> {}

impl<P: 'static> Routes<P> for All<P> {
    type Tuple = P;

    fn route(&mut self, tuple: P, to: &mut Targets, mut deliver: impl FnMut(usize, P)) {
        (1..to.count).for_each(|target| deliver(target, (self.0)(&tuple)));
        deliver(0, tuple);
    }
}

pub struct Addressed;

impl Grouping for Addressed {}

impl<T> Routes<Direct<T>> for Addressed {
    type Tuple = T;

    #[inline]
    fn route(&mut self, direct: Direct<T>, _: &mut Targets, mut deliver: impl FnMut(usize, T)) {
        deliver(direct.task, direct.tuple);
    }
}
