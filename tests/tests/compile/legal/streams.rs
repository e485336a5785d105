//! Named streams and inputs, fan-out, feedback, dead letters and async bolts.

use std::time::Duration;

use stormglass::prelude::*;

use super::{Numbers, Out, published};

/// It is not `Clone`: only the stream that fans out must be.
enum Sorted {
    Small(u32),
    Large(String),
    Zero(()),
}

fn sort(number: u32) -> Sorted {
    match number {
        0 => Sorted::Zero(()),
        1..4 => Sorted::Small(number),
        _ => Sorted::Large(number.to_string()),
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Either {
    Number(u32),
    Text(String),
}

topology! {
    #[semantics(exactly_once)]
    topology Named {
        spout numbers: Numbers;
        bolt sort: Map<u32, Sorted> = Map::new(sort);
        bolt merge: Filter<Either> = Filter::new(|_| true);
        sink out: Out<Either>;

        numbers -> sort;
        sort.Small -> merge.Number by fields(self);
        sort.Small -> out.Number;
        sort.Large -> merge.Text;
        sort.Zero -> _;
        merge -> out;
    }
}

#[test]
fn streams_and_inputs_are_variants() {
    let numbers = [1, 1, 2, 2, 3, 3].map(Either::Number);
    let texts = ["4", "5"].map(|text| Either::Text(text.into()));
    let wanted: Vec<_> = numbers.into_iter().chain(texts).collect();
    assert_eq!(published::<Either>(Named::test(), "out"), wanted);
}

enum Halved {
    Even(u32),
    Odd(u32),
}

fn halve(number: u32) -> Halved {
    if number > 0 && number.is_multiple_of(2) {
        Halved::Even(number / 2)
    } else {
        Halved::Odd(number)
    }
}

topology! {
    #[semantics(at_least_once)]
    topology Cycle {
        sink out: Out<u32>;
        bolt halve: Map<u32, Halved> = Map::new(halve);
        spout numbers: Numbers;

        #[unanchored]
        halve.Odd -> out;
        #[feedback]
        halve.Even -> halve by shuffle;
        numbers -> halve;
    }
}

#[test]
fn a_marked_cycle_runs_and_statements_come_in_any_order() {
    assert_eq!(published::<u32>(Cycle::test(), "out"), [0, 1, 1, 1, 3, 5]);
}

#[derive(Default)]
struct RefuseOdd;

impl Bolt for RefuseOdd {
    type In = u32;
    type Out = ();

    fn execute(&mut self, number: u32, _: &mut impl Emit<()>) -> Result<()> {
        if number % 2 == 1 { Err(Error::permanent("odd")) } else { Ok(()) }
    }
}

topology! {
    #[semantics(at_least_once, timeout = "10s", max_pending = 100, retries = 0, batch = "1s")]
    topology Letters {
        spout numbers: Numbers;
        spout ignored: Numbers;
        #[tick("1s")]
        #[blocking]
        bolt refuse: RefuseOdd;
        bolt open: Map<DeadLetter<u32>, u32> = Map::new(|letter: DeadLetter<u32>| letter.tuple);
        sink out: Out<u32>;

        numbers -> refuse;
        ignored -> refuse;
        #[dead_letters]
        numbers -> open by fields(tuple);
        #[dead_letters]
        ignored -> _;
        open -> out;
    }
}

#[test]
fn dead_letters_have_an_edge_of_their_own() {
    assert_eq!(published::<u32>(Letters::test(), "out"), [1, 3, 5]);
}

#[derive(Default)]
struct Lookup;

impl AsyncBolt for Lookup {
    type In = Either;
    type Out = Sorted;

    async fn execute(&self, input: Either) -> Result<Vec<Sorted>> {
        Ok(match input {
            Either::Number(number) => vec![sort(number)],
            Either::Text(text) => vec![Sorted::Large(text)],
        })
    }
}

struct Limits {
    calls: usize,
    patience: Duration,
}

topology! {
    #[semantics(at_least_once, timeout = limits.patience * 2, retries = limits.calls - 1)]
    topology Calls(limits: Limits) {
        spout numbers: Numbers;
        #[concurrency(limits.calls, timeout = limits.patience)]
        #[parallelism(limits.calls / 2)]
        bolt lookup: Lookup;
        state small: Opaque<(), Count>;

        numbers -> lookup.Number;
        lookup.Small -> small by global;
        lookup.Large -> _;
        lookup.Zero -> _;
    }
}

#[test]
fn an_async_bolt_has_streams_and_options_are_expressions() -> Result<()> {
    let limits = Limits { calls: 4, patience: Duration::from_secs(90) };
    assert_eq!(Calls::run(limits, Options::new())?.small.get(())?, Some(3));
    Ok(())
}
