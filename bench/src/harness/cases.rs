//! The table of cases.

use stormglass_rig::Kind as Store;

use crate::programs::Workload::{Chain, Even, Keys, Q3, Q5, Q8, Words, Yahoo};
use crate::programs::*;

pub enum Kind {
    /// The first program's time as a ratio of the second's.
    Pair(Program, Program),
    /// Throughput against a JVM peer, which starts on one of so many parts of the input.
    Jvm(Program, Program, u64),
    /// The times from emit to ack that a program prints.
    Latency(Program),
    /// The time for the whole input as a ratio of that for a tenth.
    Scale(&'static [Program]),
    /// Time and memory at two fixed sizes, for programs too slow for the whole input.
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
            Self::Pair(a, b) | Self::Jvm(a, b, _) | Self::Restart(a, b) => {
                is_example(a) || is_example(b)
            }
            Self::Latency(program) => is_example(program),
            Self::Scale(all) | Self::Sizes(all, _) | Self::Idle(all) => all.iter().any(is_example),
            Self::OnServer(..) | Self::RoundTrips(_) => true,
        }
    }

    pub fn needs_all_features(&self) -> bool {
        self.needs_servers()
            || matches!(self, Self::Pair(a, _) if a.line.ends_with(HOSTS) || a.line.ends_with(DASHBOARD))
    }

    fn needs_servers(&self) -> bool {
        matches!(self, Self::OnServer(..) | Self::RoundTrips(_))
    }
}

pub struct Case {
    pub name: &'static str,
    pub kind: Kind,
}

const fn pair(name: &'static str, workload: Workload, a: Program, b: Program) -> Case {
    Case { name, kind: Kind::Pair(Program { workload, ..a }, Program { workload, ..b }) }
}

const fn jvm(name: &'static str, workload: Workload, a: Program, b: Program, parts: u64) -> Case {
    Case { name, kind: Kind::Jvm(Program { workload, ..a }, Program { workload, ..b }, parts) }
}

/// The cases that run when none is named.
pub const COMPARISON: &[Case] = &[
    Case { name: "at-most-once", kind: Kind::Pair(AT_MOST_ONCE, TIMELY) },
    Case { name: "at-least-once", kind: Kind::Pair(AT_LEAST_ONCE, TIMELY) },
    Case { name: "exactly-once", kind: Kind::Pair(EXACTLY_ONCE, TIMELY) },
    Case { name: "exactly-once-hand", kind: Kind::Pair(EXACTLY_ONCE, HAND) },
    Case { name: "timely-hand", kind: Kind::Pair(TIMELY, HAND) },
    pair("keys", Keys, AT_MOST_ONCE, TIMELY),
    pair("even", Even, EXACTLY_ONCE, TIMELY),
    pair("even-at-most-once", Even, AT_MOST_ONCE, TIMELY),
    pair("even-at-least-once", Even, AT_LEAST_ONCE, TIMELY),
    pair("even-in-memory", Even, IN_MEMORY, TIMELY),
    pair("chain", Chain, JOB_AT_MOST_ONCE, TIMELY),
    pair("chain-at-least-once", Chain, JOB_AT_LEAST_ONCE, JOB_AT_MOST_ONCE),
    pair("yahoo", Yahoo, JOB_AT_MOST_ONCE, TIMELY),
    pair("yahoo-exactly-once", Yahoo, JOB_EXACTLY_ONCE, TIMELY),
    pair("yahoo-hand", Yahoo, JOB_EXACTLY_ONCE, HAND),
    pair("q3", Q3, JOB_AT_MOST_ONCE, TIMELY),
    pair("q3-exactly-once", Q3, JOB_EXACTLY_ONCE, TIMELY),
    pair("q3-hand", Q3, JOB_EXACTLY_ONCE, HAND),
    pair("q5", Q5, JOB_AT_MOST_ONCE, TIMELY),
    pair("q5-exactly-once", Q5, JOB_EXACTLY_ONCE, TIMELY),
    pair("q5-hand", Q5, JOB_EXACTLY_ONCE, HAND),
    pair("q8", Q8, JOB_AT_MOST_ONCE, TIMELY),
    pair("q8-exactly-once", Q8, JOB_EXACTLY_ONCE, TIMELY),
    pair("q8-hand", Q8, JOB_EXACTLY_ONCE, HAND),
    jvm("flink-at-most-once", Words, AT_MOST_ONCE, FLINK_AT_MOST_ONCE, 32),
    jvm("flink-at-least-once", Words, AT_LEAST_ONCE, FLINK_AT_LEAST_ONCE, 32),
    jvm("flink-exactly-once", Words, EXACTLY_ONCE, FLINK_EXACTLY_ONCE, 32),
    jvm("flink-keys", Keys, AT_MOST_ONCE, FLINK_AT_MOST_ONCE, 8),
    jvm("flink-chain-at-most-once", Chain, JOB_AT_MOST_ONCE, FLINK_AT_MOST_ONCE, 64),
    jvm("flink-chain-at-least-once", Chain, JOB_AT_LEAST_ONCE, FLINK_AT_LEAST_ONCE, 64),
    jvm("flink-chain-exactly-once", Chain, JOB_EXACTLY_ONCE, FLINK_EXACTLY_ONCE, 64),
    jvm("flink-yahoo", Yahoo, JOB_EXACTLY_ONCE, FLINK_EXACTLY_ONCE, 4),
    jvm("flink-q3", Q3, JOB_EXACTLY_ONCE, FLINK_EXACTLY_ONCE, 4),
    jvm("flink-q5", Q5, JOB_EXACTLY_ONCE, FLINK_EXACTLY_ONCE, 4),
    jvm("flink-q8", Q8, JOB_EXACTLY_ONCE, FLINK_EXACTLY_ONCE, 4),
    jvm("storm-at-most-once", Words, AT_MOST_ONCE, STORM, 32),
    jvm("storm-at-least-once", Words, AT_LEAST_ONCE, STORM_ACKED, 64),
    jvm("storm-exactly-once", Words, EXACTLY_ONCE, TRIDENT, 64),
    jvm("storm-chain-at-most-once", Chain, JOB_AT_MOST_ONCE, STORM, 128),
    jvm("storm-chain-at-least-once", Chain, JOB_AT_LEAST_ONCE, STORM_ACKED, 512),
    jvm("storm-chain-exactly-once", Chain, JOB_EXACTLY_ONCE, TRIDENT, 256),
    jvm("storm-yahoo", Yahoo, JOB_EXACTLY_ONCE, TRIDENT, 8),
    Case { name: "scale", kind: Kind::Scale(WORD_COUNTS) },
    Case { name: "latency", kind: Kind::Latency(LATENCY) },
];

pub const OTHERS: &[Case] = &[
    Case { name: "cluster", kind: Kind::Pair(CLUSTER, TIMELY_CLUSTER) },
    Case { name: "secret", kind: Kind::Pair(SECRET_CLUSTER, CLUSTER) },
    Case {
        name: "secret-keys",
        kind: Kind::Pair(
            Program { workload: Even, ..SECRET_CLUSTER },
            Program { workload: Even, ..CLUSTER },
        ),
    },
    Case { name: "metrics", kind: Kind::Pair(SCRAPED, UNSCRAPED) },
    Case { name: "windows", kind: Kind::Pair(STORED_WINDOWS, HAND_WINDOWS) },
    Case { name: "windows-duckdb", kind: Kind::Pair(STORED_WINDOWS, DUCKDB_WINDOWS) },
    Case { name: "windows-csv-crate", kind: Kind::Pair(WINDOWS, CSV_CRATE_WINDOWS) },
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
