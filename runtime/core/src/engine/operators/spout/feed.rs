//! The typed half of a spout's task: the tuples that its source has given, and where they go.

use std::{any::Any, collections::VecDeque, marker::PhantomData};

use crate::api::{DeadLetter, Failure};
use crate::engine::protocol::{Mode, Round};
use crate::engine::task::{Context, Outlet};

pub trait Feed {
    /// A `VecDeque` of the tuples, for the source to fill.
    fn queue(&mut self) -> &mut dyn Any;
    fn count(&self) -> usize;
    /// Emits the next `count` tuples, each as the part after the one before.
    fn send(&mut self, count: usize, cx: &mut Context);
    /// Takes the next tuple, and emits it as a dead letter if it has a failure.
    fn divert(&mut self, failure: Option<&Failure>, cx: &mut Context);
    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context);
}

pub struct Queued<M, T, O, D> {
    pub tuples: VecDeque<T>,
    pub outlet: O,
    pub letters: D,
    pub mode: PhantomData<M>,
}

impl<M: Mode, T: 'static, O: Outlet<T>, D: Outlet<DeadLetter<T>>> Feed for Queued<M, T, O, D> {
    fn queue(&mut self) -> &mut dyn Any {
        &mut self.tuples
    }

    fn count(&self) -> usize {
        self.tuples.len()
    }

    fn send(&mut self, count: usize, cx: &mut Context) {
        for _ in 0..count {
            let Some(tuple) = self.tuples.pop_front() else { break };
            if M::TIMED {
                cx.stamp.position =
                    cx.lines.get(self.tuples.len()).copied().unwrap_or(cx.stamp.position + 1);
            }
            self.outlet.send::<M>(tuple, cx);
            if M::TRACKED {
                cx.anchors.place = cx.anchors.place.wrapping_add(1);
            }
        }
    }

    fn divert(&mut self, failure: Option<&Failure>, cx: &mut Context) {
        if let (Some(tuple), Some(failure)) = (self.tuples.pop_front(), failure) {
            self.letters.send::<M>(DeadLetter { tuple, failure: failure.clone() }, cx);
        }
    }

    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.outlet.flush(barrier, cx);
        self.letters.flush(barrier, cx);
    }
}
