//! Latencies, counted in fixed buckets so that those of several tasks add up.

use std::{collections::BTreeMap, ops::AddAssign, time::Duration};

use serde::{Deserialize, Serialize};

/// The buckets that are shown, up to 100 s, and all, up to 11 days.
const SHOWN: usize = 28;
const BUCKETS: usize = 40;
/// The equal parts of a bucket, which are counted apart. The end of each is within 10% of its start.
const PARTS: u64 = 16;

/// In nanoseconds: 100, 250, 500, 1,000, and so on.
const BOUNDS: [u64; BUCKETS] = {
    let (mut bounds, mut index) = ([0; BUCKETS], 0);
    while index < BUCKETS {
        bounds[index] = [100, 250, 500][index % 3] * 10u64.pow(index as u32 / 3);
        index += 1;
    }
    bounds
};

/// The start and the width of a bucket.
fn span(bucket: usize) -> (u64, u64) {
    let start = bucket.checked_sub(1).map_or(0, |before| BOUNDS[before]);
    (start, BOUNDS[bucket] - start)
}

/// A distribution of durations.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram {
    /// By the number of a part.
    parts: BTreeMap<u64, u64>,
    count: u64,
    sum: Duration,
}

impl Histogram {
    /// Records `count` durations that add up to `total`, as if each were their mean.
    pub(crate) fn record(&mut self, total: Duration, count: u64) {
        let Some(mean) = total.as_nanos().checked_div(count.into()) else { return };
        let mean = mean.clamp(1, BOUNDS[BUCKETS - 1].into()) as u64;
        let bucket = BOUNDS.partition_point(|&bound| bound < mean);
        let (start, width) = span(bucket);
        *self
            .parts
            .entry(bucket as u64 * PARTS + (mean - start - 1) * PARTS / width)
            .or_default() += count;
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

    /// Three bounds for each power of ten from 100 ns to 100 s, and how many durations are no longer than each.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        let within =
            |buckets: u64| self.parts.range(..buckets * PARTS).map(|(_, count)| count).sum();
        (1..)
            .zip(&BOUNDS[..SHOWN])
            .map(move |(buckets, &bound)| (Duration::from_nanos(bound), within(buckets)))
    }

    /// The duration that this share of all, from 0 to 1, is no longer than. From 100 ns to 11 days, it is
    /// right to within 5%. It is `None` if the histogram is empty.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let (rank, mut within) = (self.count as f64 * share.min(1.0), 0);
        let (part, _) = self.parts.iter().find(|(_, count)| {
            within += **count;
            within as f64 >= rank
        })?;
        let (start, width) = span((part / PARTS) as usize);
        Some(Duration::from_nanos(start + width * (part % PARTS * 2 + 1) / (PARTS * 2)))
    }

    /// What was recorded after `earlier`, which is a copy of this histogram.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let parts = self.parts.iter().map(|(part, count)| {
            (*part, count.saturating_sub(*earlier.parts.get(part).unwrap_or(&0)))
        });
        Self {
            parts: parts.filter(|(_, count)| *count > 0).collect(),
            count: self.count.saturating_sub(earlier.count),
            sum: self.sum.saturating_sub(earlier.sum),
        }
    }
}

impl AddAssign<&Self> for Histogram {
    fn add_assign(&mut self, other: &Self) {
        other.parts.iter().for_each(|(part, more)| *self.parts.entry(*part).or_default() += more);
        self.count += other.count;
        self.sum = self.sum.saturating_add(other.sum);
    }
}

#[test]
fn quantiles_and_buckets_agree_with_a_sorted_list() {
    let mut random = fastrand::Rng::with_seed(1);
    assert_eq!(Histogram::default().quantile(0.5), None);
    for _ in 0..200 {
        let (mut earlier, scale) = (Histogram::default(), 10f64.powf(2.0 + random.f64() * 11.0));
        earlier.record(Duration::from_secs(7), 2);
        let mut all = earlier.clone();
        let mut nanos = Vec::from_iter(
            (0..random.usize(1..200)).map(|_| (scale * (1.0 + random.f64() * 30.0)) as u64),
        );
        nanos.extend(BOUNDS.iter().find(|bound| **bound as f64 > scale));
        nanos.sort_unstable();
        nanos.iter().for_each(|&nanos| all.record(Duration::from_nanos(nanos), 1));
        let histogram = all.since(&earlier);
        for share in [0.01, 0.5, 0.99, 1.0] {
            let truth = nanos[(nanos.len() as f64 * share).ceil() as usize - 1] as f64;
            let found = histogram.quantile(share).unwrap().as_nanos() as f64;
            assert!((found / truth - 1.0).abs() <= 0.05, "{found} for {truth}");
        }
        for (bound, count) in histogram.buckets() {
            assert_eq!(
                count as usize,
                nanos.partition_point(|&it| u128::from(it) <= bound.as_nanos())
            );
        }
    }
}

#[test]
fn a_duration_past_the_last_bound_is_only_in_the_count_and_the_sum() {
    let (mut histogram, millis) = (Histogram::default(), Duration::from_millis);
    histogram.record(millis(4 * 98), 98);
    let earlier = histogram.clone();
    histogram.record(millis(1000), 1);
    histogram.record(millis(1_000_000), 1);
    assert_eq!((histogram.buckets().last(), histogram.count()), (Some((millis(100_000), 99)), 100));
    assert_eq!(histogram.since(&earlier).sum(), millis(1_001_000));
}
