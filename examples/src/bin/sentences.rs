//! Storm's classic reliable spout: it keeps each sentence until it is acked, and emits it again
//! when it fails.

use std::{collections::HashMap, process::ExitCode};

use stormglass::prelude::*;
use uuid::Uuid;

const SENTENCES: [&str; 4] = [
    "the glass is falling",
    "the wind backs to the south",
    "a swell runs before the storm",
    "the boats stay in the harbour",
];

/// Sends random sentences through a bolt that fails now and then, and shows that all arrive
#[derive(clap::Args)]
struct Args {
    /// How many sentences to send
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// The chance in a hundred that the bolt fails
    #[arg(long, value_name = "PERCENT", default_value_t = 5)]
    failures: u64,
}

struct RandomSentences {
    left: u64,
    pending: HashMap<Uuid, &'static str>,
}

impl Spout for RandomSentences {
    type Out = &'static str;
    type Id = Uuid;

    fn next(&mut self, out: &mut SpoutOutput<Uuid, &'static str>) -> Result<Next> {
        if self.left == 0 {
            return Ok(Next::Exhausted);
        }
        self.left -= 1;
        // Unlike `Uuid::new_v4`, the feed's randomness follows the seed of a test.
        let id = Uuid::from_u64_pair(out.random(), out.random());
        let sentence = SENTENCES[out.random() as usize % SENTENCES.len()];
        self.pending.insert(id, sentence);
        out.emit(id, sentence);
        Ok(Next::More)
    }

    fn ack(&mut self, id: Uuid) {
        self.pending.remove(&id);
    }

    fn fail(
        &mut self,
        id: Uuid,
        _: &Failure,
        out: &mut SpoutOutput<Uuid, &'static str>,
    ) -> Result<()> {
        out.emit(id, self.pending[&id]);
        Ok(())
    }
}

struct Flaky {
    failures: u64,
}

impl Bolt for Flaky {
    type In = &'static str;
    type Out = &'static str;

    fn execute(&mut self, sentence: &'static str, out: &mut impl Emit<&'static str>) -> Result<()> {
        if out.random() % 100 < self.failures {
            return Err(Error::new("bad luck"));
        }
        out.emit(sentence);
        Ok(())
    }
}

topology! {
    #[semantics(at_least_once, max_pending = 1000, retries = 10)]
    topology Sentences(args: Args) {
        spout sentences: RandomSentences =
            RandomSentences { left: args.count, pending: HashMap::new() };
        bolt flaky: Flaky = Flaky { failures: args.failures };
        state arrived: NonTransactional<(), Count>;

        sentences -> flaky by shuffle -> arrived by global;
    }
}

fn main() -> ExitCode {
    Sentences::main(|done| {
        let counters = |node| done.counters(node).unwrap_or_default();
        let (spout, bolt) = (counters("sentences"), counters("flaky"));
        for (what, count) in [
            ("sent", spout.emitted - spout.replayed),
            ("failed", bolt.failed),
            ("replayed", spout.replayed),
            ("acked", spout.acked),
            ("arrived", done.arrived.get(())?.unwrap_or(0)),
        ] {
            println!("{what}\t{count}");
        }
        Ok(())
    })
}
