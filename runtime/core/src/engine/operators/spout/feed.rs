//! The typed half of a spout's task: the tuples that its source has given, and where they go.

use std::{any::Any, collections::VecDeque, marker::PhantomData, mem, vec};

use crate::api::{DeadLetter, Failure};
use crate::engine::protocol::{Mode, Round};
use crate::engine::task::{Borrowed, Context, Outlet};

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
    /// They move here to be sent, where taking one is a single copy.
    pub rest: vec::IntoIter<T>,
    pub outlet: O,
    pub letters: D,
    pub mode: PhantomData<M>,
}

impl<M: Mode, T: 'static, O: Outlet<T>, D: Outlet<DeadLetter<T>>> Feed for Queued<M, T, O, D> {
    fn queue(&mut self) -> &mut dyn Any {
        if self.tuples.is_empty() {
            self.tuples = mem::take(&mut self.rest).collect();
        }
        &mut self.tuples
    }

    fn count(&self) -> usize {
        self.tuples.len() + self.rest.len()
    }

    fn send(&mut self, count: usize, cx: &mut Context) {
        let mut rest = Borrowed::of(unsent(&mut self.tuples, &mut self.rest));
        for _ in 0..count {
            if M::TIMED {
                cx.stamp.position = cx
                    .lines
                    .get(rest.0.len().wrapping_sub(1))
                    .copied()
                    .unwrap_or(cx.stamp.position + 1);
            }
            let Some(tuple) = rest.0.next() else { break };
            self.outlet.send::<M>(tuple, cx);
            if M::TRACKED {
                cx.anchors.place = cx.anchors.place.wrapping_add(1);
            }
        }
    }

    fn divert(&mut self, failure: Option<&Failure>, cx: &mut Context) {
        if let (Some(tuple), Some(failure)) =
            (unsent(&mut self.tuples, &mut self.rest).next(), failure)
        {
            self.letters.send::<M>(DeadLetter { tuple, failure: failure.clone() }, cx);
        }
    }

    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.outlet.flush(barrier, cx);
        self.letters.flush(barrier, cx);
    }
}

fn unsent<'a, T>(
    tuples: &mut VecDeque<T>,
    rest: &'a mut vec::IntoIter<T>,
) -> &'a mut vec::IntoIter<T> {
    if !tuples.is_empty() {
        *rest = Vec::from(mem::take(tuples)).into_iter();
    }
    rest
}
