//! Owned handles to inputs. Each handle is released exactly once: by `ack`, `fail` or its drop.

use std::{
    cell::{Cell, RefCell},
    fmt, mem,
    rc::Rc,
};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::stamp::{Maker, Stamp};
use crate::Error;

/// A tuple tree: the task that emitted its root, and the root's serial number there.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Root {
    pub owner: u32,
    pub serial: u32,
}

// As one word, since each tracked emit into a combiner compares two.
impl PartialEq for Root {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let word = |root: &Self| u64::from(root.owner) | u64::from(root.serial) << 32;
        word(self) == word(other)
    }
}

impl Root {
    /// Marks an untracked tuple.
    pub const NONE: Self = Self { owner: u32::MAX, serial: 0 };
}

/// A place in a tuple tree. A range of a partition is one root, and `part` is a tuple of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    pub root: Root,
    pub part: u32,
}

impl Anchor {
    /// The `part` of a tuple that comes from any of its root's parts.
    pub const WHOLE: u32 = u32::MAX;
    pub const NONE: Self = Self { root: Root::NONE, part: 0 };
}

/// Each anchor comes with the id that keeps its tree open.
pub(crate) type Claims = SmallVec<[(Anchor, u64); 1]>;

pub enum Release {
    Ack,
    Fail(Error),
    Drop,
    Extend,
}

/// What a task's handles have done since the task last looked.
#[derive(Default)]
pub struct Holdings {
    pub live: Cell<usize>,
    pub released: RefCell<Vec<(Claims, Release)>>,
}

/// An input that a bolt keeps pending, to buffer or join it. Get one from
/// [`Emit::hold`](crate::Emit::hold).
///
/// Dropping the handle fails the input. Under `exactly_once` it must be consumed by the end of
/// [`Bolt::flush`](crate::Bolt::flush).
///
/// ```
/// use stormglass::prelude::*;
///
/// /// Emits tuples a hundred at a time.
/// struct Bundle(Vec<u64>, Vec<Held>);
///
/// impl Bolt for Bundle {
///     type In = u64;
///     type Out = Vec<u64>;
///
///     fn execute(&mut self, number: u64, out: &mut impl Emit<Vec<u64>>) -> Result<()> {
///         self.0.push(number);
///         self.1.push(out.hold());
///         if self.0.len() < 100 { Ok(()) } else { self.flush(out) }
///     }
///
///     fn flush(&mut self, out: &mut impl Emit<Vec<u64>>) -> Result<()> {
///         if !self.0.is_empty() {
///             out.emit_anchored(&self.1, std::mem::take(&mut self.0));
///         }
///         self.1.drain(..).for_each(Held::ack);
///         Ok(())
///     }
/// }
/// ```
#[must_use = "a dropped handle fails its tuple: keep it, or call `ack` or `fail`"]
pub struct Held {
    pub(crate) claims: Claims,
    pub(crate) stamp: Stamp,
    pub(crate) maker: Maker,
    holdings: Rc<Holdings>,
    release: Release,
}

impl Held {
    pub(crate) fn new(
        claims: Claims,
        (stamp, maker): (Stamp, Maker),
        holdings: Rc<Holdings>,
    ) -> Self {
        holdings.live.set(holdings.live.get() + 1);
        Self { claims, stamp, maker, holdings, release: Release::Drop }
    }

    /// Marks the input as done.
    // rustc quotes the signatures of `ack` and `fail` when a handle is used after one of them.
    pub fn ack(mut self /* ack or fail once, after all emits that it anchors */) {
        self.release = Release::Ack;
    }

    /// Fails the input, so that its spout replays it.
    pub fn fail(mut self /* ack or fail once, after all emits */, error: impl Into<Error>) {
        self.release = Release::Fail(error.into());
    }

    /// Starts the input's timeout again.
    pub fn extend(&self) {
        self.holdings.released.borrow_mut().push((self.claims.clone(), Release::Extend));
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let release = mem::replace(&mut self.release, Release::Drop);
        self.holdings.live.set(self.holdings.live.get() - 1);
        self.holdings.released.borrow_mut().push((mem::take(&mut self.claims), release));
    }
}

impl fmt::Debug for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Held").finish_non_exhaustive()
    }
}
