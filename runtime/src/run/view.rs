//! Reading a state from outside its tasks. It goes to the store, so it sees committed values only.

use std::{fmt, marker::PhantomData, sync::Arc};

use serde::de::DeserializeOwned;

use crate::{
    Key, OwnedKey, Result, Shape, View,
    engine::{ledger::SharedLedger, plan::Plan},
    key::{from_text, to_text},
    state::{codec::decode, kind::StateKind, logic::Logic},
    store::Record,
};

/// Hands out the views of one run.
pub struct Views {
    pub(crate) plan: Arc<Plan>,
    pub(crate) ledger: SharedLedger,
}

#[doc(hidden)]
impl Views {
    pub fn of<S>(&self, node: usize) -> StateView<S> {
        let table = self.plan.nodes[node].table().into();
        StateView { ledger: self.ledger.clone(), table, declared: PhantomData }
    }
}

/// The committed values of a state that was declared as `S`. Clones can go to other threads, and
/// keep the store open.
pub struct StateView<S> {
    ledger: SharedLedger,
    table: Arc<str>,
    declared: PhantomData<fn() -> S>,
}

type KeyShape<S> = <<S as StateKind>::Key as Key>::Shape;
type Value<S, How> = <<S as StateKind>::Logic as Logic<How>>::Value;

impl<S: StateKind> StateView<S> {
    /// The value of a key, given as its [view](Key::view): a `&str` for text, a number, a tuple.
    /// It waits for a commit that is under way.
    ///
    /// # Errors
    ///
    /// If the store fails. While it is down or holds half a batch, the error is
    /// [unavailable](crate::Error::is_unavailable).
    pub fn get<How>(&self, key: View<'_, KeyShape<S>>) -> Result<Option<Value<S, How>>>
    where
        S::Logic: Logic<How>,
    {
        value(self.record(to_text::<KeyShape<S>>(&KeyShape::<S>::own(key))?)?)
    }

    /// As [`get`](Self::get), for async code.
    ///
    /// # Errors
    ///
    /// If the store fails.
    #[cfg(feature = "async")]
    pub fn get_async<How>(
        &self,
        key: View<'_, KeyShape<S>>,
    ) -> impl Future<Output = Result<Option<Value<S, How>>>> + Send + use<S, How>
    where
        S::Logic: Logic<How>,
    {
        let (view, key) = (self.clone(), to_text::<KeyShape<S>>(&KeyShape::<S>::own(key)));
        async move { value(crate::reactor::unblock(move || view.record(key?)).await?) }
    }

    fn record(&self, key: String) -> Result<Option<Record>> {
        Ok(self.ledger.lock().readable()?.get(&self.table, &[key])?.pop().flatten())
    }

    /// All keys and values, in no set order, read a page at a time. While the topology runs, later
    /// pages may come from later commits. An error ends it.
    pub fn iter<How>(&self) -> impl Iterator<Item = Result<(S::Key, Value<S, How>)>> + use<S, How>
    where
        S::Logic: Logic<How>,
    {
        let (view, mut cursor) = (self.clone(), Some(None::<String>));
        let pages = std::iter::from_fn(move || {
            let (from, mut ledger) = (cursor.take()?, view.ledger.lock());
            let page = ledger.readable().and_then(|s| s.scan(&view.table, from.as_deref(), false));
            cursor = page.as_ref().ok().and_then(|page| page.next.clone()).map(Some);
            Some(page)
        });
        let records = pages.flat_map(|page| match page {
            Ok(page) => page.records.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        });
        records.filter_map(|record| {
            let entry = record.and_then(|(key, record)| {
                let key = S::Key::from_view(KeyShape::<S>::lend(&from_text::<KeyShape<S>>(&key)?));
                Ok(value(Some(record))?.map(|value| (key, value)))
            });
            entry.transpose()
        })
    }
}

fn value<V: DeserializeOwned>(record: Option<Record>) -> Result<Option<V>> {
    record.and_then(|record| record.value).map(|entry| decode(&entry.json)).transpose()
}

impl<S> Clone for StateView<S> {
    fn clone(&self) -> Self {
        Self { ledger: self.ledger.clone(), table: self.table.clone(), declared: PhantomData }
    }
}

impl<S> fmt::Debug for StateView<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StateView").field(&self.table).finish()
    }
}
