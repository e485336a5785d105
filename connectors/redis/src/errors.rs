//! Which of Redis's errors are outages, and what to do about the others.

use redis::{ErrorKind, RedisError};
use stormglass_core::Error;
use stormglass_kit::server::{IO_TIMEOUT, no_answer};

/// The server is starting, runs a script, is failing over, or cannot write to its disk.
const OUTAGES: [&str; 8] = [
    "BUSY",
    "CLUSTERDOWN",
    "LOADING",
    "MASTERDOWN",
    "MISCONF",
    "NOREPLICAS",
    "READONLY",
    "TRYAGAIN",
];

pub(super) fn explain(error: RedisError) -> Error {
    if error.is_timeout() {
        return no_answer(IO_TIMEOUT);
    }
    if error.is_io_error() || error.is_connection_dropped() {
        return Error::unavailable(error);
    }
    let hint = match (error.kind(), code(&error)) {
        (_, code) if OUTAGES.contains(&code) => return Error::unavailable(error),
        (ErrorKind::AuthenticationFailed, _) | (_, "NOAUTH" | "WRONGPASS") => {
            "the user or password is wrong or missing"
        }
        (ErrorKind::Parse, _) => "the server does not answer like Redis",
        (_, "ASK" | "CROSSSLOT" | "MOVED") => {
            "Redis Cluster is not supported: name the node that holds this topology's slot"
        }
        (_, "OOM") => "the server is full: raise its `maxmemory`",
        _ => return Error::permanent(error),
    };
    Error::permanent(format_args!("{hint} ({error})"))
}

fn code(error: &RedisError) -> &str {
    let detail = error.detail().unwrap_or_default();
    // A refusal of `EXEC` itself is wrapped in `EXECABORT`.
    if let Some(cause) = detail.strip_prefix("Transaction discarded because of: ") {
        return cause.split(' ').next().unwrap_or(cause);
    }
    // The client drops the code of a refused `SELECT`, and a server without room sends none.
    if detail.starts_with("Redis is busy") || detail.starts_with("max number of clients") {
        return "BUSY";
    }
    error.code().unwrap_or_default()
}
