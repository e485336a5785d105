//! The flags that look at a store or move it, in place of a run.

use std::{
    io::{BufWriter, Write},
    time::Duration,
};

use clap::Args;
use stormglass_core::internal::{ledger::tools, protocol::Plan};
use stormglass_kit::redact;

use super::stdout_failed;
use crate::{Error, Result, Time, store};

#[derive(Args)]
#[command(next_help_heading = "The store, in place of a run", about = None, long_about = None)]
#[group(id = "store_tool", multiple = false, requires = "state", conflicts_with_all = ["explain", "graph"])]
pub(super) struct Tool {
    /// Print a state of --state as JSON Lines. The job may be running
    #[arg(long, value_name = "STATE")]
    print_state: Option<String>,
    /// Copy all of --state into this empty store, of any kind. The job may be running
    #[arg(long, value_name = "PATH|URL", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    copy_state: Option<String>,
    /// Drop one state of --state, so that the next run starts it empty
    #[arg(long, value_name = "STATE")]
    reset_state: Option<String>,
    /// Take event time in --state back to this, after a wrong time has carried it off
    #[arg(long, value_name = "TIME")]
    rewind_time: Option<Time>,
}

impl Tool {
    pub fn is_asked(&self) -> bool {
        self.print_state.is_some()
            || self.copy_state.is_some()
            || self.reset_state.is_some()
            || self.rewind_time.is_some()
    }

    pub fn apply(&self, location: &str, plan: &Plan) -> Result<()> {
        // Opening a SQLite file would create it.
        if !location.contains("://") && !std::path::Path::new(location).exists() {
            return Err(Error::permanent(format_args!("there is no store at {location}")));
        }
        let store = &mut store::open(location)?;
        if let Some(state) = &self.print_state {
            let mut stdout = BufWriter::new(std::io::stdout().lock());
            let pause = || std::thread::sleep(Duration::from_millis(10));
            let print = &mut |line: &str| writeln!(stdout, "{line}").map_err(stdout_failed);
            tools::print(store, (plan, state), &pause, print)?;
            stdout.flush().map_err(stdout_failed)?;
        } else if let Some(other) = &self.copy_state {
            tools::copy(store, &mut store::open(other)?, plan)
                .map_err(|error| error.context(format_args!("cannot copy to {}", redact(other))))?;
        } else if let Some(state) = &self.reset_state {
            tools::reset(store, plan, state)?;
        } else if let Some(time) = self.rewind_time {
            tools::rewind(store, plan, time)?;
        }
        Ok(())
    }
}
