//! What only a whole program may set: the panic hook and the signal handler.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use stormglass_core::internal::api::{GUARDED, PANICKED_AT};

use super::progress::PROGRESS;

/// The status after a second signal, as a shell gives it for Ctrl-C.
const ABANDONED: i32 = 130;

/// A panic that the runtime will report as a failure is not printed as well.
pub(super) fn quieten_panics() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match GUARDED.get() {
        true => PANICKED_AT.set(panic.location().map(ToString::to_string)),
        false => usual(panic),
    }));
}

/// The first Ctrl-C or SIGTERM drains the run, and the second exits at once. Once this is
/// dropped, the first does.
pub(super) struct Signals(Arc<Mutex<Heard>>);

#[derive(Default)]
struct Heard {
    once: bool,
    interrupt: Option<Box<dyn Fn() + Send>>,
}

impl Signals {
    pub fn catch() -> Self {
        let signals = Self(Arc::default());
        let heard = signals.0.clone();
        // It fails only if the program has a handler of its own, which then stays.
        drop(ctrlc::set_handler(move || {
            let mut heard = lock(&heard);
            match (std::mem::replace(&mut heard.once, true), &heard.interrupt) {
                (false, Some(interrupt)) => interrupt(),
                _ => {
                    PROGRESS.get().into_iter().for_each(|bar| bar.finish_and_clear());
                    std::process::exit(ABANDONED)
                }
            }
            tracing::warn!("stopping after what was read; interrupt again to exit at once");
        }));
        signals
    }

    /// Before this, nothing has been read, so a signal exits.
    pub fn forward_to(&self, interrupt: impl Fn() + Send + 'static) {
        lock(&self.0).interrupt = Some(Box::new(interrupt));
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        lock(&self.0).interrupt = None;
    }
}

fn lock(heard: &Mutex<Heard>) -> MutexGuard<'_, Heard> {
    heard.lock().unwrap_or_else(PoisonError::into_inner)
}
