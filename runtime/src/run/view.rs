//! Reading a state from outside its tasks. It goes to the ledger, so it sees committed values only.

use std::{fmt, marker::PhantomData, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};
use stormglass_core::internal::{
    api::{KeyShape, StateKind, decode, encode, from_text, to_text},
    ledger::SharedLedger,
    protocol::Plan,
    totals::Finals,
};

use crate::{
    __private::AnyLogic, Broadcast, Error, Key, OwnedKey, Result, Shape, View, library::broadcast,
    store::Entry,
};

/// Hands out the views of one run.
pub struct Views {
    pub(crate) plan: Arc<Plan>,
    pub(crate) ledger: SharedLedger,
}

#[doc(hidden)]
impl Views {
    pub fn of<S>(&self, node: usize) -> StateView<S> {
        let name = self.plan.nodes[node].spec.name;
        StateView { ledger: self.ledger.clone(), node, name, declared: PhantomData }
    }
}

/// The committed values of a state that was declared as `S`. Clones can go to other threads, and
/// keep the store open.
pub struct StateView<S> {
    pub(super) ledger: SharedLedger,
    pub(super) node: usize,
    pub(super) name: &'static str,
    declared: PhantomData<fn() -> S>,
}

type OwnedShape<S> = <KeyShape<S> as Shape>::Owned;
type Entries<K, V> = Vec<Result<(K, V)>>;
type Value<S, How> = <<S as StateKind>::Logic as AnyLogic<How>>::Value;
type Stored<S, How> = <<S as StateKind>::Logic as AnyLogic<How>>::Stored;

impl<S: StateKind> StateView<S> {
    /// The value of a key, given as its [view](crate::Key::view): a `&str` for text, a number, a tuple.
    /// It waits for a commit that is under way.
    ///
    /// # Errors
    ///
    /// If the store fails. While it is down or holds half a batch, the error is
    /// [unavailable](crate::Error::is_unavailable).
    pub fn get<How>(&self, key: View<'_, KeyShape<S>>) -> Result<Option<Value<S, How>>>
    where
        S::Logic: AnyLogic<How>,
    {
        let key = KeyShape::<S>::own(key);
        self.value(self.json::<Stored<S, How>>(&key)?, &key)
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
        S::Logic: AnyLogic<How>,
    {
        let (view, key) = (self.clone(), KeyShape::<S>::own(key));
        let read = Self::json::<Stored<S, How>> as fn(&Self, &_) -> Result<_>;
        async move {
            let reading = move || read(&view, &key).map(|json| (view, key, json));
            let (view, key, json) = stormglass_core::internal::reactor::unblock(reading).await?;
            view.value(json, &key)
        }
    }

    /// What all keys of [`Broadcast`] logic see.
    ///
    /// # Errors
    ///
    /// As [`get`](Self::get).
    pub fn shared(&self) -> Result<<S::Logic as Broadcast>::Shared>
    where
        S::Logic: Broadcast,
    {
        broadcast::stored_value::<S::Logic>(&self.ledger.lock().shared(self.node)?)
    }

    fn value<How>(&self, json: Option<String>, key: &OwnedShape<S>) -> Result<Option<Value<S, How>>>
    where
        S::Logic: AnyLogic<How>,
    {
        let value = json.map(|json| S::Logic::finish(decode(&json)?));
        value.transpose().map_err(|error| blame::<S>(self.name, KeyShape::<S>::lend(key), error))
    }

    fn json<V: Serialize + DeserializeOwned + 'static>(
        &self,
        key: &OwnedShape<S>,
    ) -> Result<Option<String>> {
        let mut ledger = self.ledger.lock();
        let mut finals = ledger.finals::<Box<dyn Finals<KeyShape<S>, V>>>(self.node);
        if let Some(value) = finals.find_map(|finals| finals.get(KeyShape::<S>::lend(key))) {
            return encode(&value).map(Some);
        }
        drop(finals);
        Ok(ledger.get(self.node, to_text::<KeyShape<S>>(key)?)?.map(|entry| entry.json))
    }

    /// The next page, and where the one after it is.
    fn page<V: DeserializeOwned + 'static>(
        &self,
        at: Cursor,
    ) -> (Entries<S::Key, V>, Option<Cursor>) {
        let mut ledger = self.ledger.lock();
        let from = match at {
            Cursor::Finals { task, page } => {
                let finals = ledger.finals::<Box<dyn Finals<KeyShape<S>, V>>>(self.node).nth(task);
                let mut entries = Vec::new();
                let take = &mut |key: View<'_, KeyShape<S>>, value| {
                    entries.push(Ok((S::Key::from_view(key), value)));
                };
                let next = match finals.map(|finals| finals.page(page, take)) {
                    Some(true) => Cursor::Finals { task, page: page + 1 },
                    Some(false) => Cursor::Finals { task: task + 1, page: 0 },
                    None => Cursor::Store(None),
                };
                return (entries, Some(next));
            }
            Cursor::Store(from) => from,
        };
        let page = ledger.page(self.node, from.as_deref());
        drop(ledger);
        let entry = |(key, entry): (String, Entry)| {
            let key = S::Key::from_view(KeyShape::<S>::lend(&from_text::<KeyShape<S>>(&key)?));
            Ok((key, decode(&entry.json)?))
        };
        match page {
            Ok((values, next)) => (
                values.into_iter().map(entry).collect(),
                next.map(|next| Cursor::Store(Some(next))),
            ),
            Err(error) => (vec![Err(error)], None),
        }
    }

    /// All keys and values, in no set order, read a page at a time. While the topology runs, later
    /// pages may come from later commits. An error ends it.
    pub fn iter<How>(&self) -> impl Iterator<Item = Result<(S::Key, Value<S, How>)>> + use<S, How>
    where
        S::Logic: AnyLogic<How>,
    {
        let (view, mut cursor) = (self.clone(), Some(Cursor::Finals { task: 0, page: 0 }));
        let pages = std::iter::from_fn(move || {
            let page;
            (page, cursor) = view.page(cursor.take()?);
            Some(page)
        });
        let name = self.name;
        pages.flatten().map(move |entry| {
            let (key, stored) = entry?;
            let value =
                S::Logic::finish(stored).map_err(|error| blame::<S>(name, key.view(), error))?;
            Ok((key, value))
        })
    }
}

/// A state's values are either those that its tasks handed over at the end, or in the store.
enum Cursor {
    Finals { task: usize, page: usize },
    Store(Option<String>),
}

#[cold]
pub(super) fn blame<S: StateKind>(state: &str, key: View<'_, KeyShape<S>>, error: Error) -> Error {
    let key = to_text::<KeyShape<S>>(&KeyShape::<S>::own(key)).unwrap_or_default();
    error.context(format_args!("`{state}`: the key {key}"))
}

impl<S> Clone for StateView<S> {
    fn clone(&self) -> Self {
        Self { ledger: self.ledger.clone(), ..*self }
    }
}

impl<S> fmt::Debug for StateView<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StateView").field(&self.name).finish()
    }
}
