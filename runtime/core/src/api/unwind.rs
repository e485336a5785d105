//! Calls into users' code, which may fail or panic.

use std::{
    any::Any,
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};

use crate::{Cause, Error, Failure, Result};

thread_local! {
    /// Where this thread last panicked, if a panic hook has said so.
    pub static PANICKED_AT: Cell<Option<String>> = const { Cell::new(None) };
    /// Whether a panic on this thread would be caught by [`guard`].
    pub static GUARDED: Cell<bool> = const { Cell::new(false) };
    /// The state and the key whose values were being combined when this thread began to unwind.
    static BLAMED: Cell<Option<(&'static str, String)>> = const { Cell::new(None) };
}

/// Calls `combine`. If that halts the run, the error names this state and key.
#[inline(always)]
pub(crate) fn blaming(
    state: &'static str,
    key: impl Fn() -> Result<String>,
    combine: impl FnOnce(),
) {
    struct Blame<K: Fn() -> Result<String>>(&'static str, K);
    impl<K: Fn() -> Result<String>> Drop for Blame<K> {
        #[cold]
        fn drop(&mut self) {
            BLAMED.set((self.1)().ok().map(|key| (self.0, key)));
        }
    }
    let blame = Blame(state, key);
    combine();
    std::mem::forget(blame);
}

struct Halt(Error);

/// Stops the run from a place that cannot return an error, such as an emit.
#[cold]
pub fn halt(message: impl std::fmt::Display) -> ! {
    rethrow(Error::permanent(message))
}

/// As `halt`, with an error as it is.
#[cold]
pub(crate) fn rethrow(error: Error) -> ! {
    resume_unwind(Box::new(Halt(error)))
}

/// The most tuples that one call may leave waiting, or that may be in flight on a feedback edge.
pub const MAX_EXPANSION: usize = 1 << 24;

/// Stops the run if this many waiting tuples are too many.
#[inline]
pub fn limit_expansion(tuples: usize) {
    if tuples > MAX_EXPANSION {
        halt(format_args!("one call emitted more than {MAX_EXPANSION} tuples"));
    }
}

/// Calls `call`, and makes a panic its error. The outer error is a `halt`.
pub fn guard<T>(call: impl FnOnce() -> Result<T>) -> Result<Result<T, (Cause, Error)>> {
    let outer = GUARDED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(call));
    GUARDED.set(outer);
    match outcome {
        Ok(result) => Ok(result.map_err(|error| (Cause::Error, error))),
        Err(payload) => Ok(Err((Cause::Panic, describe(payload)?))),
    }
}

fn describe(payload: Box<dyn Any + Send>) -> Result<Error> {
    let payload = match (payload.downcast::<Halt>(), BLAMED.take()) {
        (Ok(halt), None) => return Err(halt.0),
        (Ok(halt), Some((state, key))) => {
            let error = halt.0.context(format_args!("the key {key}"));
            return Err(Failure::new(state, Cause::Error, error).into_fatal(1));
        }
        (Err(payload), _) => payload,
    };
    let message = payload.downcast_ref::<String>().map(String::as_str);
    let message = message.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
    // `println!` panics with this text once `head` has closed the pipe.
    if message.starts_with("failed printing to stdout: Broken pipe") {
        return Err(Error::from(std::io::Error::from(std::io::ErrorKind::BrokenPipe)).on_stdout());
    }
    Ok(match PANICKED_AT.take() {
        Some(place) => Error::new(format_args!("{message}, at {place}")),
        None => Error::new(message),
    })
}
