//! An exactly-once windowed job that fails, is killed and restarts for a quarter of an hour.

use std::{
    collections::BTreeMap,
    env, fs,
    ops::Range,
    path::{Path, PathBuf},
    process::Command,
    thread::sleep,
    time::{Duration, Instant, SystemTime},
};

use stormglass::prelude::*;
use stormglass_rig::Process;

const LENGTH: Duration = Duration::from_secs(15 * 60);
const PARTITIONS: u64 = 4;
/// From one event of a partition to its next.
const STEP_MICROS: u64 = 500;
const EVENTS: u64 = LENGTH.as_micros() as u64 / STEP_MICROS;
const WINDOW_SECONDS: i64 = 10;
/// Set for the child process, to the folder of the run.
const FOLDER: &str = "STORMGLASS_SOAK_FOLDER";

struct Event {
    time: Time,
    key: u16,
    value: u64,
}

impl Measure for Event {
    type Number = u64;

    fn measure(&self) -> u64 {
        self.value
    }
}

/// Up to a second out of order. The keys drift, so a state that forgot none would grow.
fn event(partition: u64, number: u64) -> Event {
    let mut rng = fastrand::Rng::with_seed(number * PARTITIONS + partition);
    let time = Time::from_micros((number * STEP_MICROS + rng.u64(..1_000_000)).cast_signed());
    Event { time, key: (number / 50) as u16 + rng.u16(..200), value: rng.u64(..1000) }
}

/// Events appear at the pace of the clock.
struct Events {
    began: SystemTime,
}

impl PartitionedSpout for Events {
    type Out = Event;
    type Kind = TransactionalSpout;
    type Position = u64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok((0..PARTITIONS).map(|partition| partition.to_string()).collect())
    }

    fn cut(&mut self, _: &str, &from: &u64) -> Result<Cut<u64>> {
        let due = self.began.elapsed()?.as_micros() as u64 / STEP_MICROS;
        Ok(match from {
            EVENTS => Cut::Exhausted,
            _ if from + 100 > due => Cut::Idle,
            _ => Cut::Until(due.min(from + 1000).min(EVENTS)),
        })
    }

    fn read(&mut self, partition: &str, range: Range<u64>, out: &mut Vec<Event>) -> Result<()> {
        let partition = partition.parse()?;
        out.extend(range.map(|number| event(partition, number)));
        Ok(())
    }
}

#[derive(Default)]
struct Flaky;

impl Bolt for Flaky {
    type In = Event;
    type Out = Event;

    fn execute(&mut self, event: Event, out: &mut impl Emit<Event>) -> Result<()> {
        match out.random() % 400_000 {
            0 => Err(Error::new("injected")),
            1 => Err(Error::unavailable("injected")),
            2 => panic!("injected"),
            _ => {
                out.emit(event);
                Ok(())
            }
        }
    }
}

type Closed = Window<u16, (u64, u64)>;

topology! {
    #[semantics(exactly_once)]
    topology Soak(folder: PathBuf) {
        #[event_time(time, lag = "1s")]
        spout events: Events = Events { began: fs::metadata(folder.join("began"))?.modified()? };
        bolt flaky: Flaky;
        #[window(Duration::from_secs(WINDOW_SECONDS.cast_unsigned()))]
        state windows: Opaque<u16, (Count, Sum<Event>)>;
        sink out: JsonLinesSink<Closed> = JsonLinesSink::file(folder.join("out"))?;

        events -> flaky by shuffle;
        flaky -> windows by fields(key);
        windows -> out;
        windows.Late -> _;
    }
}

fn start(folder: &Path) -> Process {
    let mut command = Command::new(env::current_exe().unwrap());
    Process::start(command.args(["soak::", "--ignored", "--nocapture"]).env(FOLDER, folder))
}

/// Memory in KiB, file descriptors, and the store in KiB.
fn usage(job: &Process, folder: &Path) -> [u64; 3] {
    let size = |name| fs::metadata(folder.join(name)).map_or(0, |file| file.len() >> 10);
    [job.gauge("status", "VmRSS"), job.descriptors(), size("state.db") + size("state.db-wal")]
}

fn assert_exact(folder: &Path) {
    let mut expected = BTreeMap::<_, (u64, u64)>::new();
    for event in (0..PARTITIONS).flat_map(|p| (0..EVENTS).map(move |number| event(p, number))) {
        let total = expected.entry((event.time.as_secs() / WINDOW_SECONDS, event.key)).or_default();
        *total = (total.0 + 1, total.1 + event.value);
    }
    println!("{} events in {} windows", PARTITIONS * EVENTS, expected.len());
    for line in fs::read_to_string(folder.join("out")).unwrap().lines() {
        let Window { start, key, value, .. } = serde_json::from_str::<Closed>(line).unwrap();
        assert_eq!(
            expected.remove(&(start.as_secs() / WINDOW_SECONDS, key)),
            Some(value),
            "{line}"
        );
    }
    assert_eq!(expected.len(), 0, "windows are missing");
}

#[test]
#[ignore = "it takes 15 minutes"]
fn it_ends_exact_and_nothing_grows() {
    if let Some(folder) = env::var_os(FOLDER).map(PathBuf::from) {
        let options = Options::new().workers(fastrand::usize(2..4)).state(folder.join("state.db"));
        return drop(Soak::run(folder, options).unwrap());
    }
    let (folder, began) = (tempfile::tempdir().unwrap(), Instant::now());
    let folder = folder.path();
    fs::write(folder.join("began"), "").unwrap();
    let (mut rng, mut kills, mut panics) = (fastrand::Rng::with_seed(1), 0, 0);
    let mut peaks = [[0; 3]; 5];
    let fifth = || (began.elapsed().as_secs() * 5 / LENGTH.as_secs()) as usize;
    while began.elapsed() + Duration::from_secs(30) < LENGTH {
        // One life spans the third and fourth fifths, so that no restart hides a leak.
        let (job, is_long) = (start(folder), fifth() == 2);
        let ends = Instant::now() + Duration::from_millis(rng.u64(200..25_000));
        while Instant::now() < ends || is_long && fifth() < 4 {
            sleep(Duration::from_millis(200));
            for (peak, now) in peaks[fifth()].iter_mut().zip(usage(&job, folder)) {
                *peak = now.max(*peak);
            }
        }
        panics += job.stderr().matches("injected").count();
        job.kill();
        kills += 1;
    }
    start(folder).succeeds();
    assert_exact(folder);
    println!("{kills} kills, {panics} panics; peak [KiB, descriptors, store KiB]: {peaks:?}");
    for (kind, slack) in [2048, 2, 512].into_iter().enumerate() {
        assert!(peaks[3][kind].max(peaks[4][kind]) <= peaks[2][kind] + slack, "{peaks:?}");
    }
}
