//! The aggregates that estimate, against exact counts and a sort.

use std::collections::BTreeSet;

use fastrand::Rng;
use stormglass::{Fold, prelude::*, store::to_json};
use stormglass_tests::{Shards, seeds};

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Request {
    user: String,
    millis: i64,
}

topology! {
    #[semantics(exactly_once)]
    topology Requests(requests: Vec<Request>) {
        spout input: Shards<Request, TransactionalSpout> = Shards::new([0, 1].map(|nth| {
            Vec::from_iter(requests.iter().skip(nth).step_by(2).cloned())
        }));
        state stats: Opaque<(), (ApproxDistinct<Request, user: String>, Quantiles<Request, millis: i64>)>;

        input -> stats by global;
    }
}

/// Merges the tuples in groups of random sizes, of which each has been through a store.
fn folded<A: Fold<In: Sized> + Default>(tuples: &mut [A::In], rng: &mut Rng) -> A::Partial {
    rng.shuffle(tuples);
    let fold = A::default();
    let merge = |mut partial, other| {
        fold.merge(&mut partial, other);
        partial
    };
    let groups = tuples.chunks(rng.usize(1..=tuples.len())).map(|group| {
        let partial = group.iter().map(|it| fold.start(it, Time::MIN)).reduce(merge).unwrap();
        serde_json::from_str(&to_json(&partial).unwrap()).unwrap()
    });
    groups.reduce(merge).unwrap()
}

fn assert_within_a_hundredth(distribution: &Distribution, mut numbers: Vec<f64>) {
    numbers.sort_by(f64::total_cmp);
    assert_eq!(distribution.count(), numbers.len() as u64);
    for percent in 0..=100 {
        let exact = numbers[(percent * numbers.len()).div_ceil(100).saturating_sub(1)];
        let estimate = distribution.quantile(percent as f64 / 100.0);
        assert!(
            (estimate - exact).abs() <= exact.abs() * 0.010_001,
            "{percent}%: {estimate} for {exact}"
        );
    }
}

#[test]
fn distinct_counts_keep_their_stated_error_and_ignore_the_order() {
    let (mut rng, mut errors) = (Rng::with_seed(1), Vec::new());
    for count in [1, 2, 511, 512, 513].into_iter().chain((1..=20).map(|nth| nth * nth * 200 + 400))
    {
        let first = rng.u64(..1 << 60);
        let mut ids = Vec::from_iter((0..count + count / 4).map(|nth| first + nth % count));
        let [one, other] = [(); 2].map(|()| folded::<ApproxDistinct<u64>>(&mut ids, &mut rng));
        assert_eq!(to_json(&one).unwrap(), to_json(&other).unwrap());
        let estimate = ApproxDistinct::<u64>::finish(one).unwrap();
        match count {
            ..=512 => assert_eq!(estimate, count),
            _ => errors.push(estimate as f64 / count as f64 - 1.0),
        }
    }
    let standard = (errors.iter().map(|it| it * it).sum::<f64>() / errors.len() as f64).sqrt();
    assert!(standard < 0.01, "{errors:?}");
}

#[test]
fn damaged_registers_are_refused() {
    for registers in ["012".to_owned(), "z".repeat(1 << 14), " ".repeat(1 << 14)] {
        let json = serde_json::json!({ "registers": registers });
        let read = serde_json::from_value::<<ApproxDistinct<u64> as Fold>::Partial>(json);
        assert!(read.unwrap_err().to_string().contains("not the registers"));
    }
}

#[test]
fn quantiles_keep_their_stated_error_and_ignore_the_order() {
    for seed in seeds(40) {
        let mut rng = Rng::with_seed(seed);
        let (count, decades) = (rng.usize(1..500), rng.choice([1.0, 10.0, 600.0]).unwrap());
        let mut numbers = Vec::from_iter((0..count).map(|_| {
            10_f64.powf((rng.f64() - 0.5) * decades)
                * rng.choice([1.0, 1.0, -1.0, 0.0, -0.0]).unwrap()
        }));
        let [one, other] = [(); 2].map(|()| folded::<Quantiles<f64>>(&mut numbers, &mut rng));
        assert_eq!(to_json(&one).unwrap(), to_json(&other).unwrap());
        assert_within_a_hundredth(&one, numbers);
    }
}

#[test]
fn quantiles_take_every_float() {
    let (quantiles, numbers) =
        (Quantiles::<f64>::default(), [f64::NEG_INFINITY, 5e-324, f64::MAX, f64::INFINITY]);
    let mut all = quantiles.init(&-f64::NAN);
    numbers.iter().for_each(|it| quantiles.combine(&mut all, quantiles.init(it)));
    assert_eq!([0.2, 0.4, 0.6, 0.8].map(|share| all.quantile(share)), numbers);
    assert!([1.0, -0.1, 99.0, f64::NAN].iter().all(|&share| all.quantile(share).is_nan()));
}

#[test]
fn both_give_one_answer_whatever_the_workers_and_the_crashes() {
    let mut rng = Rng::with_seed(2);
    let requests = Vec::from_iter((0..1500).map(|_| Request {
        user: format!("user {}", rng.u16(..1000)),
        millis: rng.i64(-10..5000),
    }));
    let mut answers = Vec::from_iter(seeds(6).map(|seed| {
        let mut test = Requests::test(requests.clone());
        test.seed(seed).faults(2).crashes(2);
        test.run().unwrap().stats.get(()).unwrap().unwrap()
    }));
    answers.dedup();
    let [(users, millis)] = &answers[..] else { panic!("{answers:?}") };
    let exact = BTreeSet::from_iter(requests.iter().map(|it| &it.user)).len() as u64;
    assert!(exact > 512 && users.abs_diff(exact) < exact / 40, "{users} for {exact}");
    assert_within_a_hundredth(millis, requests.iter().map(|it| it.millis as f64).collect());
}
