//! From a topology's declarations to its plan. A node's types are erased here, behind its `build`.

use std::{
    any::{Any, TypeId},
    cell::OnceCell,
    marker::PhantomData,
    sync::Arc,
    time::Duration,
};

use stormglass_core::internal::{
    WindowSpec,
    api::{KeyShape, Lend, StateKind, from_text, to_text},
    logic::Machine,
    operators::{
        bolt, sink, spout,
        state::{self, Codecs},
    },
    protocol::{
        Codec, EdgeSpec, Make, Mode, Node, NodeSpec, Plan, Role, Settings, Shows, SinkRole,
        SpoutRole, StateRole, Types, ValueType,
    },
    task::{Build, Building, Operator, Outlet, Recipe, Source, Spell, Topology},
};

use super::{
    kinds::{AnyLogic, AnySpout},
    witness::{Declared, Of},
};
use crate::{
    Bolt, DeadLetter, Error, Fold, Period, Result, Shape, Sink, SpoutKind, Task,
    library::window::Windows,
    run::{Blueprint, Views},
    type_name,
};

/// Gathers the nodes of a topology with the semantics `M` and the arguments `A`.
pub struct Wiring<M, A> {
    draft: Draft,
    args: Option<Arc<A>>,
    mode: PhantomData<M>,
}

/// The part that is compiled once for all topologies.
struct Draft {
    plan: Plan,
    recipes: Vec<Recipe>,
    misfit: OnceCell<Error>,
}

/// What only some kinds of node have: a spout's source, and what senders need of a state or a sink.
type Extras = (Option<Source>, Option<Box<dyn Any + Send + Sync>>);

impl Draft {
    /// `names` are those of the node's type, its input and its output.
    fn add(
        &mut self,
        spec: NodeSpec,
        role: Role,
        names: [fn() -> String; 3],
        build: Build,
        (source, for_senders): Extras,
    ) {
        let end =
            |name: fn() -> String| Some(name()).filter(|it| it != "()" && it != "dyn Anything");
        // The type of a bolt that is written in place has a hidden name.
        let node = Some(names[0]()).filter(|_| !spec.is_inline);
        let node = node.unwrap_or_else(|| format!("fn({}) -> {}", names[1](), names[2]()));
        let types = Types { node, input: end(names[1]), output: end(names[2]) };
        self.plan.nodes.push(Node { spec, role, types });
        self.recipes.push(Recipe { build, source, for_senders });
    }

    /// Of the next node, a state: whether it depends on the order of its tuples, and whether they wait for it.
    fn order(&self, spec: &NodeSpec, logic_needs_it: bool) -> (bool, bool) {
        let needs_order = logic_needs_it
            || spec.expire.is_some()
            || matches!(spec.window, Some(WindowSpec::Count { .. }));
        (
            needs_order,
            needs_order && !spec.unordered && self.plan.has_event_time(self.plan.nodes.len()),
        )
    }

    fn finish(self, settings: Settings, codecs: Option<&[((usize, bool), Codec)]>) -> Topology {
        let codecs = codecs.map(|codecs| codecs.iter().copied().collect());
        let plan = Plan { settings, codecs, misfit: self.misfit.into_inner(), ..self.plan };
        Topology { plan: Arc::new(plan), recipes: self.recipes.into() }
    }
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
    pub fn new(
        [name, stored_name]: [&'static str; 2],
        edges: &'static [EdgeSpec],
        args: Option<A>,
    ) -> Self {
        let (semantics, settings, nodes) = (M::SEMANTICS, Settings::default(), Vec::new());
        let plan = Plan {
            name,
            stored_name,
            semantics,
            settings,
            nodes,
            edges,
            lacks_args: args.is_none(),
            misfit: None,
            codecs: None,
        };
        let draft = Draft { plan, recipes: Vec::new(), misfit: OnceCell::new() };
        Self { draft, args: args.map(Arc::new), mode: PhantomData }
    }

    /// The value of an option that is an expression.
    pub fn option<T>(&self, expression: fn(&A) -> Result<T>) -> Option<T> {
        expression(self.args.as_deref()?).map_err(|error| self.draft.misfit.set(error)).ok()
    }

    /// The windows of a period, a step and a zone that are known only now.
    pub fn calendar(
        &self,
        period: Option<Period>,
        every: Option<Option<Duration>>,
        zone: Option<String>,
    ) -> Option<WindowSpec> {
        period?.windows(every.flatten(), &zone?).map_err(|error| self.draft.misfit.set(error)).ok()
    }

    /// Gives a closure its signature.
    pub fn outputs<O, F: Fn(&mut Building<'_>, &Arc<A>) -> Result<O>>(&self, outputs: F) -> F {
        outputs
    }

    /// A `#[distributed]` topology has `codecs`, for the nodes whose input may cross.
    pub fn finish<S>(
        self,
        settings: Settings,
        codecs: Option<&[((usize, bool), Codec)]>,
        states: fn(&Views) -> S,
    ) -> Blueprint<S> {
        Blueprint { topology: self.draft.finish(settings, codecs), states }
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

    pub fn spout<S, How, O, D>(
        &mut self,
        spec: NodeSpec,
        node: Declared<A, S>,
        outputs: impl Outputs<A, (O, D)>,
    ) where
        S: AnySpout<How, Out: 'static>,
        O: Outlet<S::Out>,
        D: Outlet<DeadLetter<S::Out>>,
    {
        let source = S::source(self.make(node, |spout| spout));
        let role = Role::Spout(SpoutRole {
            kind: S::Kind::NAME,
            repeats_batches: S::Kind::REPEATS_BATCHES,
            pinned: S::PINNED,
            blocking: S::BLOCKING,
            unit: S::UNIT,
            partitioned: matches!(source, Source::Partitioned(_)),
            output: TypeId::of::<S::Out>(),
        });
        let build = self.build(outputs, |outlets, it| spout::build::<M, S::Out>(outlets, it));
        let names = [type_name::<S>, type_name::<()>, type_name::<S::Out>];
        self.draft.add(spec, role, names, build, (Some(source), None));
    }

    pub fn bolt<B, O, const FUSIBLE: bool>(
        &mut self,
        spec: NodeSpec,
        node: Declared<A, B>,
        outputs: impl Outputs<A, O>,
    ) where
        B: Bolt<In: 'static>,
        O: Outlet<B::Out>,
    {
        let make = self.make(node, |bolt| bolt);
        let build = self.build(outputs, move |outlet, building| {
            bolt::build::<M, B, FUSIBLE>(make.clone(), outlet, building.cx)
        });
        let spec = NodeSpec { is_fusible: FUSIBLE, ..spec };
        let names = [type_name::<B>, type_name::<B::In>, type_name::<B::Out>];
        self.draft.add(spec, Role::Bolt, names, build, (None, None));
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
        use stormglass_core::internal::operators::asynchronous::AsyncTask;
        let make = self.make(node, |bolt| bolt);
        let build = self.build(outputs, move |outlet, building| {
            Ok(Box::new(AsyncTask::<M, B, O>::new(make.clone(), outlet, building)?))
        });
        let names = [type_name::<B>, type_name::<B::In>, type_name::<B::Out>];
        self.draft.add(spec, Role::Bolt, names, build, (None, None));
    }

    pub fn sink<S: Sink<In: 'static>>(&mut self, spec: NodeSpec, node: Declared<A, S>) {
        let build = sink::recipe::<M, S>(self.make(node, |sink| sink));
        let role = Role::Sink(SinkRole {
            single: S::SINGLE,
            takes_text: S::AS_TEXT.is_some(),
            input: TypeId::of::<S::In>(),
        });
        let names = [type_name::<S>, type_name::<S::In>, type_name::<()>];
        let spell = S::AS_TEXT.map(|text| Box::<Spell<S::In>>::new(text.spell) as _);
        self.draft.add(spec, role, names, build, (None, spell));
    }

    pub fn state<D, How, With, O>(
        &mut self,
        spec: NodeSpec,
        (node, _): (Declared<A, D>, Of<With>),
        codecs: CodecsOf<D::Logic, How, With>,
        outputs: impl Outputs<A, O>,
    ) where
        D: StateKind<Logic: AnyLogic<How, With>>,
        O: Outlet<<D::Logic as AnyLogic<How, With>>::Out>,
    {
        let make = self.make(node, |state| state.into_logic().into_machine::<KeyShape<D>>());
        let input = type_name::<<D::Logic as AnyLogic<How, With>>::In>;
        let output = type_name::<<D::Logic as AnyLogic<How, With>>::Out>;
        self.add_state::<D, _, O>(
            spec,
            (make, None),
            [input, output],
            (outputs, codecs),
            <D::Logic as AnyLogic<How, With>>::task::<M, KeyShape<D>>,
        );
    }

    pub fn windowed_state<D, T, O>(
        &mut self,
        spec: NodeSpec,
        (node, _): (Declared<A, D>, Of<T>),
        outputs: impl Outputs<A, O>,
    ) where
        D: StateKind<Logic: Fold>,
        T: Lend<<D::Logic as Fold>::In> + 'static,
        O: Outlet<<Windows<D::Key, D::Logic, T> as Machine<KeyShape<D>>>::Out>,
    {
        let (aggregate, window) = (self.make(node, D::into_logic), spec.window.clone());
        let (_, is_ordered) = self.draft.order(&spec, <D::Logic as Fold>::NEEDS_ORDER);
        let tells = spec.tells;
        let make: Make<Windows<D::Key, D::Logic, T>> = Arc::new(move |task| {
            Windows::new(aggregate(task)?, window.as_ref().ok_or_else(no_args)?, is_ordered, tells)
        });
        let shown = make.clone();
        let shows: Shows = Arc::new(move |json| shown(Task::ONLY)?.show(json));
        let output = type_name::<crate::Window<D::Key, <D::Logic as Fold>::Value>>;
        self.add_state::<D, _, O>(
            spec,
            (make, Some(shows)),
            [type_name::<T>, output],
            (outputs, Windows::<D::Key, D::Logic, T>::codecs()),
            state::build::<M, KeyShape<D>, _>,
        );
    }

    fn add_state<D: StateKind, X: Machine<KeyShape<D>>, O: Outlet<X::Out>>(
        &mut self,
        spec: NodeSpec,
        (make, shows): (Make<X>, Option<Shows>),
        [input, output]: [fn() -> String; 2],
        (outputs, codecs): (impl Outputs<A, O>, Codecs<X::Item, X::Out>),
        task: StateBuilder<X, O, X::Item, X::Out>,
    ) {
        let (key, machine) = (KeyShape::<D>::name(), Box::new(make.clone()));
        let (logic, value) = (X::name(), ValueType::of::<X::Value>());
        let (needs_order, is_ordered) = self.draft.order(&spec, X::NEEDS_ORDER);
        let role = Role::State(StateRole {
            kind: D::KIND,
            key,
            spell_key: |text| to_text::<KeyShape<D>>(&from_text::<KeyShape<D>>(text)?),
            combines: X::COMBINES,
            has_timers: X::TIMERS,
            needs_order,
            is_ordered,
            tells: (X::TELLS && spec.tells).then(|| spec.early.unwrap_or_default()),
            shows,
            logic,
            value,
        });
        let build = self.build(outputs, move |outlet, building| {
            task(make.clone(), (outlet, codecs.clone()), building)
        });
        self.draft.add(spec, role, [type_name::<D>, input, output], build, (None, Some(machine)));
    }
}

type CodecsOf<L, How, With> =
    Codecs<<L as AnyLogic<How, With>>::Item, <L as AnyLogic<How, With>>::Out>;
type StateBuilder<X, O, Item, Out> =
    fn(Make<X>, (O, Codecs<Item, Out>), &mut Building<'_>) -> Result<Box<dyn Operator>>;
