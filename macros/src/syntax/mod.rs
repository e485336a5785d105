//! Turns tokens into a syntax tree, and reports what one statement shows to be wrong by itself.
//!
//! A broken statement is left out and noted in [`Gaps`], so that later phases do not report
//! what follows from its absence.

mod attribute;
pub mod calendar;
mod cursor;
mod edge;
mod event_time;
mod field;
mod grouping;
mod inline;
mod lint;
mod node;
mod options;
mod semantics;
mod statement;
mod stored;
mod topology;
mod value;
mod window;

pub use edge::{Edge, Port};
pub use event_time::EventTime;
pub use field::FieldPath;
pub use grouping::Grouping;
pub use inline::Inline;
pub use lint::Lint;
pub use node::{Kind, Node, NodeOptions};
pub use semantics::{Guarantee, Semantics};
pub use statement::Gaps;
pub use stored::MAX_NAME_BYTES;
use syn::{Ident, ext::IdentExt};
pub use topology::{Args, Header, Topology, parse};
pub use value::{Value, bare};
pub use window::Window;

/// A name without its `r#`, for comparing and storing.
pub fn plain(name: &Ident) -> String {
    name.unraw().to_string()
}
