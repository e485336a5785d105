//! The log of a generated binary, on stderr.

use std::io::{self, Write};

use clap::ValueEnum;
use stormglass_core::internal::worker::SPAN_TARGET;
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::{Error, Result, beside_progress};

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum LogFormat {
    #[default]
    Text,
    Json,
}

struct Stderr;

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        beside_progress(|| io::stderr().write_all(line)).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A subscriber that the program has set already stays.
pub(super) fn start(format: LogFormat) -> Result<()> {
    let wanted = std::env::var("RUST_LOG").ok().filter(|wanted| !wanted.is_empty());
    let mut filter: Targets = wanted.as_deref().unwrap_or("warn").parse().map_err(|error| {
        Error::from(error).context("RUST_LOG must be like `info` or `warn,my_crate=debug`")
    })?;
    if filter.default_level().is_none() {
        filter = filter.with_default(Level::WARN);
    }
    let log = tracing_subscriber::registry().with(filter.with_target(SPAN_TARGET, Level::ERROR));
    let lines = fmt::layer().with_writer(|| Stderr);
    drop(match format {
        LogFormat::Text => log.with(lines.with_target(false)).try_init(),
        LogFormat::Json => {
            log.with(lines.json().flatten_event(true).with_span_list(false)).try_init()
        }
    });
    Ok(())
}

/// Writes the error that ends the run. No filter can hide it.
pub(super) fn fatal(format: LogFormat, error: &Error) {
    let line = match format {
        LogFormat::Text => format!("error: {error}"),
        LogFormat::Json => {
            let now = crate::Time::from(std::time::SystemTime::now());
            serde_json::json!({ "timestamp": now, "level": "ERROR", "message": error.to_string() })
                .to_string()
        }
    };
    // With stderr closed too, the status is all that can be said.
    drop(writeln!(io::stderr(), "{line}"));
}
