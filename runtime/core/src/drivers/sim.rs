//! All units on one thread, in virtual time. A seed decides every order, delay, fault and crash.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use fastrand::Rng;

use crate::api::{Error, Result, Time};
use crate::engine::coordinator::{Coordinator, Scribe};
use crate::engine::ledger::{OUTPUT_RISK, SharedLedger, Terms};
use crate::engine::protocol::{
    Chaos, Choices, Emissions, Job, Message, Sizes, Step, Unit, UnitId, wire,
};
use crate::engine::status::Status;
use crate::engine::task::Topology;
use crate::engine::worker::{Nudge, Worker};
use crate::state::memory::Memory;

/// Where virtual time starts: 2030-01-01T00:00:00Z.
pub const START: Time = Time::from_secs(1_893_456_000);

/// Virtual time, for the spouts of a test to read.
#[derive(Clone, Default)]
pub struct VirtualClock(Arc<AtomicI64>);

impl VirtualClock {
    pub fn now(&self) -> Time {
        Time::from_micros(self.0.load(Relaxed))
    }

    pub fn set(&self, time: Time) {
        self.0.store(time.as_micros(), Relaxed);
    }
}

/// What a simulation may do to a run.
#[derive(Clone, Default)]
pub struct Scenario {
    pub seed: u64,
    /// Without a number, each start draws one.
    pub workers: Option<usize>,
    pub faults: Option<u32>,
    pub crashes: Option<u32>,
    /// Whether states are read before the end.
    pub queried: bool,
    /// Whether to draw queue sizes, delays, the batch interval and the store, or take the defaults.
    pub varies: bool,
    /// About how many steps the run takes, so that crashes fall within it.
    pub steps: u64,
    /// Without one, the seed decides.
    pub store: Option<Memory>,
    /// Whether the end of the input closes all windows even on that store.
    pub finishes: bool,
    pub atomic: Option<bool>,
    pub hides_failures: bool,
    pub traces: bool,
    pub owed: Emissions,
    pub build: String,
}

pub struct Sim {
    world: World,
    pub process: Process,
    /// The messages between processes, and their bytes.
    pub traffic: (usize, usize),
    pub commits: usize,
    interrupted: bool,
}

/// What outlasts a crash.
struct World {
    topology: Topology,
    scenario: Scenario,
    rng: Rng,
    clock: VirtualClock,
    store: Memory,
    has_store: bool,
    durable: bool,
    chaos: Arc<Chaos>,
    crashes: Arc<Crashes>,
    steps: u64,
}

#[derive(Default)]
struct Crashes {
    left: AtomicU32,
    /// Set by the store, when it has picked this moment.
    struck: AtomicBool,
    stepping: AtomicBool,
}

/// One life of the program. The processes of a cluster crash together, as they stop together.
pub struct Process {
    units: Vec<Slot>,
    /// By time of arrival, and then of sending.
    in_flight: BTreeMap<(Time, u64), (UnitId, Message)>,
    /// By sender and receiver: the latest arrival, which later messages may not overtake.
    arrivals: BTreeMap<(UnitId, UnitId), Time>,
    sent: u64,
    crashes_at: u64,
    /// The longest usual delay, in microseconds.
    latency: u64,
    pub ledger: SharedLedger,
    pub status: Arc<Status>,
}

struct Slot {
    unit: Box<dyn Unit>,
    due: Time,
    nudged: Arc<AtomicBool>,
    done: bool,
}

impl World {
    fn choices(&mut self) -> Choices {
        let (rng, varies) = (&mut self.rng, self.scenario.varies);
        let mut pick = |sizes: [usize; 4]| sizes[rng.usize(..4)];
        let usual = Sizes::default();
        let drawn = Sizes {
            batch: pick([1, 2, 7, usual.batch]),
            credits: pick([1, 1, 2, 4]) as i64,
            text_credits: 1,
            cache: pick([1, 4, 16, usual.cache]),
            inline: pick([1, 1, 3, usual.inline]),
            combiner: pick([1, 3, 8, usual.combiner]),
            ranges: pick([1, 2, 5, usual.ranges]),
            pairs: pick([1, 1, 4, usual.pairs]),
        };
        let batch = Duration::from_millis(pick([20, 100, 300, 1000]) as u64);
        let workers = self.scenario.workers.unwrap_or(if varies { pick([1, 2, 3, 4]) } else { 1 });
        let spreads = self.topology.plan.codecs.is_some() && (!varies || pick([0, 1, 1, 1]) == 1);
        let processes = if spreads { workers.max(1) } else { 1 };
        Choices {
            workers: workers / processes,
            processes,
            batch: Some(batch).filter(|_| varies && self.topology.plan.settings.batch.is_none()),
            has_store: self.has_store,
            durable: self.durable,
            finishes: self.scenario.finishes || self.scenario.store.is_none(),
            sizes: if varies { drawn } else { usual },
            chaos: Some(self.chaos.clone()),
        }
    }

    /// Starts the program, on whatever its last life left in the store.
    fn boot(&mut self) -> Result<Process> {
        let status =
            Status::new(Job::new(self.topology.plan.clone(), self.choices())?, || Duration::ZERO);
        let (chaos, crashes, mut rng) = (self.chaos.clone(), self.crashes.clone(), self.rng.fork());
        let odds = 1 << rng.u32(2..9);
        let store = self.store.clone().with_faults(move || {
            // A test's own queries come between steps, and meet no fault.
            if !crashes.stepping.load(Relaxed) {
                None
            } else if crashes.struck.load(Relaxed) || rng.u32(..odds) == 0 && crashes.take() {
                crashes.struck.store(true, Relaxed);
                Some(Error::permanent("the simulator crashed the process"))
            } else {
                let outage = rng.u8(..8) == 0 && chaos.strikes(&mut rng);
                outage.then(|| Error::unavailable("the simulator cut the store off"))
            }
        });
        // A sink that is not replaced has the output of the test's other runs.
        let (accepted, build) = (vec![OUTPUT_RISK.into()], self.scenario.build.clone());
        let terms = Terms { accepted, build, now: self.clock.now(), ..Terms::default() };
        let ledger = SharedLedger::open(Box::new(store), self.topology.plan.clone(), terms)?;
        let coordinator = status.job.layout.coordinator;
        let units = Vec::from_iter((0..=status.job.layout.scribe()).map(|id| {
            let (nudged, recipes) =
                (Arc::new(AtomicBool::new(false)), self.topology.recipes.clone());
            let flag = nudged.clone();
            let nudge: Nudge = Arc::new(move || flag.store(true, Relaxed));
            let unit: Box<dyn Unit> = match id.checked_sub(coordinator) {
                Some(0) => Box::new(Coordinator::new(ledger.clone(), status.clone())),
                Some(_) => Box::new(Scribe::new(ledger.clone(), status.clone())),
                None => {
                    Box::new(Worker::new(recipes, id, status.clone(), self.rng.u64(..), &nudge))
                }
            };
            Slot { unit, due: Time::MIN, nudged, done: false }
        }));
        let span = self.scenario.steps.max(100) << self.rng.u32(..3);
        let crashes_at = self.steps + self.rng.u64(1..span);
        let latency = if self.scenario.varies { 10u64.pow(self.rng.u32(1..5)) } else { 1 };
        let (in_flight, arrivals, sent) = Default::default();
        Ok(Process { units, in_flight, arrivals, sent, crashes_at, latency, ledger, status })
    }
}

impl Sim {
    pub fn new(topology: Topology, scenario: Scenario, clock: VirtualClock) -> Result<Self> {
        let mut rng = Rng::with_seed(scenario.seed);
        let atomic = scenario.atomic.unwrap_or(!scenario.varies || rng.bool());
        let fresh = if atomic { Memory::new() } else { Memory::non_atomic() };
        let drawn = if scenario.varies { rng.u8(..3) } else { 1 };
        let durable = drawn == 0 || scenario.crashes > Some(0) || scenario.store.is_some();
        let has_store = durable || drawn == 2 || scenario.queried;
        let mut chaos = Chaos::new(scenario.faults.unwrap_or(0), 1 << rng.u32(1..6));
        (chaos.hides_failures, chaos.owed) = (scenario.hides_failures, scenario.owed.clone());
        chaos.traces = scenario.traces.then(Default::default);
        let crashes = Crashes { left: scenario.crashes.unwrap_or(0).into(), ..Crashes::default() };
        let (chaos, crashes) = (Arc::new(chaos), Arc::new(crashes));
        let store = scenario.store.clone().unwrap_or(fresh);
        let mut world = World {
            topology,
            scenario,
            rng,
            clock,
            store,
            has_store,
            durable,
            chaos,
            crashes,
            steps: 0,
        };
        Ok(Self { process: world.boot()?, world, traffic: (0, 0), commits: 0, interrupted: false })
    }

    pub fn take_witnessed(&self) -> Emissions {
        self.world.chaos.witnessed.lock().map(|mut it| std::mem::take(&mut *it)).unwrap_or_default()
    }

    pub fn steps(&self) -> u64 {
        self.world.steps
    }

    pub fn interrupt(&mut self) {
        self.interrupted = true;
        if let Some(coordinator) =
            self.process.units.get_mut(self.process.status.job.layout.coordinator)
        {
            coordinator.unit.receive(Message::Interrupt);
            coordinator.due = Time::MIN;
        }
    }

    /// Runs until `end`, and returns the outcome if the run ends before.
    pub fn run_until(&mut self, end: Time) -> Option<Result<bool>> {
        loop {
            let process = &mut self.process;
            if process.units.iter().all(|slot| slot.done) {
                process.units.clear();
                return process.status.outcome();
            }
            let now = self.world.clock.now();
            while let Some(entry) = process.in_flight.first_entry().filter(|e| e.key().0 <= now) {
                let (to, message) = entry.remove();
                process.units[to].unit.receive(message);
                process.units[to].due = Time::MIN;
            }
            for slot in process.units.iter_mut().filter(|slot| slot.nudged.swap(false, Relaxed)) {
                slot.due = Time::MIN;
            }
            let dues =
                process.units.iter().map(|slot| if slot.done { Time::MAX } else { slot.due });
            let ready = dues.clone().enumerate().filter(|(_, due)| *due <= now).map(|(id, _)| id);
            let ready: Vec<_> = ready.collect();
            if now >= end {
                return None;
            } else if let Some(id) = self.world.rng.choice(ready) {
                if let Err(error) = self.step(id, now) {
                    return Some(Err(error));
                }
            } else {
                let arrival = process.in_flight.keys().next().map(|(time, _)| *time);
                self.world.clock.set(dues.chain(arrival).fold(end, Time::min));
            }
        }
    }

    fn step(&mut self, id: UnitId, now: Time) -> Result<()> {
        let (process, mut mail) = (&mut self.process, Vec::new());
        self.world.crashes.stepping.store(true, Relaxed);
        let step = process.units[id].unit.step(now, &mut mail);
        self.world.crashes.stepping.store(false, Relaxed);
        self.world.steps += 1;
        if self.world.crashes.struck.swap(false, Relaxed)
            || self.world.steps == process.crashes_at && self.world.crashes.take()
        {
            self.world.clock.set(now + Duration::from_millis(self.world.rng.u64(1..500)));
            self.process.units.clear();
            self.process = self.world.boot()?;
            if self.interrupted {
                self.interrupt();
            }
            return Ok(());
        }
        let (latency, varies, rng) =
            (process.latency, self.world.scenario.varies, &mut self.world.rng);
        let mut delay = || {
            let stalls = varies && rng.u8(..) == 0;
            Duration::from_micros(rng.u64(1..=if stalls { 200_000 } else { latency }))
        };
        for (to, mut message) in mail {
            self.commits += usize::from(to == 0 && matches!(message, Message::Committed(_)));
            if process.status.job.layout.process_of(id) != process.status.job.layout.process_of(to)
            {
                let bytes = wire::encode(&message)?;
                self.traffic = (self.traffic.0 + 1, self.traffic.1 + bytes.len());
                message = wire::decode(&bytes)?;
            }
            let arrival = process.arrivals.entry((id, to)).or_insert(Time::MIN);
            *arrival = (now + delay()).max(*arrival);
            process.sent += 1;
            process.in_flight.insert((*arrival, process.sent), (to, message));
        }
        let slot = &mut process.units[id];
        slot.done = step == Step::Done;
        slot.due = if let Step::Idle(until) = step { until } else { now + delay() };
        self.world.clock.set(now + Duration::from_micros(1));
        Ok(())
    }
}

impl Crashes {
    fn take(&self) -> bool {
        self.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }
}
