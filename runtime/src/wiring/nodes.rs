//! From a topology's declarations to its plan. A node's types are erased here, behind its `build`.

use std::{cell::OnceCell, marker::PhantomData, sync::Arc};

use super::witness::{Declared, KeyShape, Of};
use crate::{
    Aggregate, Bolt, DeadLetter, Error, PartitionedSpout, Result, Shape, Sink, SpoutKind,
    engine::{
        job::Keeping,
        operator::{
            Building, Operator, bolt::BoltTask, plain::PlainTask, reader::ReaderTask,
            sink::SinkTask, state::StateTask, totals::TotalsTask,
        },
        outlet::Outlet,
        plan::{
            Build, EdgeSpec, Make, Mode, Node, NodeSpec, Plan, Role, Settings, SinkRole, SpoutRole,
            StateRole, Types,
        },
    },
    names,
    run::{Blueprint, Views},
    source::{Cutting, Partitioned, Reading, Source},
    state::{
        aggregate::Lend,
        kind::StateKind,
        logic::{Logic, Machine},
    },
    window::Windows,
};

/// Gathers the nodes of a topology with the semantics `M` and the arguments `A`.
pub struct Wiring<M, A> {
    plan: Plan,
    args: Option<Arc<A>>,
    misfit: OnceCell<Error>,
    mode: PhantomData<M>,
}

/// Builds the outputs of one task.
pub trait Outputs<A, O>:
    Fn(&mut Building<'_>, &Arc<A>) -> Result<O> + Send + Sync + 'static
{
}

impl<A, O, F> Outputs<A, O> for F where
    F: Fn(&mut Building<'_>, &Arc<A>) -> Result<O> + Send + Sync + 'static
{
}

fn no_args() -> Error {
    Error::permanent("the topology's arguments are missing")
}

impl<M: Mode, A: Send + Sync + 'static> Wiring<M, A> {
    /// Without `args`, the plan can be described but not run.
    pub fn new(name: &'static str, edges: &'static [EdgeSpec], args: Option<A>) -> Self {
        let (semantics, settings, nodes) = (M::SEMANTICS, Settings::default(), Vec::new());
        let plan = Plan {
            name,
            semantics,
            settings,
            nodes,
            edges,
            lacks_args: args.is_none(),
            misfit: None,
            codecs: None,
        };
        Self { plan, args: args.map(Arc::new), misfit: OnceCell::new(), mode: PhantomData }
    }

    /// The value of an option that is an expression.
    pub fn option<T>(&self, expression: fn(&A) -> Result<T>) -> Option<T> {
        expression(self.args.as_deref()?).map_err(|error| self.misfit.set(error)).ok()
    }

    /// Gives a closure its signature.
    pub fn outputs<O, F: Fn(&mut Building<'_>, &Arc<A>) -> Result<O>>(&self, outputs: F) -> F {
        outputs
    }

    pub fn finish<S>(mut self, settings: Settings, states: fn(&Views) -> S) -> Blueprint<S> {
        self.plan.settings = settings;
        self.plan.misfit = self.misfit.into_inner();
        Blueprint { plan: self.plan, states }
    }

    fn make<T: 'static, U>(
        &self,
        Declared(make): Declared<A, T>,
        wrap: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> Make<U> {
        let args = self.args.clone();
        Arc::new(move |task| make(args.clone().ok_or_else(no_args)?, task).map(&wrap))
    }

    fn build<O>(
        &self,
        outputs: impl Outputs<A, O>,
        task: impl Fn(O, &mut Building<'_>) -> Result<Box<dyn Operator>> + Send + Sync + 'static,
    ) -> Build {
        let args = self.args.clone();
        Box::new(move |building| {
            task(outputs(building, args.as_ref().ok_or_else(no_args)?)?, building)
        })
    }

    fn add<T>(&mut self, spec: NodeSpec, role: Role, ends: [Option<String>; 2], build: Build) {
        let [input, output] = ends.map(|name| name.filter(|name| name != "()"));
        let types = Types { node: names::of::<T>(), input, output };
        self.plan.nodes.push(Node { spec, role, types, build });
    }

    pub fn spout<S, O, D>(
        &mut self,
        spec: NodeSpec,
        node: Declared<A, S>,
        outputs: impl Outputs<A, (O, D)>,
    ) where
        S: PartitionedSpout<Out: 'static>,
        O: Outlet<S::Out>,
        D: Outlet<DeadLetter<S::Out>>,
    {
        let source = match S::__PLAIN {
            Some(erase) => {
                let make = self.make(node, Box::new);
                Source::Plain(Arc::new(move |task, seed, waker| {
                    Ok(erase(make(task)?, seed, waker))
                }))
            }
            None => Source::Partitioned(
                self.make(node, |s| Box::new(Partitioned(s)) as Box<dyn Reading<_>>),
            ),
        };
        let cutter = self.make(node, |spout| Box::new(Partitioned(spout)) as Box<dyn Cutting>);
        let role = SpoutRole {
            kind: S::Kind::NAME,
            repeats_batches: S::Kind::REPEATS_BATCHES,
            pinned: S::PINNED,
            blocking: S::BLOCKING,
            cutter: S::__PLAIN.is_none().then_some(cutter),
            source: Box::new(source),
        };
        let build = self.build(outputs, |outlets, building| {
            let job = building.cx.job.clone();
            let role = job.plan.nodes[building.cx.node].spout();
            Ok(match role.and_then(|role| role.source.downcast_ref::<Source<S::Out>>()) {
                Some(Source::Plain(make)) => {
                    Box::new(PlainTask::<M, _, O, D>::new(make, outlets, building)?)
                }
                Some(Source::Partitioned(make)) => {
                    Box::new(ReaderTask::<M, _, O, D>::new(make.clone(), outlets, building.cx)?)
                }
                None => return Err(Error::permanent("its source has another type of tuple")),
            })
        });
        self.add::<S>(spec, Role::Spout(role), [None, Some(names::of::<S::Out>())], build);
    }

    pub fn bolt<B, O>(&mut self, spec: NodeSpec, node: Declared<A, B>, outputs: impl Outputs<A, O>)
    where
        B: Bolt<In: 'static>,
        O: Outlet<B::Out>,
    {
        let make = self.make(node, |bolt| bolt);
        let build = self.build(outputs, move |outlet, building| {
            Ok(Box::new(BoltTask::<M, B, O>::new(make.clone(), outlet, building.cx)?))
        });
        let ends = [names::of::<B::In>(), names::of::<B::Out>()].map(Some);
        self.add::<B>(spec, Role::Bolt, ends, build);
    }

    #[cfg(feature = "async")]
    pub fn async_bolt<B, O>(
        &mut self,
        spec: NodeSpec,
        node: Declared<A, B>,
        outputs: impl Outputs<A, O>,
    ) where
        B: crate::AsyncBolt<In: Send + 'static, Out: Send + 'static>,
        O: Outlet<B::Out>,
    {
        use crate::engine::operator::asynchronous::AsyncTask;
        let make = self.make(node, |bolt| bolt);
        let build = self.build(outputs, move |outlet, building| {
            Ok(Box::new(AsyncTask::<M, B, O>::new(make.clone(), outlet, building)?))
        });
        let ends = [names::of::<B::In>(), names::of::<B::Out>()].map(Some);
        self.add::<B>(spec, Role::Bolt, ends, build);
    }

    pub fn sink<S: Sink<In: 'static>>(&mut self, spec: NodeSpec, node: Declared<A, S>) {
        let make = self.make(node, |sink| sink);
        let build: Build =
            Box::new(move |building| Ok(Box::new(SinkTask::<M, S>::new(make.clone(), building)?)));
        let role = SinkRole { single: S::SINGLE, input: std::any::TypeId::of::<S::In>() };
        self.add::<S>(spec, Role::Sink(role), [Some(names::of::<S::In>()), None], build);
    }

    pub fn state<D, How, O>(
        &mut self,
        spec: NodeSpec,
        node: Declared<A, D>,
        outputs: impl Outputs<A, O>,
    ) where
        D: StateKind<Logic: Logic<How>>,
        O: Outlet<<D::Logic as Logic<How>>::Out>,
    {
        let make = self.make(node, |state| state.into_logic().into_machine::<KeyShape<D>>());
        let input = names::of::<<D::Logic as Logic<How>>::In>();
        let output = names::of::<<D::Logic as Logic<How>>::Out>();
        self.add_state::<D, _, O>(spec, make, [input, output], outputs);
    }

    pub fn windowed_state<D, T, O>(
        &mut self,
        spec: NodeSpec,
        (node, _): (Declared<A, D>, Of<T>),
        outputs: impl Outputs<A, O>,
    ) where
        D: StateKind<Logic: Aggregate>,
        T: Lend<<D::Logic as Aggregate>::In> + 'static,
        O: Outlet<<Windows<D::Key, D::Logic, T> as Machine<KeyShape<D>>>::Out>,
    {
        let (aggregate, window) = (self.make(node, D::into_logic), spec.window);
        let make: Make<Windows<D::Key, D::Logic, T>> =
            Arc::new(move |task| Ok(Windows::new(aggregate(task)?, window.ok_or_else(no_args)?)));
        let output = names::of::<crate::Window<D::Key, <D::Logic as Aggregate>::Value>>();
        self.add_state::<D, _, O>(spec, make, [names::of::<T>(), output], outputs);
    }

    fn add_state<D: StateKind, X: Machine<KeyShape<D>>, O: Outlet<X::Out>>(
        &mut self,
        spec: NodeSpec,
        make: Make<X>,
        ends: [String; 2],
        outputs: impl Outputs<A, O>,
    ) {
        let (key, machine) = (KeyShape::<D>::name(), Box::new(make.clone()));
        let role = StateRole { kind: D::KIND, key, has_timers: X::TIMERS, machine };
        let build = self.build(outputs, move |outlet, building| {
            let job = &building.cx.job;
            if !X::TIMERS
                && job.keeping == Keeping::InTasks
                && job.layout.processes == 1
                && let Some(aggregate) = make(building.cx.task())?.into_aggregate()
            {
                return Ok(Box::new(TotalsTask::<M, KeyShape<D>, _>::new(aggregate, building.cx)));
            }
            Ok(Box::new(StateTask::<M, KeyShape<D>, X, O>::new(
                make.clone(),
                D::KIND,
                outlet,
                building,
            )?))
        });
        let ends = ends.map(|name| Some(name).filter(|name| name != "dyn Anything"));
        self.add::<D>(spec, Role::State(role), ends, build);
    }
}
