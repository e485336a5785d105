//! The typed side of a task's outputs. Generated code composes these, and rustc inlines them into
//! the bolt's `execute`.

mod buffers;
mod combiner;
mod edge;
mod emitter;
mod traits;

pub use self::{
    buffers::{Buffers, Spell},
    combiner::ToState,
    edge::Edge,
    emitter::Emitter,
    traits::{Flush, Outlet},
};
