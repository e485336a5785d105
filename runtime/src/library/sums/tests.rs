use fastrand::Rng;
use stormglass_core::internal::{
    api::{decode, encode},
    protocol::wire,
};

use crate::{Decimal, Fold, Mean, Result, Sum, Time};

/// Merges the terms in a random tree, and now and then stores or sends a part.
fn partial<F: Fold<In: Sized>>(fold: &F, terms: &[F::In], rng: &mut Rng) -> F::Partial {
    let mut parts = Vec::from_iter(terms.iter().map(|term| fold.start(term, Time::MIN)));
    while parts.len() > 1 {
        let part = parts.swap_remove(rng.usize(..parts.len()));
        let part = match rng.u8(..4) {
            0 => decode(&encode(&part).unwrap()).unwrap(),
            1 => wire::decode(&wire::encode(&part).unwrap()).unwrap(),
            _ => part,
        };
        let into = rng.usize(..parts.len());
        fold.merge(&mut parts[into], part);
    }
    parts.remove(0)
}

/// The value, after seeing that twenty orders store the same.
fn value<F: Fold<In: Sized> + Default>(terms: &[F::In]) -> Result<F::Value> {
    let stored = |seed| encode(&partial(&F::default(), terms, &mut Rng::with_seed(seed))).unwrap();
    (1..20).for_each(|seed| assert_eq!(stored(seed), stored(0)));
    F::finish(decode(&stored(0))?)
}

fn decimals(text: &str) -> Vec<Decimal> {
    text.split(' ').map(|it| it.parse().unwrap()).collect()
}

#[test]
fn floats_are_rounded_once() {
    let (least, half_step) = (f64::from_bits(1), f64::EPSILON / 2.0);
    for (terms, sum) in [
        (&[0.1; 10][..], 1.0),
        (&[1e100, 1.0, -1e100], 1.0),
        (&[1e308, 1e308, -1e308], 1e308),
        (&[1e308, 1e308], f64::INFINITY),
        (&[1e300, least, -1e300, least], 2.0 * least),
        (&[1.0, half_step], 1.0),
        (&[1.0, half_step, least], 1.0 + f64::EPSILON),
        (&[-1.0, -half_step, -1e-30], -1.0 - f64::EPSILON),
        (&[9_007_199_254_740_992.0, 1.0, 1.0], 9_007_199_254_740_994.0),
        (&[0.0, 1e-300, -1e-300], 0.0),
        (&[f64::INFINITY, 1.0, f64::INFINITY], f64::INFINITY),
        (&[f64::INFINITY, 1.0, f64::NEG_INFINITY], f64::NAN),
    ] {
        assert_eq!(value::<Sum<f64>>(terms).unwrap().to_bits(), sum.to_bits(), "{terms:?}");
    }
    assert_eq!(value::<Sum<f32>>(&[16_777_216.0, 1.0, 1e-30]).unwrap(), 16_777_218.0);
}

#[test]
fn any_two_floats_give_what_the_processor_does() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..2000 {
        let first = rng.u64(..);
        let second = if rng.bool() { rng.u64(..) } else { first ^ rng.u64(..) & !(0x7c << 56) };
        let [a, b] = [first, second].map(f64::from_bits);
        let [c, d] = [first, second].map(|bits| f32::from_bits((bits >> 32) as u32));
        let wide =
            Sum::<f64>::finish(partial(&Sum::<f64>::default(), &[a, b, a, -a], rng)).unwrap();
        let narrow =
            Sum::<f32>::finish(partial(&Sum::<f32>::default(), &[c, d, d, -d], rng)).unwrap();
        assert!(wide == a + b || !(a + b).is_finite(), "{a:e} + {b:e} is not {wide:e}");
        assert!(narrow == c + d || !(c + d).is_finite(), "{c:e} + {d:e} is not {narrow:e}");
    }
}

#[test]
fn a_sum_that_is_a_float_is_stored_as_one() {
    let stored = |terms: &[f64]| {
        encode(&partial(&Sum::<f64>::default(), terms, &mut Rng::with_seed(0))).unwrap()
    };
    assert_eq!(stored(&[0.1, 0.1]), "0.2");
    assert_eq!(stored(&[0.1, 0.2]), "0.3000000000000000166533453693773481063544750213623046875");
    assert_eq!(stored(&[9_007_199_254_740_992.0, 1.0]), "9007199254740993.00000000");
    assert_eq!(Sum::<f32>::finish(decode("0.1").unwrap()).unwrap(), 0.1);
    assert_eq!(
        Mean::<u8>::finish(decode(r#"{"count":4,"sum":10.0}"#).unwrap()).unwrap().mean(),
        2.5
    );
}

#[test]
fn decimals_keep_their_places() {
    let most = Decimal::MAX;
    for (terms, sum) in [
        ("0.1 0.2 -0.3", "0.0"),
        ("19.99 0.01 -25", "-5.00"),
        ("9007199254740993 0", "9007199254740993"),
        (
            &format!("{most} {most} 0.0000000000000000000000000001 -{most} -{most}"),
            "0.0000000000000000000000000001",
        ),
        (
            "-100000000000000000000 -0.123456785 -0.0000000000000000000000000001",
            "-100000000000000000000.12345679",
        ),
        (&format!("{most} 0.25 -0.25"), &most.to_string()),
    ] {
        assert_eq!(value::<Sum<Decimal>>(&decimals(terms)).unwrap().to_string(), sum);
    }
    let error = value::<Sum<Decimal>>(&decimals(&format!("{most} 0.5"))).unwrap_err().to_string();
    assert!(error.contains("79228162514264337593543950335.5 does not fit"), "{error}");
}

#[test]
fn a_signed_sum_may_leave_its_range_on_the_way() {
    assert_eq!(value::<Sum<i64>>(&[i64::MAX, i64::MAX, -i64::MAX]).unwrap(), i64::MAX);
    assert!(value::<Sum<i8>>(&[100, 100]).unwrap_err().to_string().contains("does not fit `i8`"));
}

#[test]
fn means_are_of_exact_sums() {
    assert_eq!(value::<Mean<f64>>(&[1e100, 3.0, -1e100]).unwrap().mean(), 1.0);
    assert_eq!(value::<Mean<i64>>(&[i64::MAX, 4, i64::MIN]).unwrap().mean(), 1.0);
    assert_eq!(value::<Mean<u128>>(&[u128::MAX; 2]).unwrap().mean(), u128::MAX as f64);
    assert_eq!(value::<Mean<Decimal>>(&decimals("0.1 0.2")).unwrap().mean(), 0.15);
}
