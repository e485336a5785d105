//! All that generated code names. It is no part of the API, and changes with the macro.

mod crossing;
mod ends;
mod migration;
mod nodes;
mod outlets;
mod rules;
mod witness;

pub use self::{crossing::*, ends::*, migration::*, nodes::*, outlets::*, rules::*, witness::*};
#[cfg(feature = "cli")]
pub use crate::cli::{Program, main};
pub use crate::{
    engine::{
        context::Context,
        operator::Building,
        outlet::Outlet,
        plan::{
            AtLeastOnce, AtMostOnce, Concurrency, EdgeSpec, EventTime, ExactlyOnce, NodeSpec,
            Settings, Stored,
        },
    },
    grouping::by,
    run::{Blueprint, Views},
    state::{aggregate::Lend, kind::StateKind, logic::Logic},
    window::{WindowSpec, Windowed},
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
