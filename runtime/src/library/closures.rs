//! Bolts made of one closure.

use stormglass_core::internal::api::{MAX_EXPANSION, limit_expansion};

use crate::{Bolt, Emit, Result};

/// A bolt that emits what a closure makes of each tuple: `Map::new(|line| line.len())`.
pub struct Map<In, Out>(Box<dyn FnMut(In) -> Out>);

/// A bolt that passes on the tuples that a closure accepts: `Filter::new(|n| n % 2 == 0)`.
pub struct Filter<T>(Box<dyn FnMut(&T) -> bool>);

/// A bolt that emits all that a closure returns for each tuple: a `Vec`, an `Option`, an iterator.
pub struct FlatMap<In, Out> {
    expand: Expand<In, Out>,
    tuples: Vec<Out>,
}

type Expand<In, Out> = Box<dyn FnMut(In, &mut Vec<Out>)>;

impl<In, Out> Map<In, Out> {
    /// A bolt that calls `map`.
    pub fn new(map: impl FnMut(In) -> Out + 'static) -> Self {
        Self(Box::new(map))
    }
}

impl<T> Filter<T> {
    /// A bolt that calls `keep`.
    pub fn new(keep: impl FnMut(&T) -> bool + 'static) -> Self {
        Self(Box::new(keep))
    }
}

impl<In, Out> FlatMap<In, Out> {
    /// A bolt that calls `expand`.
    pub fn new<I: IntoIterator<Item = Out>>(mut expand: impl FnMut(In) -> I + 'static) -> Self {
        let gather = move |input, out: &mut Vec<Out>| {
            out.extend(expand(input).into_iter().take(MAX_EXPANSION + 1));
        };
        Self { expand: Box::new(gather), tuples: Vec::new() }
    }
}

impl<In: 'static, Out: 'static> Bolt for Map<In, Out> {
    type In = In;
    type Out = Out;

    fn execute(&mut self, input: In, out: &mut impl Emit<Out>) -> Result<()> {
        out.emit((self.0)(input));
        Ok(())
    }
}

impl<T: 'static> Bolt for Filter<T> {
    type In = T;
    type Out = T;

    fn execute(&mut self, input: T, out: &mut impl Emit<T>) -> Result<()> {
        if (self.0)(&input) {
            out.emit(input);
        }
        Ok(())
    }
}

impl<In: 'static, Out: 'static> Bolt for FlatMap<In, Out> {
    type In = In;
    type Out = Out;

    fn execute(&mut self, input: In, out: &mut impl Emit<Out>) -> Result<()> {
        (self.expand)(input, &mut self.tuples);
        limit_expansion(self.tuples.len());
        self.tuples.drain(..).for_each(|tuple| out.emit(tuple));
        Ok(())
    }
}
