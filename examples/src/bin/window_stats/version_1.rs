//! The windows that version 1 has stored.

use serde::Deserialize;
use stormglass::Decimal;

/// A count, and a sum with its rounding error.
#[derive(Deserialize)]
pub struct FloatTotals(u64, (f64, f64));

impl From<FloatTotals> for (u64, Decimal) {
    fn from(FloatTotals(count, (sum, error)): FloatTotals) -> Self {
        let beyond = if sum < 0.0 { Decimal::MIN } else { Decimal::MAX };
        (count, Decimal::try_from(sum + error).unwrap_or(beyond))
    }
}
