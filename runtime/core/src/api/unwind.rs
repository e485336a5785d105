//! Calls into users' code, which may fail or panic.

use std::{
    any::Any,
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};

use crate::{Cause, Error, Result};

thread_local! {
    /// Where this thread last panicked, if a panic hook has said so.
    pub static PANICKED_AT: Cell<Option<String>> = const { Cell::new(None) };
    /// Whether a panic on this thread would be caught by [`guard`].
    pub static GUARDED: Cell<bool> = const { Cell::new(false) };
}

struct Halt(Error);

/// Stops the run from a place that cannot return an error, such as an emit.
#[cold]
pub fn halt(message: impl std::fmt::Display) -> ! {
    resume_unwind(Box::new(Halt(Error::permanent(message))))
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

/// Calls `call`, and makes a panic its error. The outer error is a [`halt`].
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
    let payload = match payload.downcast::<Halt>() {
        Ok(halt) => return Err(halt.0),
        Err(payload) => payload,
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
