//! The typed side of a task's outputs. Generated code composes these, and rustc inlines them into
//! the bolt's `execute`.

mod buffers;
mod combiner;
mod compose;
mod edge;
mod emitter;

pub use self::{
    buffers::Buffers,
    combiner::ToState,
    compose::{Both, Flush, Outlet, Stamped, Streams},
    edge::Edge,
    emitter::Emitter,
};
