//! All that generated code names. It is no part of the API, and changes with the macro.

mod crossing;
mod ends;
mod kinds;
mod late;
mod migration;
mod nodes;
mod outlets;
mod rules;
mod witness;

pub use stormglass_core::internal::{
    CalendarUnit, WindowSpec,
    api::{Lend, StateKind},
    protocol::{
        AtLeastOnce, AtMostOnce, Concurrency, EdgeSpec, EventTime, ExactlyOnce, NodeSpec, Settings,
        Stored,
    },
    routes::by,
    task::{Building, Context, Outlet},
};

pub use self::{
    crossing::*, ends::*, kinds::*, migration::*, nodes::*, outlets::*, rules::*, witness::*,
};
#[cfg(feature = "cli")]
pub use crate::cli::{Program, main};
pub use crate::{
    library::{broadcast::Sent, window::Windowed},
    run::{Blueprint, Views},
};

/// Keeps the generated `main` only if the runtime has a command line.
#[cfg(feature = "cli")]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_cli {
    ($($item:tt)*) => { $($item)* };
}

#[cfg(not(feature = "cli"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_cli {
    ($($item:tt)*) => {};
}
