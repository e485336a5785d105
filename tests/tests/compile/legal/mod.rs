//! Every form of the language, and legal topologies that look like mistakes.
//!
//! The lints hold generated code to the standard of a strict user.
#![forbid(unsafe_code)]
#![deny(clippy::pedantic, unused, rust_2018_idioms, unused_qualifications, unused_results)]

mod groupings;
mod guarantees;
mod names;
mod states;
mod streams;

use std::{fmt::Debug, ops::Range};

use stormglass::{Test, prelude::*};

/// Emits the numbers below its limit.
struct Numbers<Kind = TransactionalSpout>(u32, std::marker::PhantomData<Kind>);

impl<Kind> Default for Numbers<Kind> {
    fn default() -> Self {
        Self::below(6)
    }
}

impl<Kind> Numbers<Kind> {
    fn below(limit: u32) -> Self {
        Self(limit, std::marker::PhantomData)
    }
}

impl<Kind: stormglass::SpoutKind> PartitionedSpout for Numbers<Kind> {
    type Out = u32;
    type Kind = Kind;
    type Position = u32;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["numbers".into()])
    }

    fn cut(&mut self, _: &str, from: &u32) -> Result<Cut<u32>> {
        Ok(if *from < self.0 { Cut::Until(self.0) } else { Cut::Exhausted })
    }

    fn read(&mut self, _: &str, range: Range<u32>, out: &mut Vec<u32>) -> Result<()> {
        out.extend(range);
        Ok(())
    }
}

/// A sink for [`published`] to replace.
struct Out<T>(std::marker::PhantomData<T>);

impl<T> Default for Out<T> {
    fn default() -> Self {
        Self(std::marker::PhantomData)
    }
}

impl<T: 'static> Sink for Out<T> {
    type In = T;
    type Prepared = ();

    fn write(&mut self, _: T) -> Result<()> {
        Ok(())
    }

    fn prepare(&mut self, _: u64) -> Result<Option<()>> {
        Ok(None)
    }

    fn publish(&mut self, (): ()) -> Result<()> {
        Ok(())
    }
}

/// What the sink gets in a run on two workers, sorted.
fn published<T: Debug + Ord + Send + 'static>(mut test: Test<impl Sized>, sink: &str) -> Vec<T> {
    let collected = test.collect(sink);
    drop(test.workers(2).run().unwrap());
    let mut tuples = collected.take();
    tuples.sort();
    tuples
}
