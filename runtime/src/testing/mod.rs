//! The test kit: a topology in the simulator, with lists for spouts and collectors for sinks.

mod collector;
mod compare;
mod list;
mod parting;

use std::{any::TypeId, collections::BTreeSet, fmt, ops::Range, sync::Arc, time::Duration};

use stormglass_core::internal::{
    protocol::{Node, Plan, Role, SpoutRole},
    sim::{START, Scenario, Sim, VirtualClock},
    task::{Recipe, Source, Topology},
};

pub use self::collector::Collected;
use self::{collector::Output, compare::Results, list::List, parting::SUSPECTS};
use crate::{
    Done, Error, Result, Semantics, SpoutKind, Time, TransactionalSpout,
    metrics::Counters,
    run::{Blueprint, Ended, Views},
    store::Memory,
    type_name,
};

/// How long a run may take, in virtual time, after its last input.
const LONGEST_RUN: Duration = Duration::from_secs(3600);
/// What [`Test::check`] injects into each run, unless the test says otherwise.
const CHECK_FAULTS: u32 = 3;
const CHECK_CRASHES: u32 = 3;

/// A topology under test. It runs on one thread in virtual time, which starts at
/// 2030-01-01T00:00:00Z, and the same seed gives the same run.
///
/// Spouts and sinks that are not replaced stay as they are, and are built anew after a crash.
pub struct Test<S> {
    pub(crate) topology: Topology,
    states: fn(&Views) -> S,
    clock: VirtualClock,
    outputs: Vec<(usize, Box<dyn Output>)>,
    last_input: Time,
    pub(crate) scenario: Scenario,
}

#[doc(hidden)]
impl<S> Blueprint<S> {
    pub fn test(self) -> Test<S> {
        let (clock, outputs, scenario) = (VirtualClock::default(), Vec::new(), Scenario::default());
        Test {
            topology: self.topology,
            states: self.states,
            clock,
            outputs,
            last_input: START,
            scenario,
        }
    }
}

impl<S> Test<S> {
    /// Replaces a spout by these tuples, all there from the start.
    ///
    /// # Panics
    ///
    /// If there is no such spout, if it emits another type, or if a run of this test is still alive.
    #[track_caller]
    pub fn feed<T: Clone + Send + Sync + 'static>(
        &mut self,
        spout: &str,
        tuples: impl IntoIterator<Item = T>,
    ) -> &mut Self {
        self.feed_over_time(
            spout,
            tuples.into_iter().map(|tuple| (Duration::ZERO, tuple)),
            Duration::ZERO,
        )
    }

    /// Replaces a spout by tuples that each arrive this long after the start, to within 100 ms.
    /// The input ends with the last of them, or after `lasts` if that is later.
    ///
    /// # Panics
    ///
    /// As [`feed`](Self::feed).
    #[track_caller]
    pub fn feed_over_time<T: Clone + Send + Sync + 'static>(
        &mut self,
        spout: &str,
        tuples: impl IntoIterator<Item = (Duration, T)>,
        lasts: Duration,
    ) -> &mut Self {
        let mut tuples: Vec<_> =
            tuples.into_iter().map(|(after, tuple)| (START + after, tuple)).collect();
        tuples.sort_by_key(|(arrival, _)| *arrival);
        let ends = tuples.last().map_or(START, |(arrival, _)| *arrival).max(START + lasts);
        self.last_input = self.last_input.max(ends);
        let list = List { tuples: tuples.into(), ends, clock: self.clock.clone() };
        let index = self.node(spout, "spout");
        let (node, recipe) = self.node_mut(index);
        let (emits, given) = (node.types.output.as_deref().unwrap_or("()"), type_name::<T>());
        let fits = node.spout().is_some_and(|role| role.output == TypeId::of::<T>());
        assert!(fits, "the spout `{spout}` emits `{emits}`, but the test feeds it `{given}`");
        node.role = Role::Spout(SpoutRole {
            kind: TransactionalSpout::NAME,
            repeats_batches: true,
            pinned: false,
            blocking: false,
            partitioned: true,
            unit: "records",
            output: TypeId::of::<T>(),
        });
        recipe.source = Some(Source::partitioned(Arc::new(move |_| Ok(list.clone()))));
        self
    }

    /// Replaces a sink by a collector of what it would publish.
    ///
    /// # Panics
    ///
    /// If there is no such sink, if it takes another type, or if a run of this test is still alive.
    #[track_caller]
    pub fn collect<T: fmt::Debug + Send + 'static>(&mut self, sink: &str) -> Collected<T> {
        let (index, collected) = (self.node(sink, "sink"), Collected::new());
        let semantics = self.topology.plan.semantics;
        let (node, recipe) = self.node_mut(index);
        let (takes, given) = (node.types.input.as_deref().unwrap_or("()"), type_name::<T>());
        let fits = matches!(&node.role, Role::Sink(role) if role.input == TypeId::of::<T>());
        assert!(fits, "the sink `{sink}` takes `{takes}`, but the test collects `{given}`");
        (recipe.build, recipe.for_senders) = (collector::build(collected.clone(), semantics), None);
        self.outputs.push((index, Box::new(collected.clone())));
        collected
    }

    #[track_caller]
    fn node(&self, name: &str, keyword: &str) -> usize {
        let fitting = self
            .topology
            .plan
            .nodes
            .iter()
            .enumerate()
            .filter(|(_, node)| node.role.keyword() == keyword);
        let (indexes, names): (Vec<_>, Vec<_>) =
            fitting.map(|(index, node)| (index, node.spec.name)).unzip();
        match names.iter().position(|other| *other == name) {
            Some(at) => indexes[at],
            None => {
                panic!("`{}` has no {keyword} `{name}`; it has {names:?}", self.topology.plan.name)
            }
        }
    }

    #[track_caller]
    fn node_mut(&mut self, index: usize) -> (&mut Node, &mut Recipe) {
        let Topology { plan, recipes } = &mut self.topology;
        let (plan, recipes) = Arc::get_mut(plan)
            .zip(Arc::get_mut(recipes))
            .expect("drop the results of earlier runs before you replace a node");
        (&mut plan.nodes[index], &mut recipes[index])
    }

    /// Lets this seed draw the worker count, queue sizes, delays, batch interval and kind of store.
    /// Without a seed, a run has one worker, no delays, and the defaults.
    pub fn seed(&mut self, seed: u64) -> &mut Self {
        (self.scenario.seed, self.scenario.varies) = (seed, true);
        self
    }

    /// Fixes the number of workers.
    pub fn workers(&mut self, workers: usize) -> &mut Self {
        self.scenario.workers = Some(workers);
        self
    }

    /// Injects up to this many errors, panics, lost tuples and store outages. They spend no retries.
    pub fn faults(&mut self, faults: u32) -> &mut Self {
        self.scenario.faults = Some(faults);
        self
    }

    /// Kills and restarts the process up to this many times, between any two messages or writes.
    pub fn crashes(&mut self, crashes: u32) -> &mut Self {
        self.scenario.crashes = Some(crashes);
        self
    }

    /// Runs on this store, and so goes on from whatever an earlier run left in a clone of it.
    pub fn store(&mut self, store: Memory) -> &mut Self {
        self.scenario.store = Some(store);
        self
    }

    /// As [`Options::finish`](crate::Options::finish), for a test with a [`store`](Self::store).
    pub fn finish(&mut self, finish: bool) -> &mut Self {
        self.scenario.finishes = finish;
        self
    }

    /// Starts a run that moves only when it is told to.
    ///
    /// # Errors
    ///
    /// If an option is out of range, or the store does not suit the topology.
    pub fn start(&self) -> Result<TestRun<S>> {
        self.launch(Scenario { queried: true, ..self.scenario.clone() })
    }

    /// Runs to the end of the input.
    ///
    /// # Errors
    ///
    /// With whatever stopped the run, or if it has not ended an hour after its last input.
    pub fn run(&self) -> Result<Done<S>> {
        self.launch(self.scenario.clone())?.finish()
    }

    fn launch(&self, scenario: Scenario) -> Result<TestRun<S>> {
        self.clock.set(START);
        self.outputs.iter().for_each(|(_, output)| output.reset());
        let sim = Sim::new(self.topology.clone(), scenario, self.clock.clone())?;
        let (plan, clock) = (self.topology.plan.clone(), self.clock.clone());
        Ok(TestRun { sim, plan, states: self.states, clock, last_input: self.last_input })
    }

    /// Runs once without faults, and then with faults and crashes for each seed, and compares the
    /// states and what the collectors got.
    ///
    /// Exactly once, they must be equal, and so must the order in which a sink with one task gets
    /// the output of windows and of ordered logic. At least once no key or tuple may be missing, and at most
    /// once none may be extra; there, a state may emit other tuples than without faults, but at
    /// least once all that it does emit must reach its end.
    ///
    /// # Errors
    ///
    /// With the first seed that differs, how, and at which node the runs part. `check(seed..seed + 1)` runs that one again.
    pub fn check(&self, seeds: Range<u64>) -> Result<()> {
        let plan = &self.topology.plan;
        let results = |run: &TestRun<S>| Results::of(&run.sim.process, &self.outputs);
        let audited = |_: &Done<S>, run: &TestRun<S>| {
            let (found, emitted) = (results(run)?, run.sim.take_witnessed());
            // What a dead letter has taken the place of is owed no more.
            let gives_up = plan.edges.iter().any(|edge| edge.dead_letters);
            for state in BTreeSet::from_iter(emitted.iter().map(|it| it.0).filter(|_| !gives_up)) {
                let owed = emitted.iter().filter(|it| it.0 == state).cloned().collect();
                let mut run =
                    self.launch(Scenario { queried: true, owed, ..Scenario::default() })?;
                run.sim.interrupt();
                run.end()?;
                if let Some(loss) = found.unpaid(&results(&run)?, state, plan) {
                    return Err(Error::permanent(loss));
                }
            }
            Ok(found)
        };
        self.compare(seeds, audited, |found, clean| found.breach(clean, plan))
    }

    /// As [`check`](Self::check), but what `observe` makes of each run must be equal. Use it where
    /// results may differ in ways that do not matter, such as windows on the clock.
    ///
    /// # Errors
    ///
    /// With the first seed that differs, or with an error from `observe`.
    pub fn check_by<R: PartialEq + fmt::Debug>(
        &self,
        seeds: Range<u64>,
        mut observe: impl FnMut(&Done<S>) -> Result<R>,
    ) -> Result<()> {
        let breach = |found: &R, clean: &R| {
            (found != clean).then(|| {
                format!("the result is {found:?}, but {clean:?} without faults; {SUSPECTS}")
            })
        };
        self.compare(seeds, |done, _| observe(done), breach)
    }

    fn compare<R>(
        &self,
        seeds: Range<u64>,
        mut observe: impl FnMut(&Done<S>, &TestRun<S>) -> Result<R>,
        breach: impl Fn(&R, &R) -> Option<String>,
    ) -> Result<()> {
        let mut run = |scenario| {
            let traces = self.topology.plan.semantics == Semantics::ExactlyOnce;
            let mut run = self.launch(Scenario { traces, ..scenario })?;
            let done = run.end()?;
            Ok::<_, Error>((observe(&done, &run)?, run.sim.steps()))
        };
        let (clean, steps) = run(Scenario { queried: true, ..Scenario::default() })
            .map_err(|error| error.context("without faults"))?;
        for seed in seeds {
            let mut scenario = Scenario {
                seed,
                steps,
                varies: true,
                queried: true,
                store: None,
                ..self.scenario.clone()
            };
            scenario.faults.get_or_insert(CHECK_FAULTS);
            scenario.crashes.get_or_insert(CHECK_CRASHES);
            let (found, _) =
                run(scenario).map_err(|error| error.context(format_args!("seed {seed}")))?;
            if let Some(breach) = breach(&found, &clean) {
                return Err(Error::permanent(format_args!("seed {seed}: {breach}")));
            }
        }
        Ok(())
    }
}

/// A run of a [`Test`] that moves only when it is told to.
pub struct TestRun<S> {
    sim: Sim,
    plan: Arc<Plan>,
    states: fn(&Views) -> S,
    clock: VirtualClock,
    last_input: Time,
}

impl<S> TestRun<S> {
    /// The virtual clock.
    pub fn now(&self) -> Time {
        self.clock.now()
    }

    /// Lets this much virtual time pass, or less if the run ends.
    ///
    /// # Errors
    ///
    /// With whatever stopped the run.
    pub fn advance(&mut self, duration: Duration) -> Result<()> {
        self.sim.run_until(self.now() + duration).transpose().map(drop)
    }

    /// The states, as far as they have committed.
    pub fn states(&self) -> S {
        (self.states)(&self.views())
    }

    fn views(&self) -> Views {
        Views { plan: self.plan.clone(), ledger: self.sim.process.ledger.clone() }
    }

    /// What this node has done since the last crash, or `None` if there is no such node.
    pub fn counters(&self, node: &str) -> Option<Counters> {
        self.sim.process.status.counters(node)
    }

    /// Runs to the end of the input.
    ///
    /// # Errors
    ///
    /// With whatever stopped the run, or if it has not ended an hour after its last input.
    pub fn finish(mut self) -> Result<Done<S>> {
        self.end()
    }

    /// Interrupts the run, as Ctrl-C would, and lets it drain.
    ///
    /// # Errors
    ///
    /// As [`finish`](Self::finish).
    pub fn stop(mut self) -> Result<Done<S>> {
        self.sim.interrupt();
        self.end()
    }

    fn end(&mut self) -> Result<Done<S>> {
        let hangs = || {
            Error::permanent("the run has not ended an hour after its last input, in virtual time")
        };
        let outcome = self.sim.run_until(self.now().max(self.last_input) + LONGEST_RUN);
        let interrupted = outcome.ok_or_else(hangs)??;
        let status = self.sim.process.status.clone();
        Ok(Done::new(Ended { views: self.views(), status, interrupted }, self.states))
    }
}

impl<S> fmt::Debug for Test<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Test").field(&self.topology.plan.name).finish()
    }
}

impl<S> fmt::Debug for TestRun<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestRun").field("now", &self.now()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod attempts;
#[cfg(test)]
mod tests;
