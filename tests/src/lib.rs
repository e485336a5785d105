//! What the test suites share.

mod spouts;
mod stores;
pub mod values;

use std::{
    ops::Range,
    sync::{Arc, Mutex},
};

pub use spouts::{Callback, Numbers, Script, Shards};
pub use stores::Watched;

/// The seeds of a simulation: `0..quick`, or the range in `STORMGLASS_SEEDS`, such as `0..100000`.
///
/// # Panics
///
/// If the variable is no range.
pub fn seeds(quick: u64) -> Range<u64> {
    let Ok(range) = std::env::var("STORMGLASS_SEEDS") else { return 0..quick };
    let ends =
        range.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    ends.expect("STORMGLASS_SEEDS is a range such as 0..1000")
}

/// What components saw, kept outside the topology so that it outlives crashes.
#[derive(Debug)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Log<T> {
    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    pub fn sorted(&self) -> Vec<T>
    where
        T: Clone + Ord,
    {
        sorted(self.0.lock().unwrap().clone())
    }
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

/// Compiles and runs the Rust in the manual.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal,)*) => {$(
            #[doc = include_str!(concat!("../../", $path, ".md"))]
            mod $name {}
        )*};
    }

    pages! {
        readme: "README",
        checks: "docs/checks",
        cluster: "docs/cluster",
        connectors: "docs/connectors",
        examples: "docs/examples",
        files: "docs/files",
        language: "docs/language",
        running: "docs/running",
        state: "docs/state",
        stores: "docs/stores",
        testing: "docs/testing",
        time: "docs/time",
        tutorial: "docs/tutorial",
    }
}
