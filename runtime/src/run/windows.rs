//! Reading a state's open windows from outside its tasks.

use std::fmt;

use stormglass_core::internal::{
    api::{KeyShape, StateKind, decode, from_text, to_text},
    protocol::Shows,
};

use super::view::{StateView, Views, blame};
use crate::{Fold, OwnedKey, Result, Shape, View, Window, library::window::Open};

#[doc(hidden)]
impl Views {
    pub fn windows<S>(&self, node: usize) -> WindowsView<S> {
        let shows = self.plan.nodes[node].state().and_then(|state| state.shows.clone());
        WindowsView { state: self.of(node), shows: shows.expect("the state has windows") }
    }
}

/// The open windows of a state that was declared as `S`, as of the last commit. Clones can go to other
/// threads, and keep the store open.
pub struct WindowsView<S> {
    state: StateView<S>,
    shows: Shows,
}

type Windows<S> = Vec<Window<<S as StateKind>::Key, <<S as StateKind>::Logic as Fold>::Value>>;

impl<S: StateKind<Logic: Fold>> WindowsView<S> {
    /// The windows of a key, in the order in which they will close, each with its value so far.
    ///
    /// # Errors
    ///
    /// As [`StateView::get`].
    pub fn get(&self, key: View<'_, KeyShape<S>>) -> Result<Windows<S>> {
        let text = to_text::<KeyShape<S>>(&KeyShape::<S>::own(key))?;
        let entry = self.state.ledger.lock().get(self.state.node, text.clone())?;
        entry.map_or(Ok(Vec::new()), |entry| self.windows(&text, Ok(entry.json)))
    }

    /// Those of all keys, as [`StateView::iter`] reads them.
    pub fn iter(
        &self,
    ) -> impl Iterator<Item = Result<Window<S::Key, <S::Logic as Fold>::Value>>> + use<S> {
        let (view, mut cursor) = (self.clone(), Some(None::<String>));
        let pages = std::iter::from_fn(move || {
            let page = view.state.ledger.lock().page(view.state.node, cursor.take()?.as_deref());
            let keys = page.and_then(|(entries, next)| {
                let keys =
                    entries.iter().map(|(key, it)| view.windows(key, (view.shows)(&it.json)));
                keys.collect::<Result<Vec<_>>>().inspect(|_| cursor = next.map(Some))
            });
            Some(match keys {
                Ok(keys) => keys.into_iter().flatten().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            })
        });
        pages.flatten()
    }

    fn windows(&self, key: &str, shown: Result<String>) -> Result<Windows<S>> {
        let key = from_text::<KeyShape<S>>(key)?;
        let lend = || KeyShape::<S>::lend(&key);
        let open: Vec<Open<_>> = shown
            .and_then(|json| decode(&json))
            .map_err(|error| blame::<S>(self.state.name, lend(), error))?;
        let window = |Open { start, end, value }| Window {
            key: S::Key::from_view(lend()),
            start,
            end,
            value,
        };
        Ok(open.into_iter().map(window).collect())
    }
}

impl<S> Clone for WindowsView<S> {
    fn clone(&self) -> Self {
        Self { state: self.state.clone(), shows: self.shows.clone() }
    }
}

impl<S> fmt::Debug for WindowsView<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WindowsView").field(&self.state.name).finish()
    }
}
