//! Partitioned spouts: sources that can be read again from a position.

use std::{collections::BTreeMap, ops::Range, sync::Arc, task::Waker};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Result, Semantics,
    api::{
        bolt::sealed::Sealed,
        metrics::{BadInput, Progress},
    },
};

/// A source of named partitions, each read in ranges. It serves all three semantics: the runtime
/// keeps the positions, and replays by reading a range again.
///
/// The node's expression builds several instances. One is the *cutter*, which gets `open`,
/// `partitions`, `cut` and `settled`. The others are *readers*, which get `read` alone.
///
/// An error from any method is retried by its class, and then stops the run.
///
/// ```
/// use std::ops::Range;
/// use stormglass::prelude::*;
///
/// /// The numbers below a limit.
/// struct Numbers(u64);
///
/// impl PartitionedSpout for Numbers {
///     type Out = u64;
///     type Kind = TransactionalSpout;
///     type Position = u64;
///
///     fn partitions(&mut self) -> Result<Vec<String>> {
///         Ok(vec!["numbers".into()])
///     }
///
///     fn cut(&mut self, _: &str, &from: &u64) -> Result<Cut<u64>> {
///         Ok(if from < self.0 { Cut::Until(self.0.min(from + 1000)) } else { Cut::Exhausted })
///     }
///
///     fn read(&mut self, _: &str, range: Range<u64>, out: &mut Vec<u64>) -> Result<()> {
///         out.extend(range);
///         Ok(())
///     }
/// }
///
/// topology! {
///     #[semantics(exactly_once)]
///     topology Counted {
///         spout numbers: Numbers = Numbers(2500);
///         state count: Transactional<(), Count>;
///         numbers -> count by global;
///     }
/// }
///
/// assert_eq!(Counted::run(Options::new())?.count.get(())?, Some(2500));
/// # Ok::<(), Error>(())
/// ```
pub trait PartitionedSpout: 'static {
    /// The tuples that it emits.
    type Out;
    /// What it promises about a replay: [`TransactionalSpout`] or [`OpaqueSpout`].
    type Kind: SpoutKind;
    /// A place in a partition. The default is its start. It is stored as JSON.
    type Position: Default + Serialize + DeserializeOwned;

    /// Whether all ranges of a partition go to one reader, in order. Otherwise they go to whichever
    /// reader has room.
    const PINNED: bool = false;
    /// Whether its methods wait on a network. Its instances then get threads of their own.
    const BLOCKING: bool = false;
    /// What its [`progress`](Self::progress) counts.
    const UNIT: &str = "records";

    /// Prepares the cutter, before any input is read. This is the place to refuse an input that no
    /// longer matches its saved position. It is called again when a failed batch is replayed.
    fn open(&mut self, _start: &Opening<Self::Position>) -> Result<()> {
        Ok(())
    }

    /// The partitions that exist now. A name must mean the same data in every run. It is asked
    /// again each second.
    fn partitions(&mut self) -> Result<Vec<String>>;

    /// Whether the spout goes on when it has no partition left to read, because more may appear.
    fn is_endless(&self) -> bool {
        false
    }

    /// Picks the end of the next range, which must lie after `from`. Aim for about a millisecond of work.
    fn cut(&mut self, partition: &str, from: &Self::Position) -> Result<Cut<Self::Position>>;

    /// Appends the tuples of a range that `cut` picked, in this run or an earlier one.
    fn read(
        &mut self,
        partition: &str,
        range: Range<Self::Position>,
        out: &mut Vec<Self::Out>,
    ) -> Result<()>;

    /// For a spout of files: appends the line of each tuple that the last `read` gave, and returns the
    /// file's name. Messages then say where a tuple comes from. It is asked only where there is event time.
    fn lines(&self, _lines: &mut Vec<u64>) -> Option<Arc<str>> {
        None
    }

    /// The input that the last `read` could not read, which the run counts and reports.
    fn bad(&mut self) -> Vec<BadInput> {
        Vec::new()
    }

    /// Nothing before `position` will be read again. If there is a store, the position is in it.
    fn settled(&mut self, _partition: &str, _position: &Self::Position) -> Result<()> {
        Ok(())
    }

    /// The run is asked to stop. Return `true` to be read until every partition is exhausted, as a
    /// spout must that has accepted input which it cannot get again.
    fn drains_on_stop(&mut self) -> bool {
        false
    }

    /// How far `position` is in its partition, for the progress bar and the source's lag. The
    /// cutter is asked up to four times a second, so answer from what is known.
    fn progress(&mut self, _partition: &str, _position: &Self::Position) -> Option<Progress> {
        None
    }

    /// Describes the input, for the processes of a cluster to compare before they start. It is
    /// called on an instance of its own. Return an error if only this process can read the input.
    fn fingerprint(&mut self) -> Result<String> {
        Ok(String::new())
    }
}

/// The answer to [`PartitionedSpout::cut`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cut<P> {
    /// The range ends here.
    Until(P),
    /// Nothing for now. `cut` is called when the waker is woken, and within 100 ms without it.
    Idle,
    /// There is more, but the spout keeps unsettled ranges in memory and is at its limit.
    Full,
    /// The partition has ended, for this run.
    Exhausted,
    /// The partition has ended for good. Its position is forgotten once all its ranges are settled.
    /// Never list its name again.
    Gone,
}

/// What a [`PartitionedSpout`] learns of the run before it cuts.
#[derive(Debug)]
#[non_exhaustive]
pub struct Opening<P> {
    /// The topology's guarantee.
    pub semantics: Semantics,
    /// The saved position of each partition that was read before.
    pub positions: BTreeMap<String, P>,
    /// Whether the run has a store, so that positions and state outlive it.
    pub durable: bool,
    /// Whether the topology has state and no store. A position kept elsewhere, such as a consumer
    /// group's offset, must then stay where it is: the state dies with the process.
    pub volatile_state: bool,
    /// Wakes the cutter from any thread.
    pub waker: Waker,
}

impl<P> Opening<P> {
    /// The opening of a run without a store, for a test that drives a spout by hand.
    pub fn new(semantics: Semantics) -> Self {
        let (positions, waker) = (BTreeMap::new(), Waker::noop().clone());
        Self { semantics, positions, durable: false, volatile_state: false, waker }
    }
}

/// What a spout promises about the replay of a batch.
pub trait SpoutKind: Sealed + 'static {
    #[doc(hidden)]
    const NAME: &'static str;
    #[doc(hidden)]
    const REPEATS_BATCHES: bool = false;
}

/// A range always holds the same tuples, and can always be read again.
#[derive(Debug)]
pub enum TransactionalSpout {}

/// A replay may hold other tuples, because it is cut again from the last committed positions.
/// Every tuple is still committed in exactly one batch.
#[derive(Debug)]
pub enum OpaqueSpout {}

/// No promise. Every plain [`Spout`](crate::Spout) is of this kind.
#[derive(Debug)]
pub enum NonTransactionalSpout {}

impl Sealed for TransactionalSpout {}
impl Sealed for OpaqueSpout {}
impl Sealed for NonTransactionalSpout {}

impl SpoutKind for TransactionalSpout {
    const NAME: &'static str = "transactional";
    const REPEATS_BATCHES: bool = true;
}

impl SpoutKind for OpaqueSpout {
    const NAME: &'static str = "opaque";
}

impl SpoutKind for NonTransactionalSpout {
    const NAME: &'static str = "non-transactional";
}
