//! The programs that cases run, and their inputs.

/// Where a program is built.
#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    Examples,
    Bench,
    Jvm,
    /// A script beside this package's manifest.
    Scripts,
}

/// A job with its generated input.
#[derive(Clone, Copy)]
pub enum Workload {
    Words,
    Rows,
    Keys,
    Even,
    Chain,
    Yahoo,
    Q3,
    Q5,
    Q8,
}

impl Workload {
    /// The input's name in `generate`. An input without an extension is a folder.
    pub fn name_and_extension(self) -> (&'static str, &'static str) {
        match self {
            Self::Words => ("words", "txt"),
            Self::Rows => ("rows", "csv"),
            Self::Keys => ("keys", "txt"),
            Self::Even => ("even", "txt"),
            Self::Chain => ("numbers", "txt"),
            Self::Yahoo => ("yahoo", ""),
            Self::Q3 | Self::Q5 | Self::Q8 => ("nexmark", ""),
        }
    }

    /// Its name on a command line, and in a chart.
    pub fn job_and_title(self) -> (&'static str, &'static str) {
        match self {
            Self::Words => ("word-count", "Word count"),
            Self::Rows => ("windows", "CSV windows"),
            Self::Keys => ("word-count", "Distinct keys"),
            Self::Even => ("word-count", "Many keys"),
            Self::Chain => ("chain", "Chain"),
            Self::Yahoo => ("yahoo", "Yahoo"),
            Self::Q3 => ("q3", "Nexmark 3"),
            Self::Q5 => ("q5", "Nexmark 5"),
            Self::Q8 => ("q8", "Nexmark 8"),
        }
    }
}

/// A command line, which the input's path completes.
#[derive(Clone, Copy)]
pub struct Program {
    pub label: &'static str,
    pub home: Home,
    pub workload: Workload,
    /// The binary and its arguments, separated by spaces.
    pub line: &'static str,
}

/// In a command line, stands for the workload's job.
pub const JOB: &str = "{job}";

/// In a command line, stands for the path of a state file.
pub const STATE: &str = "{state}";

/// A command line that ends so runs as two processes, on loopback.
pub const HOSTS: &str = "--hosts";

/// In the command line of a cluster, stands for a secret in its environment.
pub const SECRET: &str = "{secret}";

/// A command line that ends so gets an address, and a scrape each second.
pub const DASHBOARD: &str = "--dashboard";

const fn words(label: &'static str, home: Home, line: &'static str) -> Program {
    Program { label, home, workload: Workload::Words, line }
}

const fn rows(label: &'static str, home: Home, line: &'static str) -> Program {
    Program { label, home, workload: Workload::Rows, line }
}

pub const AT_MOST_ONCE: Program =
    words("at most once", Home::Examples, "word_count --semantics at-most-once --workers 2");
pub const AT_LEAST_ONCE: Program =
    words("at least once", Home::Examples, "word_count --semantics at-least-once --workers 2");
pub const EXACTLY_ONCE: Program = words(
    "exactly once",
    Home::Examples,
    "word_count --semantics exactly-once --state {state} --workers 2",
);
pub const IN_MEMORY: Program =
    words("exactly once, no store", Home::Examples, "word_count --workers 2");
pub const ON_SQLITE: Program = Program { label: "SQLite", ..EXACTLY_ONCE };
pub const ON_SERVER: Program =
    words("server", Home::Examples, "word_count --semantics exactly-once --workers 2");
pub const WORD_COUNTS: &[Program] = &[AT_MOST_ONCE, AT_LEAST_ONCE, EXACTLY_ONCE];
pub const TIMELY: Program = words("timely", Home::Bench, "timely_jobs {job} --workers 2");
pub const CLUSTER: Program =
    words("two processes", Home::Examples, "word_count --workers 1 --hosts");
pub const SECRET_CLUSTER: Program =
    words("with a secret", Home::Examples, "word_count --workers 1 {secret} --hosts");
pub const TIMELY_CLUSTER: Program =
    words("timely, two processes", Home::Bench, "timely_jobs {job} --workers 1 --hosts");
pub const SCRAPED: Program = words("scraped", Home::Examples, "word_count --workers 2 --dashboard");
pub const UNSCRAPED: Program = words("no dashboard", Home::Examples, "word_count --workers 2");
pub const HAND: Program = words("hand loop", Home::Bench, "hand_jobs {job} --workers 2");
pub const WINDOWS: Program =
    rows("window_stats", Home::Examples, "window_stats --window 60s --lag 5s --workers 2");
pub const STORED_WINDOWS: Program = rows(
    "exactly once",
    Home::Examples,
    "window_stats --window 60s --lag 5s --state {state} --finish --workers 2",
);
pub const DUCKDB_WINDOWS: Program = rows("DuckDB", Home::Scripts, "duckdb-windows");
pub const HAND_WINDOWS: Program =
    rows("hand window loop", Home::Bench, "hand_window_stats --window 60s --lag 5s");
pub const CSV_CRATE_WINDOWS: Program = rows(
    "hand loop, csv crate",
    Home::Bench,
    "hand_window_stats --window 60s --lag 5s --csv-crate",
);
pub const SLOW_BOLTS: &[Program] = &[
    words("at most once", Home::Bench, "slow_bolt --semantics at-most-once"),
    words("at least once", Home::Bench, "slow_bolt --semantics at-least-once"),
    words("exactly once", Home::Bench, "slow_bolt --semantics exactly-once"),
];

pub const LATENCY: Program = words("at least once", Home::Bench, "jobs latency --workers 2");

pub const JOB_AT_MOST_ONCE: Program =
    words("at most once", Home::Bench, "jobs {job} --semantics at-most-once --workers 2");
pub const JOB_AT_LEAST_ONCE: Program =
    words("at least once", Home::Bench, "jobs {job} --semantics at-least-once --workers 2");
pub const JOB_EXACTLY_ONCE: Program = words(
    "exactly once",
    Home::Bench,
    "jobs {job} --semantics exactly-once --state {state} --finish --workers 2",
);

pub const FLINK_AT_MOST_ONCE: Program =
    words("Flink, no checkpoints", Home::Jvm, "run flink {job} at-most-once");
pub const FLINK_AT_LEAST_ONCE: Program =
    words("Flink, at least once", Home::Jvm, "run flink {job} at-least-once");
pub const FLINK_EXACTLY_ONCE: Program =
    words("Flink, exactly once", Home::Jvm, "run flink {job} exactly-once");
pub const STORM: Program = words("Storm, no ackers", Home::Jvm, "run storm {job} at-most-once");
pub const STORM_ACKED: Program = words("Storm, ackers", Home::Jvm, "run storm {job} at-least-once");
pub const TRIDENT: Program = words("Storm, Trident", Home::Jvm, "run storm {job} exactly-once");
