//! The nodes that may implement any of several traits. rustc infers `How`, since a type implements
//! only one.

use std::marker::PhantomData;

use serde::{Serialize, de::DeserializeOwned};
use stormglass_core::internal::{
    logic::{Aggregating, Keying, Machine},
    operators::{
        state::{self, Codecs},
        totals::TotalsTask,
    },
    protocol::{Make, Mode},
    task::{Building, Operator, Outlet, Source},
};

use crate::{
    Broadcast, Fold, Keyed, NonTransactionalSpout, OwnedKey, PartitionedSpout, Result, Shape,
    Spout, SpoutKind,
    library::{
        broadcast::{self, Sharing},
        changes::{Changes, Changing},
    },
};

/// A plain or a partitioned spout.
pub trait AnySpout<How: ?Sized>: Sized + 'static {
    type Out;
    type Kind: SpoutKind;

    const PINNED: bool = false;
    const BLOCKING: bool = false;
    const UNIT: &str = "records";

    fn source(make: Make<Self>) -> Source;
}

pub enum AsPlain {}

#[diagnostic::do_not_recommend]
impl<S: Spout> AnySpout<AsPlain> for S {
    type Out = S::Out;
    type Kind = NonTransactionalSpout;

    fn source(make: Make<S>) -> Source {
        Source::plain(make)
    }
}

pub enum AsPartitioned {}

#[diagnostic::do_not_recommend]
impl<S: PartitionedSpout> AnySpout<AsPartitioned> for S {
    type Out = S::Out;
    type Kind = S::Kind;

    const PINNED: bool = S::PINNED;
    const BLOCKING: bool = S::BLOCKING;
    const UNIT: &str = S::UNIT;

    fn source(make: Make<S>) -> Source {
        Source::partitioned(make)
    }
}

/// An aggregate or keyed logic. `With` is [`Upkeep`] for a state that has `#[expire]` or `Changed`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no logic for a state",
    note = "use an aggregate such as `Count`, or implement `Aggregate` or `Keyed` for it"
)]
pub trait AnyLogic<How: ?Sized, With = ()>: Sized {
    type In: ?Sized;
    type Value: Serialize + DeserializeOwned + 'static;
    type Out: 'static;
    type Item: 'static;
    type Stored: Serialize + DeserializeOwned + 'static;
    type Machine<S: Shape>: Machine<S, Item = Self::Item, Value = Self::Stored, Out = Self::Out>;

    fn finish(stored: Self::Stored) -> Result<Self::Value>;

    fn into_machine<S: Shape>(self) -> Self::Machine<S>;

    fn task<M: Mode, S: Shape>(
        make: Make<Self::Machine<S>>,
        outlet: (impl Outlet<Self::Out>, Codecs<Self::Item, Self::Out>),
        building: &mut Building<'_>,
    ) -> Result<Box<dyn Operator>> {
        state::build::<M, S, _>(make, outlet, building)
    }
}

#[diagnostic::do_not_recommend]
impl<A: Fold> AnyLogic<Aggregating<()>> for A {
    type In = A::In;
    type Value = A::Value;
    type Out = ();
    type Item = A::Partial;
    type Stored = A::Partial;
    type Machine<S: Shape> = Aggregating<A>;

    fn finish(stored: A::Partial) -> Result<A::Value> {
        <A as Fold>::finish(stored)
    }

    fn into_machine<S: Shape>(self) -> Aggregating<A> {
        Aggregating(self)
    }

    fn task<M: Mode, S: Shape>(
        make: Make<Aggregating<A>>,
        outlet: (impl Outlet<()>, Codecs<A::Partial, ()>),
        building: &mut Building<'_>,
    ) -> Result<Box<dyn Operator>> {
        match building.cx.job.has_store {
            true => state::build::<M, S, _>(make, outlet, building),
            false => Ok(TotalsTask::<M, S, A>::build(make(building.cx.task())?.0, building)),
        }
    }
}

/// `K` is the state's key.
pub struct Upkeep<K>(PhantomData<K>);

#[diagnostic::do_not_recommend]
impl<A: Fold, K: OwnedKey> AnyLogic<Aggregating<()>, Upkeep<K>> for A {
    type In = A::In;
    type Value = A::Value;
    type Out = Changes<K, A::Value>;
    type Item = (i64, A::Partial);
    type Stored = A::Partial;
    type Machine<S: Shape> = Changing<K, A>;

    fn finish(stored: A::Partial) -> Result<A::Value> {
        <A as Fold>::finish(stored)
    }

    fn into_machine<S: Shape>(self) -> Changing<K, A> {
        Changing(Aggregating(self), PhantomData)
    }
}

pub enum AsBroadcast {}

#[diagnostic::do_not_recommend]
impl<L: Broadcast, With> AnyLogic<AsBroadcast, With> for L {
    type In = L::In;
    type Value = L::Value;
    type Out = L::Out;
    type Item = L::In;
    type Stored = L::Value;
    type Machine<S: Shape> = Sharing<L>;

    fn finish(stored: L::Value) -> Result<L::Value> {
        Ok(stored)
    }

    fn into_machine<S: Shape>(self) -> Sharing<L> {
        Sharing::new(self)
    }

    fn task<M: Mode, S: Shape>(
        make: Make<Sharing<L>>,
        outlet: (impl Outlet<L::Out>, Codecs<L::In, L::Out>),
        building: &mut Building<'_>,
    ) -> Result<Box<dyn Operator>> {
        broadcast::build::<M, S, L>(make, outlet, building)
    }
}

#[diagnostic::do_not_recommend]
impl<L: Keyed<In: 'static, Out: 'static>, With> AnyLogic<Keying<()>, With> for L {
    type In = L::In;
    type Value = L::Value;
    type Out = L::Out;
    type Item = L::In;
    type Stored = L::Value;
    type Machine<S: Shape> = Keying<L>;

    fn finish(stored: L::Value) -> Result<L::Value> {
        Ok(stored)
    }

    fn into_machine<S: Shape>(self) -> Keying<L> {
        Keying(self)
    }
}
