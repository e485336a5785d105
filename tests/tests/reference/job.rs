//! What a seed generates: the input, two stages, and the logic that a user would have written.
//! Times are in microseconds.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

pub const MINUTE: i64 = 60_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tuple {
    pub key: u8,
    /// Follows from all that led to it, so one turn out of order changes all later tuples.
    pub digest: u64,
    /// The digest of the spout's tuple that it comes of, or 0.
    pub source: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Keyed,
    Sliding,
    Sessions,
    Counts,
    Join,
}

#[derive(Clone, Copy, Debug)]
pub struct Stage {
    pub kind: Kind,
    /// In minutes or tuples: of a window, of a session's gap, or the most of a timer's delay.
    pub length: i64,
    pub every: i64,
    /// Whether some timers set themselves again for ever.
    pub beats: bool,
}

#[derive(Clone, Debug)]
pub struct Spout {
    pub lag: i64,
    pub partitions: Vec<Vec<(i64, Tuple)>>,
}

/// The first two spouts feed the first stage. That and the third spout feed the second.
#[derive(Clone, Debug)]
pub struct Job {
    pub spouts: [Spout; 3],
    pub stages: [Stage; 2],
}

impl Job {
    pub fn new(rng: &mut Rng, kinds: [Kind; 2]) -> Self {
        let (keys, has_gaps, has_strays) = (rng.u8(1..6), rng.u8(..3) == 0, rng.u8(..3) == 0);
        let partition = |rng: &mut Rng| {
            let mut now = rng.i64(-10..10);
            let tuples = (0..rng.usize(..14)).map(|_| {
                now += if has_gaps && rng.u8(..10) == 0 { rng.i64(50..150) } else { rng.i64(0..3) };
                let off = match rng.u8(..16) {
                    0 if has_strays => rng.i64(1..4) * 20_000_000,
                    1 if has_strays => -20_000_000,
                    2..5 => -rng.i64(0..12),
                    _ => 0,
                };
                let digest = rng.u64(1..);
                ((now + off) * MINUTE, Tuple { key: rng.u8(..keys), digest, source: digest })
            });
            tuples.collect()
        };
        let spouts = [3, 2, 2].map(|most| Spout {
            lag: rng.i64(0..5) * MINUTE,
            partitions: (0..rng.usize(1..=most)).map(|_| partition(rng)).collect(),
        });
        let stages = kinds.map(|kind| {
            let length = rng.i64(1..8);
            // A beat would rightly go on through the years that strays in a row confirm.
            Stage { kind, length, every: rng.i64(1..=length), beats: !has_strays && rng.bool() }
        });
        Self { spouts, stages }
    }
}

pub fn mix(digest: u64, other: u64) -> u64 {
    Rng::with_seed(digest.rotate_left(17) ^ other).u64(..)
}

/// What each bolt does: it passes a tuple on, and now and then a second under another key.
pub fn spread(tuple: Tuple) -> Vec<Tuple> {
    let twin = Tuple { key: tuple.key / 2, digest: mix(tuple.digest, 1), ..tuple };
    if tuple.digest.is_multiple_of(4) { vec![tuple, twin] } else { vec![tuple] }
}

pub fn window(key: u8, [start, end]: [i64; 2], value: u64) -> Tuple {
    Tuple { key, digest: mix(mix(value, start.cast_unsigned()), end.cast_unsigned()), source: 0 }
}

/// What keyed logic keeps.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Kept {
    key: u8,
    digest: u64,
    /// The timers that it may still set from a timer.
    queued: u8,
}

pub enum Effect {
    Emit(Tuple),
    SetTimer(i64),
    AddTimer(i64),
    CancelTimers,
    Remove,
}

impl Stage {
    pub fn on_tuple(&self, kept: &mut Kept, tuple: Tuple, time: i64, is_late: bool) -> Vec<Effect> {
        kept.key = tuple.key;
        kept.digest =
            mix(mix(kept.digest, tuple.digest), time.cast_unsigned() ^ u64::from(is_late));
        let mut rng = Rng::with_seed(kept.digest);
        let due = time + rng.i64(0..=self.length) * MINUTE;
        kept.queued = rng.u8(..4);
        let mut effects = vec![Effect::Emit(Tuple { digest: kept.digest, ..tuple })];
        effects.extend(match rng.u8(..10) {
            0..3 => Some(Effect::SetTimer(due)),
            3..7 => Some(Effect::AddTimer(due)),
            7 => Some(Effect::CancelTimers),
            8 => Some(Effect::Remove),
            _ => None,
        });
        effects
    }

    pub fn on_timer(&self, kept: &mut Kept, time: i64) -> Vec<Effect> {
        kept.digest = mix(kept.digest, time.cast_unsigned());
        let mut rng = Rng::with_seed(kept.digest);
        let mut effects =
            vec![Effect::Emit(Tuple { key: kept.key, digest: kept.digest, source: 0 })];
        if kept.queued > 0 {
            kept.queued -= 1;
            effects.push(Effect::AddTimer(time + rng.i64(-1..=self.length) * MINUTE));
        } else if self.beats && kept.key == 0 {
            effects.push(Effect::SetTimer(time + (self.length + 3) * MINUTE));
        } else if rng.u8(..4) == 0 {
            effects.push(Effect::Remove);
        }
        effects
    }
}
