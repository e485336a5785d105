//! Errors, and the failure of a tuple. An error's class decides what the runtime does next.

use std::{fmt, io, sync::Arc};

use serde::{Deserialize, Serialize};

/// The result of a component's method.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Any `std::error::Error` converts into it with `?`.
///
/// A plain error is retried up to the topology's `retries`. Mark it [`permanent`](Self::permanent)
/// or [`unavailable`](Self::unavailable) to change that.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Details {
    message: String,
    class: Class,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Class {
    Plain,
    BrokenPipe,
    Permanent,
    Unavailable,
    StdoutClosed,
    /// A failure that stops the run. It already names its node.
    Verdict,
    /// A mistake in what the person has asked for.
    Usage,
    /// Another process of the cluster has gone.
    PeerLost,
}

impl Error {
    /// An error with this message.
    pub fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(Details { message: message.to_string(), class: Class::Plain }))
    }

    /// An error that a retry cannot mend, such as a malformed tuple. It skips the retries.
    pub fn permanent(message: impl fmt::Display) -> Self {
        Self::new(message).classed(Class::Permanent)
    }

    /// A service is down. The runtime waits and tries again, and spends no retry.
    pub fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(message).classed(Class::Unavailable)
    }

    /// Puts `context` before the message, and keeps the class.
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Whether a retry is pointless.
    pub fn is_permanent(&self) -> bool {
        matches!(
            self.0.class,
            Class::Permanent | Class::StdoutClosed | Class::Verdict | Class::Usage
        )
    }

    /// Whether a service is down.
    pub fn is_unavailable(&self) -> bool {
        self.0.class == Class::Unavailable
    }

    /// Marks an error from writing to stdout. A broken pipe then ends the run quietly, since it only
    /// means that `head` has enough.
    #[must_use]
    pub fn on_stdout(self) -> Self {
        if self.0.class == Class::BrokenPipe { self.classed(Class::StdoutClosed) } else { self }
    }

    #[doc(hidden)]
    pub fn is_stdout_closed(&self) -> bool {
        self.0.class == Class::StdoutClosed
    }

    pub(crate) fn is_verdict(&self) -> bool {
        self.0.class == Class::Verdict
    }

    #[doc(hidden)]
    pub fn peer_lost(message: impl fmt::Display) -> Self {
        Self::new(message).classed(Class::PeerLost)
    }

    #[doc(hidden)]
    pub fn is_peer_lost(&self) -> bool {
        self.0.class == Class::PeerLost
    }

    #[doc(hidden)]
    pub fn usage(message: impl fmt::Display) -> Self {
        Self::new(message).classed(Class::Usage)
    }

    #[doc(hidden)]
    pub fn is_usage(&self) -> bool {
        self.0.class == Class::Usage
    }

    fn classed(mut self, class: Class) -> Self {
        self.0.class = class;
        self
    }
}

impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        let error: &(dyn std::error::Error + 'static) = &error;
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
        let broken_pipe = kind == Some(io::ErrorKind::BrokenPipe);
        Self::new(message).classed(if broken_pipe { Class::BrokenPipe } else { Class::Plain })
    }
}

impl From<Error> for Box<dyn std::error::Error + Send + Sync> {
    fn from(error: Error) -> Self {
        error.0.message.into()
    }
}

impl From<Error> for Box<dyn std::error::Error> {
    fn from(error: Error) -> Self {
        error.0.message.into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

// `unwrap` and a `main` that returns the error print this, so it is the message too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Why a tuple failed, and at which node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    node: Arc<str>,
    cause: Cause,
    error: Error,
}

/// The way in which a tuple failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Cause {
    /// The node returned an error, or failed a held tuple.
    Error,
    /// The node panicked.
    Panic,
    /// The node dropped a [`Held`](crate::Held) handle.
    Dropped,
    /// The tuple's tree was not complete within the timeout.
    Timeout,
}

impl Failure {
    #[doc(hidden)]
    pub fn new(node: &str, cause: Cause, error: Error) -> Self {
        Self { node: node.into(), cause, error }
    }

    /// The node at which the tuple failed. For a timeout, the node that emitted it.
    pub fn node(&self) -> &str {
        &self.node
    }

    /// The way in which it failed.
    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// The error, or the panic's message.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The same, with no retry to follow.
    pub(crate) fn for_good(self) -> Self {
        Self { error: self.error.classed(Class::Permanent), ..self }
    }

    /// The error that stops a run, after `attempts` tries.
    pub(crate) fn into_fatal(self, attempts: u32) -> Error {
        if self.error.is_stdout_closed() {
            return self.error;
        }
        let error = match attempts {
            0 | 1 => Error::new(self),
            _ => Error::new(format_args!("{self} (tried {attempts} times)")),
        };
        error.classed(Class::Verdict)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.cause {
            Cause::Error | Cause::Dropped => "failed",
            Cause::Panic => "panicked",
            Cause::Timeout => "timed out",
        };
        write!(f, "`{}` {verb}: {}", self.node, self.error)
    }
}

/// A spout's tuple that ran out of retries. A `#[dead_letters]` edge carries these. It prints
/// as `tuple (failure)`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeadLetter<T> {
    /// The tuple as the spout emits it.
    pub tuple: T,
    /// Its last failure.
    pub failure: Failure,
}

impl<T: fmt::Display> fmt::Display for DeadLetter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.tuple, self.failure)
    }
}
