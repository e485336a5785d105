//! Exactly once, rounds that end only because they are full commit together.

use std::{collections::BTreeSet, ops::Range, sync::mpsc, time::Duration};

use stormglass::{
    prelude::*,
    store::{Changes, Memory, Page, Record, Store},
};
use stormglass_tests::Log;

use crate::refusal;

/// The ranges in a round of a topology with a window or a sink, and two workers.
const ROUND: u64 = 32;

/// The numbers below a limit, one in each range.
struct Singles(u64);

impl PartitionedSpout for Singles {
    type Out = u64;
    type Kind = TransactionalSpout;
    type Position = u64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["numbers".into()])
    }

    fn cut(&mut self, _: &str, &from: &u64) -> Result<Cut<u64>> {
        Ok(if from < self.0 { Cut::Until(from + 1) } else { Cut::Exhausted })
    }

    fn read(&mut self, _: &str, range: Range<u64>, out: &mut Vec<u64>) -> Result<()> {
        out.extend(range);
        Ok(())
    }
}

/// Logs the keys of each write to a state, and the bytes of output in it.
#[derive(Clone, Default)]
struct Watched {
    store: Memory,
    writes: Log<(Vec<String>, usize)>,
    reads: Log<usize>,
    /// The table of each search for timers.
    searches: Log<String>,
    /// After writing the records of this key's commit, it fails before the head.
    tears_at: Option<&'static str>,
}

impl Store for Watched {
    fn is_atomic(&self) -> bool {
        self.store.is_atomic()
    }

    fn claim(&mut self, topology: &str) -> Result<Option<String>> {
        self.store.claim(topology)
    }

    fn get(&mut self, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>> {
        self.reads.push(keys.len());
        self.store.get(table, keys)
    }

    fn scan(&mut self, table: &str, cursor: Option<&str>, timers_only: bool) -> Result<Page> {
        if timers_only {
            self.searches.push(table.into());
        }
        self.store.scan(table, cursor, timers_only)
    }

    fn write(&mut self, changes: &[Changes], head: Option<&str>) -> Result<()> {
        let records = |of_output| {
            let tables = changes.iter().filter(move |c| (c.table == "$outbox") == of_output);
            tables.flat_map(|changes| &changes.records)
        };
        let keys = Vec::from_iter(records(false).map(|(key, _)| key.clone()));
        let output = records(true).filter_map(|(_, record)| record.as_ref()?.value.as_ref());
        if keys.iter().any(|key| Some(key.as_str()) == self.tears_at) {
            return self.store.write(changes, None).and(Err(Error::permanent("crash")));
        }
        self.writes.push((keys, output.map(|entry| entry.json.len()).sum()));
        self.store.write(changes, head)
    }
}

/// Prepares this many bytes for each tuple, and shows nothing.
struct Ballast(usize, String);

impl Sink for Ballast {
    type In = u64;
    type Prepared = String;

    fn write(&mut self, _: u64) -> Result<()> {
        self.1 += &"x".repeat(self.0);
        Ok(())
    }

    fn prepare(&mut self, _: u64) -> Result<Option<String>> {
        Ok(Some(std::mem::take(&mut self.1)).filter(|batch| !batch.is_empty()))
    }

    fn publish(&mut self, _: String) -> Result<()> {
        Ok(())
    }
}

/// Counts tuples, and publishes each batch's count at the second try.
struct Hesitant {
    gathered: u64,
    has_refused: bool,
    published: Log<u64>,
}

impl Sink for Hesitant {
    type In = u64;
    type Prepared = u64;

    fn write(&mut self, _: u64) -> Result<()> {
        self.gathered += 1;
        Ok(())
    }

    fn prepare(&mut self, _: u64) -> Result<Option<u64>> {
        Ok(Some(std::mem::take(&mut self.gathered)).filter(|&count| count > 0))
    }

    fn publish(&mut self, count: u64) -> Result<()> {
        self.has_refused = !self.has_refused;
        if self.has_refused {
            return Err(Error::unavailable("busy"));
        }
        self.published.push(count);
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once, batch = "1h", timeout = "1s", retries = 0)]
    topology Slow(log: Log<u64>) {
        spout numbers: Singles = Singles(80 * ROUND);
        sink slow: Hesitant = Hesitant { gathered: 0, has_refused: false, published: Log::clone(&log) };
        numbers -> slow by global;
    }

    #[semantics(exactly_once, batch = "1h")]
    topology Brief(count: u64) {
        spout numbers: Singles = Singles(*count);
        #[event_time(1)]
        bolt timed: Map<u64, (u64, Time)> = Map::new(|n| (n, Time::from_secs(n as i64)));
        #[window("2s")]
        state windows: Opaque<u64, Count>;
        state closed: Opaque<(), Count>;
        numbers -> timed;
        timed -> windows by fields(0);
        windows -> closed by global;
        windows.Late -> _;
    }

    #[semantics(exactly_once, batch = "1h")]
    topology Counted(args: (u64, usize)) {
        spout numbers: Singles = Singles(args.0);
        state counts: Transactional<u64, Count>;
        sink ballast: Ballast = Ballast(args.1, String::new());
        numbers -> counts by fields(self);
        numbers -> ballast;
    }
}

fn on(store: &Watched) -> Options {
    Options::new().workers(2).store(store.clone()).finish(true)
}

#[test]
fn a_window_that_closes_between_two_commits_is_never_stored() {
    let store = Watched::default();
    assert_eq!(Brief::run(60 * ROUND, on(&store)).unwrap().closed.get(()), Ok(Some(60 * ROUND)));
    let stored = BTreeSet::from_iter(store.writes.take().into_iter().flat_map(|(keys, _)| keys));
    // Those of the first round. What is open at the end closes before the last commit.
    assert!((1..=ROUND + 1).contains(&(stored.len() as u64)), "{}", stored.len());
}

#[test]
fn news_is_told_at_the_end_without_storing_its_windows() {
    topology! {
        #[semantics(exactly_once, batch = "1h")]
        topology Telling(count: u64) {
            spout numbers: Singles = Singles(*count);
            #[event_time(1)]
            bolt timed(number: u64) -> (u64, Time) {
                emit!((number, Time::from_secs(0)));
            }
            #[window("1h", early = "1h")]
            state windows: Opaque<u64, Count>;
            state told: Opaque<(), Count>;
            numbers -> timed -> windows by fields(0);
            windows.Early -> told by global;
            windows.Closed -> _;
            windows.Late -> _;
        }
    }
    let store = Watched::default();
    assert_eq!(Telling::run(10 * ROUND, on(&store)).unwrap().told.get(()), Ok(Some(10 * ROUND)));
    let stored = BTreeSet::from_iter(store.writes.take().into_iter().flat_map(|(keys, _)| keys));
    assert!((1..=ROUND + 1).contains(&(stored.len() as u64)), "{}", stored.len());
}

#[test]
fn a_commit_is_limited_in_rounds_and_in_output() {
    let store = Watched::default();
    Counted::run((20_000, 0), on(&store)).unwrap();
    let most = store.writes.take().iter().map(|(keys, _)| keys.len() as u64).max();
    assert_eq!(most, Some(8192));

    // A round has 1 MiB, and three may be in flight when 4 MiB are found waiting.
    let store = Watched::default();
    Counted::run((20 * ROUND, 32_768), on(&store)).unwrap();
    let most = store.writes.take().iter().map(|(_, bytes)| bytes >> 20).max().unwrap();
    assert!((4..=7).contains(&most), "{most} MiB");
}

#[test]
fn each_batch_of_a_commit_has_the_whole_timeout_to_be_published() {
    let log = Log::default();
    Slow::test(log.clone()).store(Memory::new()).run().unwrap();
    assert_eq!(log.take().iter().sum::<u64>(), 80 * ROUND);
}

#[test]
fn rounds_commit_singly_where_a_commit_can_tear() {
    let store = Watched { store: Memory::non_atomic(), ..Watched::default() };
    let torn = Watched { tears_at: Some("120"), ..store.clone() };
    assert_eq!(refusal(Counted::run((10 * ROUND, 1), on(&torn))), "crash");
    let done = Counted::run((20 * ROUND, 1), on(&store)).unwrap();
    let counts = Vec::from_iter(done.counts.iter().map(|entry| entry.unwrap().1));
    assert_eq!(counts, [1; 20 * ROUND as usize]);
    let most = store.writes.take().iter().map(|(keys, _)| keys.len() as u64).max();
    assert_eq!(most, Some(ROUND));
}

#[test]
fn a_key_that_is_known_to_be_new_is_not_looked_up() {
    let store = Watched::default();
    let reads = |count| {
        Counted::run((count, 0), on(&store).cache(10)).unwrap();
        store.reads.take().iter().sum::<usize>()
    };
    assert!(reads(3000) < 30);
    assert!(reads(4000) >= 1000, "a later run cannot know");
}

#[test]
fn timers_leave_memory_while_the_windows_before_them_close() {
    topology! {
        #[semantics(exactly_once, batch = "1h")]
        topology Chained(count: u64) {
            spout numbers: Singles = Singles(*count);
            #[event_time(1)]
            bolt timed(number: u64) -> (u64, Time) {
                emit!((number, Time::from_secs(0)));
            }
            #[window("1h")]
            state first: Opaque<u64, Count>;
            #[window("1h")]
            state second: Opaque<u64, Count>;
            state closed: Opaque<(), Count>;
            numbers -> timed -> first by fields(0) -> second by fields(key) -> closed by global;
            first.Late -> _;
            second.Late -> _;
        }
    }
    let store = Watched::default();
    let done = Chained::run(8000, on(&store).workers(1).cache(1000)).unwrap();
    assert_eq!(done.closed.get(()), Ok(Some(8000)));
    let pages = store.searches.take().iter().filter(|table| *table == "second").count();
    assert!(pages >= 5, "{pages}");
}

#[test]
fn rounds_go_on_while_a_commit_is_written() {
    topology! {
        #[semantics(exactly_once, batch = "1h")]
        topology Telling(passed: mpsc::Sender<()>) {
            spout numbers: Singles = Singles(50 * ROUND);
            bolt tell(number: u64) -> u64 {
                if number == 40 * ROUND {
                    passed.send(())?;
                }
                emit!(number);
            }
            sink ballast: Ballast = Ballast(0, String::new());
            numbers -> tell -> ballast;
        }
    }
    let (passed, has_passed) = mpsc::channel();
    let mut first = Some(has_passed);
    let store = stormglass_tests::Watched(Memory::new(), move |_: &[Changes], _: Option<&str>| {
        first
            .take()
            .map_or(Ok(()), |it| it.recv_timeout(Duration::from_secs(60)).map_err(Error::permanent))
    });
    let done = Telling::run(passed, Options::new().workers(2).store(store)).unwrap();
    assert_eq!(done.counters("tell").unwrap().executed, 50 * ROUND);
}

#[test]
fn a_window_that_always_fails_late_in_the_drain_ends_the_run() {
    topology! {
        #[semantics(exactly_once, retries = 2)]
        topology Doomed {
            spout numbers: Singles = Singles(200);
            #[event_time(1)]
            bolt timed(number: u64) -> (u64, Time) {
                emit!((number, Time::from_secs(0)));
            }
            #[window("1h")]
            state windows: Opaque<u64, Count>;
            bolt check(window: Window<u64, u64>) {
                assert!(window.key < 199, "too great");
            }
            numbers -> timed -> windows by fields(0) -> check;
            windows.Late -> _;
        }
    }
    for seed in stormglass_tests::seeds(40) {
        let error = refusal(Doomed::test().seed(seed).run());
        assert!(error.contains("`check`") && error.contains("too great"), "seed {seed}: {error}");
    }
}
