//! The terminal that a progress display shares with the log and the sinks.

use std::sync::OnceLock;

/// Makes a call with the display off the screen.
pub type Suspend = fn(&mut dyn FnMut());

/// Set by whoever draws a display.
pub static SUSPEND: OnceLock<Suspend> = OnceLock::new();

/// Calls `write`, which writes whole lines to stdout or stderr, with the progress display out of
/// their way.
pub fn beside_progress<T>(write: impl FnOnce() -> T) -> T {
    let Some(suspend) = SUSPEND.get() else { return write() };
    let (mut write, mut written) = (Some(write), None);
    suspend(&mut || written = write.take().map(|write| write()));
    written.expect("the display makes the call once")
}
