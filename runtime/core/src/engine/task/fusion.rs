//! A reader's calls to the bolt behind it. The bolt keeps its own context, so its counts and its failures
//! are as if the tuples had come in a batch.

use std::{
    any::Any,
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    rc::Rc,
};

use super::context::{Context, Follower};
use crate::api::{Cause, Result, guard};
use crate::engine::protocol::Mode;

pub type Intake<T> = Rc<RefCell<dyn TakesOne<T>>>;

pub trait TakesOne<T> {
    /// It must do no more than [`Follower::call`].
    fn take_one(&mut self, tuple: T, follower: &mut Follower);
}

impl Follower {
    #[inline(always)]
    pub fn call(&mut self, execute: impl FnOnce(&mut Context) -> Result<()>) {
        self.cx.counters.executed += 1;
        match catch_unwind(AssertUnwindSafe(|| execute(&mut self.cx))) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => self.cx.fail(Cause::Error, error),
            Err(panic) => self.panicked(panic),
        }
        if self.cx.ports.blocked {
            self.port = None;
        }
    }

    #[cold]
    fn panicked(&mut self, panic: Box<dyn Any + Send>) {
        let failed = guard::<()>(|| resume_unwind(panic));
        self.has_panicked =
            failed.map(|it| it.map_err(|(cause, error)| self.cx.fail(cause, error)).is_err());
        self.port = None;
    }
}

/// An edge's way to its follower.
pub struct Fusion<T>(Option<Intake<T>>);

impl<T: 'static> Fusion<T> {
    pub fn new() -> Self {
        Self(None)
    }

    /// Gives a tuple to the follower of `cx`, with its anchor and its stamp.
    #[inline(always)]
    pub fn pass<M: Mode>(&mut self, tuple: T, cx: &mut Context) {
        if cx.follower.as_ref().is_some_and(|it| it.maker != cx.makers) {
            self.begin(cx);
        }
        let (Some(intake), Some(follower)) = (&self.0, &mut cx.follower) else {
            unreachable!("it has begun")
        };
        if M::TRACKED {
            follower.cx.anchors.place =
                follower.cx.anchors.era() | u64::from(cx.anchors.first().part);
        }
        if M::TIMED {
            follower.cx.stamp = cx.stamp;
        }
        intake.borrow_mut().take_one(tuple, follower);
    }

    /// At the first tuple of a range.
    #[cold]
    fn begin(&mut self, cx: &mut Context) {
        let Some(mut follower) = cx.follower.take() else { return };
        let root = cx.anchors.root();
        // The tree stays open until the bolt's acks are there.
        follower.cx.done_with(root, cx.mint(root));
        follower.cx.anchors.set([cx.anchors.first()]);
        follower.cx.set_maker(cx.maker().clone());
        follower.maker = cx.makers;
        self.0 = follower.intake.downcast_ref().cloned();
        cx.follower = Some(follower);
    }
}
