//! The terminal that a progress display shares with the log and the sinks.

#[cfg(feature = "cli")]
pub(crate) static PROGRESS: std::sync::OnceLock<indicatif::ProgressBar> =
    std::sync::OnceLock::new();

/// Takes the progress display away while `write` writes whole lines.
pub(crate) fn beside_progress<T>(write: impl FnOnce() -> T) -> T {
    #[cfg(feature = "cli")]
    if let Some(bar) = PROGRESS.get() {
        return bar.suspend(write);
    }
    write()
}
