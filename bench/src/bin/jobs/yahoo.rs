//! The Yahoo streaming benchmark's job.

use stormglass::prelude::*;
use stormglass_bench::events::partitions;
use stormglass_bench::yahoo::{self, AdEvent, Campaigns, View};
use uuid::Uuid;

use crate::Args;

struct Views(Campaigns);

impl Bolt for Views {
    type In = AdEvent;
    type Out = View;

    fn execute(&mut self, event: AdEvent, out: &mut impl Emit<View>) -> Result<()> {
        if let Some(view) = self.0.view(&event) {
            out.emit(view);
        }
        Ok(())
    }
}

fn line(window: Window<Uuid, u64>) -> String {
    yahoo::line(window.start.as_millis() as u64, window.key, window.value)
}

macro_rules! yahoo {
    ($($semantics:ident: $name:ident),*) => {$(
        topology! {
            #[semantics($semantics)]
            pub topology $name(args: Args) {
                spout events: JsonLines<AdEvent> = JsonLines::new(partitions(&args.input))?;
                #[event_time(time)]
                bolt views: Views = Views(Campaigns::load(&args.input)?);
                #[window("10s")]
                state counts: Opaque<Uuid, Count>;
                bolt lines: Map<Window<Uuid, u64>, String> = Map::new(line);
                sink output: LineSink<String> = LineSink::stdout();

                events.Good -> views;
                events.Bad -> _;
                views -> counts by fields(campaign);
                counts -> lines;
                counts.Late -> _;
                lines -> output;
            }
        }
    )*};
}

yahoo!(at_most_once: AtMostOnce, exactly_once: ExactlyOnce);
