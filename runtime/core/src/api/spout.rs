//! Plain spouts: Storm's contract of `next`, `ack` and `fail`.

use std::{task::Waker, time::Duration};

use crate::{
    Error, Failure, Result, Time,
    api::{metrics::Custom, unwind::limit_expansion},
};

/// A source that is told the fate of each tuple, and replays what fails.
///
/// It is non-transactional: to feed a state or a sink exactly once, write a
/// [`PartitionedSpout`](crate::PartitionedSpout).
///
/// ```
/// use stormglass::prelude::*;
///
/// struct Countdown(u32);
///
/// impl Spout for Countdown {
///     type Out = u32;
///     type Id = u32;
///
///     fn next(&mut self, out: &mut SpoutOutput<u32, u32>) -> Result<Next> {
///         out.emit(self.0, self.0);
///         self.0 -= 1;
///         Ok(if self.0 == 0 { Next::Exhausted } else { Next::More })
///     }
///
///     fn fail(&mut self, id: u32, _: &Failure, out: &mut SpoutOutput<u32, u32>) -> Result<()> {
///         out.emit(id, id);
///         Ok(())
///     }
/// }
///
/// topology! {
///     #[semantics(at_least_once)]
///     topology Total {
///         spout numbers: Countdown = Countdown(4);
///         state total: NonTransactional<(), Sum<u32>>;
///         numbers -> total by global;
///     }
/// }
///
/// assert_eq!(Total::run(Options::new())?.total.get(())?, Some(10));
/// # Ok::<(), Error>(())
/// ```
pub trait Spout: 'static {
    /// The tuples that it emits.
    type Out;
    /// Its own name for a tuple, such as a `Uuid` or an offset.
    type Id;

    /// Emits the next tuples, if there are any. It must not block unless its node is `#[blocking]`.
    ///
    /// An error stops the run once the retries are spent.
    fn next(&mut self, out: &mut SpoutOutput<Self::Id, Self::Out>) -> Result<Next>;

    /// The tuple and all that came of it are done. That includes a tuple that was given up, once
    /// the `#[dead_letters]` edge has taken it.
    fn ack(&mut self, _id: Self::Id) {}

    /// The tuple failed or timed out: emit it again here, and not from a later `next`. The runtime
    /// delays this call by a backoff, and sends the emit to the `#[dead_letters]` edge once the
    /// retries are spent.
    ///
    /// A call that emits nothing stops the run, since the tuple would be lost, unless it calls
    /// [`SpoutOutput::skip_replay`]. So does the default, and any error.
    fn fail(
        &mut self,
        _id: Self::Id,
        failure: &Failure,
        _out: &mut SpoutOutput<Self::Id, Self::Out>,
    ) -> Result<()> {
        Err(Error::permanent(format_args!(
            "it has no `fail` method to replay a tuple with, and {failure}"
        )))
    }
}

/// What a [`Spout`] has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next {
    /// Call `next` again.
    More,
    /// Nothing for now. `next` is called when the waker is woken, and within 100 ms without it.
    Idle,
    /// Nothing for this long, unless the waker is woken.
    IdleFor(Duration),
    /// The input has ended. `ack` and `fail` are still called.
    Exhausted,
}

/// Where a [`Spout`] puts its tuples, and its source of time and randomness.
#[derive(Debug)]
pub struct SpoutOutput<Id, T> {
    pub(crate) emitted: Vec<(Option<Id>, T)>,
    pub(crate) skips_replay: bool,
    pub(crate) now: Time,
    pub(crate) rng: fastrand::Rng,
    pub(crate) waker: Waker,
    pub(crate) custom: Custom,
}

impl<Id, T> SpoutOutput<Id, T> {
    /// Emits a tuple. Exactly one `ack` or `fail` with this `id` follows.
    pub fn emit(&mut self, id: Id, tuple: T) {
        self.emitted.push((Some(id), tuple));
        limit_expansion(self.emitted.len());
    }

    /// Emits a tuple at most once, with no callback.
    pub fn emit_untracked(&mut self, tuple: T) {
        self.emitted.push((None, tuple));
        limit_expansion(self.emitted.len());
    }

    /// In [`Spout::fail`], says that the tuple is not emitted again on purpose, as when it was handed
    /// back to a broker. If it comes again, its retries start from none.
    pub fn skip_replay(&mut self) {
        self.skips_replay = true;
    }

    /// The wall clock, or virtual time in a test.
    pub fn now(&self) -> Time {
        self.now
    }

    /// 64 random bits, seeded in a test. They are not fit for secrets.
    pub fn random(&mut self) -> u64 {
        self.rng.u64(..)
    }

    /// As [`Emit::count`](crate::Emit::count).
    pub fn count(&mut self, name: &'static str, amount: u64) {
        self.custom.count(name, amount);
    }

    /// As [`Emit::gauge`](crate::Emit::gauge).
    pub fn gauge(&mut self, name: &'static str, value: f64) {
        self.custom.gauge(name, value);
    }

    /// Wakes this spout from any thread, so that an idle spout is asked again at once.
    pub fn waker(&self) -> &Waker {
        &self.waker
    }
}
