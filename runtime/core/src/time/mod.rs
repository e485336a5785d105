//! Event time. It reads no clock, and knows nothing of the engine.
//!
//! | Noun | Meaning |
//! |---|---|
//! | partition | a part of the input that has its own time; the task of a plain spout is one |
//! | newest | the greatest event time that a partition has had, apart from leaps that are not confirmed |
//! | watermark | nothing earlier is expected: of a partition, its newest less the lag; of a state, the least of all upstream |
//! | turn | when a state handles a tuple or a timer |
//! | step | how far toward its watermark a state goes at one barrier |

mod front;
mod stamper;
mod steps;
#[cfg(test)]
mod tests;
mod watermarks;
mod window;

pub use self::{
    front::{Front, warn_of_the_future},
    stamper::{Baton, Newest, PartitionId, Stamper, lag_for, partition_id},
    steps::{Delays, Follower, INSTANT, Phase, Step, Turn},
    watermarks::{Heard, Origin, RoundTimes, TaskTimes, Watermarks},
    window::{CalendarUnit, WindowSpec},
};
