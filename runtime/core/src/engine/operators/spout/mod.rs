//! The tasks that emit a spout's tuples.

mod feed;
mod plain;
mod reader;

use std::{collections::VecDeque, marker::PhantomData};

use self::{
    feed::{Feed, Queued},
    plain::PlainTask,
    reader::ReaderTask,
};
use crate::api::{DeadLetter, Result};
use crate::engine::protocol::Mode;
use crate::engine::task::{Building, Operator, Outlet, Source};

pub fn build<M: Mode, T: 'static>(
    (outlet, letters): (impl Outlet<T>, impl Outlet<DeadLetter<T>>),
    building: &mut Building<'_>,
) -> Result<Box<dyn Operator>> {
    let tuples = VecDeque::<T>::new();
    of_source(
        Box::new(Queued {
            tuples,
            rest: Default::default(),
            outlet,
            letters,
            mode: PhantomData::<M>,
        }),
        building,
    )
}

fn of_source(feed: Box<dyn Feed>, building: &mut Building<'_>) -> Result<Box<dyn Operator>> {
    Ok(match building.recipes[building.cx.node].source.as_ref().expect("a spout has a source") {
        Source::Plain(make) => Box::new(PlainTask::new(make, feed, building)?),
        Source::Partitioned(make) => Box::new(ReaderTask::new(make.clone(), feed, building.cx)?),
    })
}
