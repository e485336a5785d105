//! A key's open windows as its task keeps them. Most keys have a single pane, which needs no list.

use std::mem;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};

use stormglass_core::internal::api::prefetch;

use super::panes::{Pane, Panes, Slicer};
use crate::{Fold, Time};

/// It is stored as [`Panes`].
#[derive(Default)]
pub enum Kept<V> {
    #[default]
    Nothing,
    One(Pane<V>),
    List(Box<Panes<V>>),
}

impl<V> Kept<V> {
    #[inline]
    pub(super) fn list(&mut self) -> &mut Panes<V> {
        if !matches!(self, Self::List(_)) {
            let mut list = Box::<Panes<V>>::default();
            if let Self::One(pane) = mem::take(self) {
                list.panes.push_back(pane);
            }
            *self = Self::List(list);
        }
        let Self::List(list) = self else { unreachable!("it has just become a list") };
        list
    }

    /// Starts to load the lists, and then their first and last panes.
    pub(super) fn warm<'a>(values: impl Iterator<Item = &'a Self> + Clone)
    where
        V: 'a,
    {
        let lists = values.filter_map(|kept| match kept {
            Self::List(list) => Some(&list.panes),
            _ => None,
        });
        lists.clone().for_each(|panes| prefetch(panes));
        lists
            .flat_map(|panes| panes.front().into_iter().chain(panes.back()))
            .for_each(|pane| prefetch(pane));
    }

    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Nothing => true,
            Self::One(_) => false,
            Self::List(list) => list.panes.is_empty(),
        }
    }

    #[inline]
    pub(super) fn add<A: Fold<Partial = V>>(&mut self, new: Pane<V>, slicer: &Slicer<A>) {
        match self {
            Self::Nothing if slicer.alone_in(&new).is_some() => *self = Self::One(new),
            Self::One(pane) if pane.is_same(&new) => slicer.absorb(pane, new),
            _ => slicer.open(self.list(), new),
        }
    }

    /// As [`Slicer::due`].
    #[inline]
    pub(super) fn due<A: Fold<Partial = V>>(&self, slicer: &Slicer<A>) -> Option<Time> {
        match self {
            Self::Nothing => None,
            Self::One(pane) => slicer.alone_in(pane).map(|[_, end]| end),
            Self::List(list) => slicer.due(list),
        }
    }

    /// As [`Slicer::close`].
    pub(super) fn close<A: Fold<Partial = V>>(
        &mut self,
        slicer: &Slicer<A>,
    ) -> Option<(Time, Time, V)> {
        if let Self::List(list) = self {
            return slicer.close(list);
        }
        let Self::One(pane) = mem::take(self) else { return None };
        slicer.alone_in(&pane).map(|[start, end]| (start, end, pane.value))
    }
}

impl<V: Clone + Serialize + DeserializeOwned> Serialize for Kept<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Nothing => Panes::<V>::default().serialize(serializer),
            Self::One(pane) => Self::One(pane.clone()).list().serialize(serializer),
            Self::List(list) => list.serialize(serializer),
        }
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Kept<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::deserialize(deserializer).map(Self::List)
    }
}
