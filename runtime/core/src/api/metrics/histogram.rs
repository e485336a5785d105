//! Latencies, counted in fixed buckets so that those of several tasks add up.

use std::{ops::AddAssign, time::Duration};

use serde::{Deserialize, Serialize};

const BUCKETS: usize = 28;

/// In nanoseconds: 100, 250, 500, 1,000, .. up to 100 s.
const BOUNDS: [u64; BUCKETS] = {
    let (mut bounds, mut index) = ([0; BUCKETS], 0);
    while index < BUCKETS {
        bounds[index] = [100, 250, 500][index % 3] * 10u64.pow(index as u32 / 3);
        index += 1;
    }
    bounds
};

/// A distribution of durations, in three buckets for each power of ten from 100 ns to 100 s.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram {
    buckets: [u64; BUCKETS],
    count: u64,
    sum: Duration,
}

impl Histogram {
    /// Records `count` durations that add up to `total`, as if each were their mean.
    pub(crate) fn record(&mut self, total: Duration, count: u64) {
        let Some(mean) = total.as_nanos().checked_div(count.into()) else { return };
        let bucket = BOUNDS.partition_point(|&bound| u128::from(bound) < mean);
        self.buckets.get_mut(bucket).into_iter().for_each(|bucket| *bucket += count);
        self.count += count;
        self.sum = self.sum.saturating_add(total);
    }

    /// How many durations it holds.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Their sum.
    pub fn sum(&self) -> Duration {
        self.sum
    }

    /// Each bucket's upper bound, and how many durations are no longer than that.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        BOUNDS.into_iter().zip(self.buckets).scan(0, |within, (bound, count)| {
            *within += count;
            Some((Duration::from_nanos(bound), *within))
        })
    }

    /// An estimate of the duration that this share of all, from 0 to 1, is no longer than. It is
    /// `None` if the histogram is empty, and 100 s at most.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let rank = (self.count as f64 * share.min(1.0)).max(f64::MIN_POSITIVE);
        let mut below = (Duration::ZERO, 0);
        for (bound, within) in self.buckets() {
            if within as f64 >= rank {
                let part = (rank - below.1 as f64) / (within - below.1) as f64;
                return Some(below.0 + (bound - below.0).mul_f64(part));
            }
            below = (bound, within);
        }
        (self.count > 0).then_some(below.0)
    }

    /// What was recorded after `earlier`, which is a copy of this histogram.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            buckets: std::array::from_fn(|at| self.buckets[at].saturating_sub(earlier.buckets[at])),
            count: self.count.saturating_sub(earlier.count),
            sum: self.sum.saturating_sub(earlier.sum),
        }
    }
}

impl AddAssign<&Self> for Histogram {
    fn add_assign(&mut self, other: &Self) {
        self.buckets.iter_mut().zip(other.buckets).for_each(|(bucket, more)| *bucket += more);
        self.count += other.count;
        self.sum = self.sum.saturating_add(other.sum);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_lie_in_the_right_bucket() {
        let (mut histogram, millis) = (Histogram::default(), Duration::from_millis);
        assert_eq!(histogram.quantile(0.5), None);
        histogram.record(millis(4 * 98), 98);
        let earlier = histogram.clone();
        histogram.record(millis(1000), 1);
        histogram.record(millis(1_000_000), 1);
        assert_eq!(histogram.quantile(0.49), Some(Duration::from_micros(3750)));
        assert_eq!(histogram.quantile(0.99), Some(millis(1000)));
        assert_eq!(histogram.quantile(1.0), Some(millis(100_000)));
        assert_eq!(histogram.buckets().last(), Some((millis(100_000), 99)));
        assert_eq!(histogram.since(&earlier).sum(), millis(1_001_000));
    }
}
