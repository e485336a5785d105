//! A join: an aggregate that gathers both sides of a key, for a window to close.

use std::{fmt, marker::PhantomData};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::Aggregate;

/// Joins two inputs of a windowed state by their key. Feed it by `a -> join.Left by fields(..)` and
/// `b -> join.Right by fields(..)`. Each closed window holds a [`Joined`].
pub struct Join<L, R>(PhantomData<fn(L, R)>);

/// The two inputs of a join. A late tuple leaves a [`Join`] as one of these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Side<L, R> {
    /// A tuple of the left input.
    Left(L),
    /// A tuple of the right input.
    Right(R),
}

/// The tuples of one key in one window of a [`Join`]. With event time, each side is in its order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Joined<L, R> {
    /// Those of the left input.
    pub left: Vec<L>,
    /// Those of the right input.
    pub right: Vec<R>,
}

impl<L, R> Joined<L, R> {
    /// The rows of the inner join: each left tuple with each right one.
    pub fn inner(&self) -> impl Iterator<Item = (&L, &R)> {
        self.left.iter().flat_map(|left| self.right.iter().map(move |right| (left, right)))
    }

    /// The rows of the left join: as [`inner`](Self::inner), but with no right tuple each left one
    /// comes alone.
    pub fn left_outer(&self) -> impl Iterator<Item = (&L, Option<&R>)> {
        let alone = self.left.iter().filter(|_| self.right.is_empty()).map(|left| (left, None));
        self.inner().map(|(left, right)| (left, Some(right))).chain(alone)
    }

    /// The rows of the right join: with no left tuple, each right one comes alone.
    pub fn right_outer(&self) -> impl Iterator<Item = (Option<&L>, &R)> {
        let alone = self.right.iter().filter(|_| self.left.is_empty()).map(|right| (None, right));
        self.inner().map(|(left, right)| (Some(left), right)).chain(alone)
    }

    /// The rows of the full outer join: those of the left and of the right join, each once.
    pub fn full_outer(&self) -> impl Iterator<Item = (Option<&L>, Option<&R>)> {
        let alone =
            self.right.iter().filter(|_| self.left.is_empty()).map(|right| (None, Some(right)));
        self.left_outer().map(|(left, right)| (Some(left), right)).chain(alone)
    }
}

impl<L, R> Default for Join<L, R> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<L, R> fmt::Debug for Join<L, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Join")
    }
}

impl<L, R> Aggregate for Join<L, R>
where
    L: Clone + Send + Serialize + DeserializeOwned + 'static,
    R: Clone + Send + Serialize + DeserializeOwned + 'static,
{
    type In = Side<L, R>;
    type Value = Joined<L, R>;

    const NEEDS_ORDER: bool = true;

    fn init(&self, side: &Side<L, R>) -> Joined<L, R> {
        match side {
            Side::Left(left) => Joined { left: vec![left.clone()], right: Vec::new() },
            Side::Right(right) => Joined { left: Vec::new(), right: vec![right.clone()] },
        }
    }

    fn combine(&self, joined: &mut Joined<L, R>, other: Joined<L, R>) {
        joined.left.extend(other.left);
        joined.right.extend(other.right);
    }

    fn name() -> String {
        "Join".into()
    }
}
