//! The table of programs and cases.

use stormglass_rig::Kind as Store;

/// Where a program's binary is built.
#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    Examples,
    Bench,
}

/// The generated input that a program reads.
#[derive(Clone, Copy)]
pub enum Workload {
    Words,
    Rows,
}

impl Workload {
    pub fn name_and_extension(self) -> (&'static str, &'static str) {
        match self {
            Self::Words => ("words", "txt"),
            Self::Rows => ("rows", "csv"),
        }
    }
}

/// A command line, which the input file's path completes.
pub struct Program {
    pub label: &'static str,
    pub home: Home,
    pub workload: Workload,
    /// The binary and its arguments, separated by spaces.
    pub line: &'static str,
}

/// In a command line, stands for the path of a state file.
pub const STATE: &str = "{state}";

/// A command line that ends so runs as two processes, on loopback.
pub const HOSTS: &str = "--hosts";

/// A command line that ends so gets an address, and a scrape each second.
pub const DASHBOARD: &str = "--dashboard";

pub enum Kind {
    /// The first program's time as a ratio of the second's.
    Pair(Program, Program),
    /// Time and memory at a tenth of the input and at the whole.
    Scale(&'static [Program]),
    /// The same at two fixed sizes, for programs too slow for the whole input.
    Sizes(&'static [Program], [u64; 2]),
    /// What runs on an existing state cost. The second program gives the right output.
    Restart(Program, Program),
    /// The share of a core used while following a file that does not grow.
    Idle(&'static [Program]),
    /// The time of a program that is given a server, as a ratio of another's that is not.
    OnServer(Store, Program, Program),
    /// A program's round trips to each server, for few keys and many.
    RoundTrips(Program),
}

impl Kind {
    pub fn needs_examples(&self) -> bool {
        let is_example = |program: &Program| program.home == Home::Examples;
        match self {
            Self::Pair(a, b) | Self::Restart(a, b) => is_example(a) || is_example(b),
            Self::Scale(all) | Self::Sizes(all, _) | Self::Idle(all) => all.iter().any(is_example),
            Self::OnServer(..) | Self::RoundTrips(_) => true,
        }
    }

    pub fn needs_all_features(&self) -> bool {
        self.needs_servers()
            || matches!(self, Self::Pair(a, _) if a.line.ends_with(HOSTS) || a.line.ends_with(DASHBOARD))
    }

    pub fn needs_servers(&self) -> bool {
        matches!(self, Self::OnServer(..) | Self::RoundTrips(_))
    }
}

pub struct Case {
    pub name: &'static str,
    pub kind: Kind,
}

const fn words(label: &'static str, home: Home, line: &'static str) -> Program {
    Program { label, home, workload: Workload::Words, line }
}

const fn rows(label: &'static str, home: Home, line: &'static str) -> Program {
    Program { label, home, workload: Workload::Rows, line }
}

const AT_MOST_ONCE: Program =
    words("at most once", Home::Examples, "word_count --semantics at-most-once --workers 2");
const AT_LEAST_ONCE: Program =
    words("at least once", Home::Examples, "word_count --semantics at-least-once --workers 2");
const EXACTLY_ONCE: Program = words(
    "exactly once",
    Home::Examples,
    "word_count --semantics exactly-once --state {state} --workers 2",
);
const ON_SQLITE: Program = Program { label: "SQLite", ..EXACTLY_ONCE };
const ON_SERVER: Program =
    words("server", Home::Examples, "word_count --semantics exactly-once --workers 2");
const WORD_COUNTS: &[Program] = &[AT_MOST_ONCE, AT_LEAST_ONCE, EXACTLY_ONCE];
const TIMELY: Program = words("timely", Home::Bench, "timely_jobs word-count --workers 2");
const CLUSTER: Program = words("two processes", Home::Examples, "word_count --workers 1 --hosts");
const TIMELY_CLUSTER: Program =
    words("timely, two processes", Home::Bench, "timely_jobs word-count --workers 1 --hosts");
const SCRAPED: Program = words("scraped", Home::Examples, "word_count --workers 2 --dashboard");
const UNSCRAPED: Program = words("no dashboard", Home::Examples, "word_count --workers 2");
const HAND: Program = words("hand loop", Home::Bench, "hand_jobs word-count --workers 2");
const WINDOWS: Program =
    rows("window_stats", Home::Examples, "window_stats --window 60s --lag 5s --workers 2");
const HAND_WINDOWS: Program =
    rows("hand window loop", Home::Bench, "hand_window_stats --window 60s --lag 5s");
const SLOW_BOLTS: &[Program] = &[
    words("at most once", Home::Bench, "slow_bolt --semantics at-most-once"),
    words("at least once", Home::Bench, "slow_bolt --semantics at-least-once"),
    words("exactly once", Home::Bench, "slow_bolt --semantics exactly-once"),
];

pub const CASES: &[Case] = &[
    Case { name: "at-most-once", kind: Kind::Pair(AT_MOST_ONCE, TIMELY) },
    Case { name: "at-least-once", kind: Kind::Pair(AT_LEAST_ONCE, TIMELY) },
    Case { name: "exactly-once", kind: Kind::Pair(EXACTLY_ONCE, TIMELY) },
    Case { name: "exactly-once-hand", kind: Kind::Pair(EXACTLY_ONCE, HAND) },
    Case { name: "timely-hand", kind: Kind::Pair(TIMELY, HAND) },
    Case { name: "cluster", kind: Kind::Pair(CLUSTER, TIMELY_CLUSTER) },
    Case { name: "metrics", kind: Kind::Pair(SCRAPED, UNSCRAPED) },
    Case { name: "windows", kind: Kind::Pair(WINDOWS, HAND_WINDOWS) },
    Case { name: "scale", kind: Kind::Scale(WORD_COUNTS) },
    Case { name: "scale-windows", kind: Kind::Scale(&[WINDOWS]) },
    Case { name: "scale-peers", kind: Kind::Scale(&[TIMELY, HAND, HAND_WINDOWS]) },
    Case { name: "slow-bolt", kind: Kind::Sizes(SLOW_BOLTS, [1_000_000, 10_000_000]) },
    Case { name: "restart", kind: Kind::Restart(EXACTLY_ONCE, HAND) },
    Case { name: "idle", kind: Kind::Idle(WORD_COUNTS) },
    Case { name: "redis", kind: Kind::OnServer(Store::Redis, ON_SERVER, ON_SQLITE) },
    Case { name: "postgres", kind: Kind::OnServer(Store::Postgres, ON_SERVER, ON_SQLITE) },
    Case { name: "memcached", kind: Kind::OnServer(Store::Memcached, ON_SERVER, ON_SQLITE) },
    Case { name: "round-trips", kind: Kind::RoundTrips(ON_SERVER) },
];
