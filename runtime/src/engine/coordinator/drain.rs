//! The end of a run: flush until all is calm, close the windows, and commit a last round.

use std::time::Duration;

use super::summary::Summary;
use crate::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(super) enum Stage {
    #[default]
    Reading,
    /// The sources have ended. Bolts flush, and replays go on.
    Flushing,
    /// All windows close.
    Closing,
    /// Nothing moves any more. One round remains, for the states that live in their tasks.
    Last,
    /// Sinks publish what is left.
    Publishing,
}

#[derive(Default)]
pub(super) struct Drain {
    pub stage: Stage,
    /// Whether the last round left nothing pending, so that ticks can release nothing.
    pub quiet: bool,
    fed_back: (u64, u64),
    /// The wait before the next round. It grows while the stage stays.
    pub rest: Duration,
}

impl Drain {
    /// Takes in a committed round. `closes` is whether the end of the input is to close windows.
    pub fn advance(&mut self, summary: &Summary, closes: bool) {
        let round = &summary.round;
        self.quiet = !summary.unfinished && summary.pending == 0;
        // The counts are taken at different moments, so they must also equal the round before's.
        let (sent, taken) = summary.fed_back;
        let cycles_rest = sent == taken && self.fed_back == summary.fed_back;
        self.fed_back = summary.fed_back;
        let calm = self.quiet && cycles_rest && !round.ticking && !summary.advanced;
        let closed = !summary.fired && round.watermarks.iter().all(|&time| time == Time::MAX);
        let stage = match self.stage {
            Stage::Reading if !summary.unfinished => Stage::Flushing,
            Stage::Flushing if calm && closes => Stage::Closing,
            Stage::Flushing if calm => Stage::Last,
            Stage::Closing if calm && closed => Stage::Last,
            Stage::Last => Stage::Publishing,
            stage => stage,
        };
        let moved = stage != self.stage || summary.fired;
        self.rest = if moved { Duration::ZERO } else { self.rest * 2 + Duration::from_micros(500) };
        self.rest = self.rest.min(Duration::from_secs(1));
        self.stage = stage;
    }
}
