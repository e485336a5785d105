//! What all units agree on: the plan, its layout, and the messages between them.

mod batch;
mod chaos;
mod job;
mod layout;
mod message;
mod plan;
mod timeline;
pub mod wire;

pub use self::{batch::*, chaos::*, job::*, message::*, plan::*, wire::Codec};
use crate::api::Time;

/// What a driver runs.
pub trait Unit {
    /// Takes a message. Those from one sender must come in the order of sending.
    fn receive(&mut self, message: Message);

    /// Does a bounded piece of work, and puts the messages to send in the empty `mail`.
    fn step(&mut self, now: Time, mail: &mut Mail) -> Step;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Busy,
    /// Nothing to do until a message comes, a waker is woken, or this time.
    Idle(Time),
    Done,
}
