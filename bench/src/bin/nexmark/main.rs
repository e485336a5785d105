//! Nexmark's queries 0 to 22. `bench/nexmark/check` compares their results with those of SQL.

mod days;
mod joins;
mod rows;
mod windows;
mod winners;

use std::{path::PathBuf, process::ExitCode};

use serde::{Serialize, de::DeserializeOwned};
use stormglass::prelude::*;

// Rows with long text are made on one thread and freed on another, at which the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs one query
#[derive(clap::Args)]
struct Args {
    #[arg(value_parser = clap::value_parser!(u8).range(..=22))]
    query: u8,
    /// What `generate auctions` wrote
    input: PathBuf,
    /// The file that takes the results
    output: PathBuf,
    /// Keep reading as the files grow
    #[arg(long)]
    follow: bool,
}

impl Args {
    fn stream<T: DeserializeOwned>(&self, name: &str) -> Result<JsonLines<T>> {
        Ok(JsonLines::new([self.input.join(format!("{name}.jsonl"))])?.follow(self.follow))
    }

    fn output<T: Serialize>(&self) -> Result<JsonLinesSink<T>> {
        JsonLinesSink::file(&self.output)
    }
}

fn main() -> ExitCode {
    use self::{days::*, joins::*, rows::*, windows::*, winners::*};
    macro_rules! mains {
        ($($query:ident)*) => { [$((|| $query::main(|_| Ok(()))) as fn() -> ExitCode),*] };
    }
    let mains =
        mains!(Q0 Q1 Q2 Q3 Q4 Q5 Q6 Q7 Q8 Q9 Q10 Q11 Q12 Q13 Q14 Q15 Q16 Q17 Q18 Q19 Q20 Q21 Q22);
    // Without valid arguments, any topology's `main` prints the usage.
    mains[stormglass::args::<Args>().map_or(0, |args| args.query.into())]()
}
