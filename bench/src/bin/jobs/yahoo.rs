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

topology! {
    #[semantics(exactly_once | at_most_once)]
    pub topology Yahoo(args: Args) {
        spout events: JsonLines<AdEvent> = JsonLines::new(partitions(&args.input))?;
        #[event_time(time)]
        bolt views: Views = Views(Campaigns::load(&args.input)?);
        #[window("10s")]
        state counts: Opaque<Uuid, Count>;
        bolt lines(window: Window<Uuid, u64>) -> String {
            emit!(yahoo::line(window.start.as_millis() as u64, window.key, window.value));
        }
        sink output: LineSink<String> = LineSink::stdout();

        events.Good -> views -> counts by fields(campaign) -> lines -> output;
        events.Bad -> _;
        counts.Late -> _;
    }
}
