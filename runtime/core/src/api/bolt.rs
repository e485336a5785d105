//! Bolts: the nodes that turn tuples into other tuples.

use serde::{Deserialize, Serialize};

use crate::{Held, Result, Time};

/// A step of a topology.
///
/// A bolt's fields do not outlive a crash, a panic or an aborted batch: it is built again from its
/// expression. Whatever must last belongs in a `state`.
///
/// ```
/// use stormglass::prelude::*;
///
/// #[derive(Default)]
/// struct Digits;
///
/// impl Bolt for Digits {
///     type In = String;
///     type Out = u32;
///
///     fn execute(&mut self, text: String, out: &mut impl Emit<u32>) -> Result<()> {
///         text.chars().filter_map(|letter| letter.to_digit(10)).for_each(|digit| out.emit(digit));
///         Ok(())
///     }
/// }
///
/// topology! {
///     #[semantics(exactly_once)]
///     topology CrossSum {
///         spout texts: Channel<String> = channel(1).1;
///         bolt digits: Digits;
///         state sum: Opaque<(), Sum<u32>>;
///         texts -> digits;
///         digits -> sum by global;
///     }
/// }
///
/// let done = CrossSum::test().feed("texts", ["a1b2".to_owned(), "39".into()]).run()?;
/// assert_eq!(done.sum.get(())?, Some(15));
/// # Ok::<(), Error>(())
/// ```
pub trait Bolt: 'static {
    /// The tuples that it takes. An enum of one-field variants gives named inputs.
    type In;
    /// The tuples that it emits, or `()` for none. An enum of one-field variants gives named streams.
    type Out;

    /// Handles one tuple. `Ok` acks it; `Err` or a panic fails it.
    fn execute(&mut self, input: Self::In, out: &mut impl Emit<Self::Out>) -> Result<()>;

    /// Called at the interval of `#[tick]`. It has no input, so at least once a plain `emit` here is
    /// not tracked: use [`Emit::emit_anchored`].
    fn tick(&mut self, _out: &mut impl Emit<Self::Out>) -> Result<()> {
        Ok(())
    }

    /// Asks the bolt to release what it buffers: when a spout stalls, when the input ends, and at
    /// the end of each exactly-once batch. As in `tick`, anchor what it emits.
    fn flush(&mut self, _out: &mut impl Emit<Self::Out>) -> Result<()> {
        Ok(())
    }
}

/// A bolt whose calls overlap. Mark its node `#[concurrency(n)]`. It runs on tokio.
#[cfg(feature = "async")]
pub trait AsyncBolt: Send + Sync + 'static {
    /// The tuples that it takes.
    type In;
    /// The tuples that it emits, or `()` for none.
    type Out;

    /// Handles one tuple, and returns the tuples to emit. `Err` or a panic fails the input.
    fn execute(&self, input: Self::In) -> impl Future<Output = Result<Vec<Self::Out>>> + Send;
}

pub(crate) mod sealed {
    pub trait Sealed {}
}

/// Where a bolt or keyed logic sends its tuples, and its source of time and randomness.
pub trait Emit<T>: sealed::Sealed {
    /// Emits a tuple, anchored to the current input.
    fn emit(&mut self, tuple: T);

    /// Keeps the current input pending after `execute` returns, until the handle is consumed.
    fn hold(&mut self) -> Held;

    /// Emits a tuple, anchored to the inputs of `anchors` and not to the current one.
    fn emit_anchored<'a>(&mut self, anchors: impl IntoIterator<Item = &'a Held>, tuple: T);

    /// The wall clock, or virtual time in a test. It is read once for a run of tuples.
    fn now(&self) -> Time;

    /// 64 random bits, seeded in a test. They are not fit for secrets.
    fn random(&mut self) -> u64;

    /// Adds to a counter of this task's own, in its [metrics](crate::metrics). The first 64 names
    /// are kept.
    fn count(&mut self, name: &'static str, amount: u64);

    /// Sets a gauge of this task's own. The first 64 names are kept.
    fn gauge(&mut self, name: &'static str, value: f64);

    /// Counts a tuple that came too late to be in the answer, as a window does.
    fn count_late(&mut self);
}

/// Which of a node's tasks is being built. A node's expression sees it as `task`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Task {
    /// This task's number, from 0.
    pub index: usize,
    /// How many tasks the node has.
    pub count: usize,
}

impl Task {
    #[doc(hidden)]
    pub const ONLY: Self = Self { index: 0, count: 1 };
}

/// A tuple addressed to one task. An edge `by direct` takes these, and delivers the tuple inside.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Direct<T> {
    pub(crate) task: usize,
    pub(crate) tuple: T,
}

impl<T> Direct<T> {
    /// Addresses `tuple` to the receiver's task number `task`, counted from 0.
    pub fn to(task: usize, tuple: T) -> Self {
        Self { task, tuple }
    }
}

/// How rustc names a stream that no edge takes: "`UnroutedStream(Parsed::Bad(_))` not covered".
///
/// Add an edge, `parse.Bad -> log;`, or discard the stream, `parse.Bad -> _;`.
#[derive(Debug)]
// rustc quotes the next line in that error.
pub struct UnroutedStream<T>(pub T); // Add an edge `node.Stream -> ..;`, or `node.Stream -> _;`.
