//! A number of any size, as units of a power of its radix.

use num_bigint::BigInt;

#[derive(Clone)]
pub enum Scaled<const RADIX: u8> {
    Small { units: Units, exponent: i32 },
    Big { units: Box<BigInt>, exponent: i32 },
}

/// An `i128` by itself would pad each sum, and all that holds one, to a multiple of 16 bytes.
#[derive(Clone, Copy)]
#[repr(Rust, packed(8))]
pub struct Units(pub i128);

impl<const RADIX: u8> Scaled<RADIX> {
    pub fn new(units: BigInt, exponent: i32) -> Self {
        match i128::try_from(&units) {
            Ok(units) => Self::Small { units: Units(units), exponent },
            Err(_) => Self::Big { units: Box::new(units), exponent },
        }
    }

    pub fn parts(&self) -> (BigInt, i32) {
        match self {
            Self::Small { units, exponent } => (units.0.into(), *exponent),
            Self::Big { units, exponent } => (BigInt::clone(units), *exponent),
        }
    }

    /// The sum has the lesser exponent.
    #[inline]
    pub fn add(&mut self, other: &Self) {
        if let (Self::Small { units, exponent }, &Self::Small { units: more, exponent: others }) =
            (&mut *self, other)
            && let least = others.min(*exponent)
            && let Some(own) = Self::raise(units.0, exponent.abs_diff(least))
            && let Some(sum) =
                Self::raise(more.0, others.abs_diff(least)).and_then(|it| it.checked_add(own))
        {
            (*units, *exponent) = (Units(sum), least);
        } else {
            self.add_big(other);
        }
    }

    #[inline]
    fn raise(units: i128, by: u32) -> Option<i128> {
        match RADIX {
            _ if by == 0 => Some(units),
            2 => (by < units.unsigned_abs().leading_zeros()).then(|| units << by),
            _ => units.checked_mul(i128::from(RADIX).checked_pow(by)?),
        }
    }

    #[cold]
    fn add_big(&mut self, other: &Self) {
        let terms = [self.parts(), other.parts()];
        let least = terms[0].1.min(terms[1].1);
        let raised = terms.map(|(units, exponent)| match (RADIX, exponent.abs_diff(least)) {
            (2, by) => units << by,
            (_, by) => units * BigInt::from(RADIX).pow(by),
        });
        *self = Self::new(raised.into_iter().sum(), least);
    }
}

/// `digits`, of which the last `places` come after the point.
pub fn with_point(digits: &BigInt, places: u32) -> String {
    let (sign, places) = (if *digits < BigInt::ZERO { "-" } else { "" }, places as usize);
    let mut text = format!("{sign}{:0>1$}", digits.magnitude().to_string(), places + 1);
    if places > 0 {
        text.insert(text.len() - places, '.');
    }
    text
}

/// The inverse of [`with_point`].
pub fn without_point(text: &str) -> Option<(BigInt, u16)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    Some(([whole, fraction].concat().parse().ok()?, fraction.len().try_into().ok()?))
}
