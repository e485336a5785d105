//! The topologies that jobs run in.

use stormglass::{Test, prelude::*};

use crate::{
    job::{Kind, Stage, Tuple},
    parts::{Args, Digests, Input, Pass, Read},
};

pub struct Shape {
    pub name: &'static str,
    pub semantics: &'static str,
    pub kinds: [Kind; 2],
    pub shares_a_sink: bool,
    pub run: fn(Args, crate::Run) -> Result<[Vec<Tuple>; 3]>,
}

/// Adds the declarations of one stage after the other, and then the rest.
macro_rules! shape {
    ($args:ident $head:tt [$($body:tt)*] ($kind:ident $nth:literal $state:ident $bolt:ident $late:ident $left:ident $right:ident) $($more:tt)*) => {
        stage! { $kind $args $nth $state $bolt $late $left $right ($args $head [$($body)*] $($more)*) }
    };
    ($args:ident ($name:ident $semantics:ident $early:ident) [$($body:tt)*]) => {
        topology! {
            #[semantics($semantics)]
            #[distributed]
            topology $name($args: Args) {
                #[event_time(time, lag = $args.lag(0), idle = $args.idle)]
                spout a: Input = $args.inputs[0].clone();
                #[event_time(time, lag = $args.lag(1), idle = $args.idle)]
                spout b: Input = $args.inputs[1].clone();
                #[event_time(time, lag = $args.lag(2), idle = $args.idle)]
                spout c: Input = $args.inputs[2].clone();
                bolt left: Pass<Read, true>;
                bolt right: Pass<Read, false>;
                bolt third: Pass<Read, false>;
                bolt nothing: Filter<Tuple> = Filter::new(|_: &Tuple| false);
                sink early: JsonLinesSink<Tuple>;
                sink out: JsonLinesSink<Tuple>;
                sink late: JsonLinesSink<Tuple>;
                a -> left by local_or_shuffle;
                b -> right;
                c -> third;
                third -> nothing;
                nothing -> early;
                nothing -> late;
                middle -> $early;
                last -> out;
                $($body)*
            }
        }
    };
}

macro_rules! stage {
    (Keyed $args:ident $nth:literal $state:ident $bolt:ident $late:ident $left:ident $right:ident $rest:tt) => {
        stage! { @add $rest
            state $state: Opaque<u8, Stage> = $args.job.stages[$nth];
            bolt $bolt: Pass<Tuple, true>;
            $left -> $state by fields(key);
            $right -> $state by fields(key);
            $state -> $bolt by shuffle;
        }
    };
    (Counts $args:ident $nth:literal $state:ident $bolt:ident $late:ident $left:ident $right:ident $rest:tt) => {
        stage! { @window $state $bolt $left $right $rest
            (tuples = $args.job.stages[$nth].length, every = $args.job.stages[$nth].every)
        }
    };
    (Sliding $args:ident $nth:literal $state:ident $bolt:ident $late:ident $left:ident $right:ident $rest:tt) => {
        stage! { @window $state $bolt $left $right $rest ($args.length($nth), every = $args.every($nth)) $state.Late -> late; }
    };
    (Sessions $args:ident $nth:literal $state:ident $bolt:ident $late:ident $left:ident $right:ident $rest:tt) => {
        stage! { @window $state $bolt $left $right $rest (gap = $args.length($nth)) $state.Late -> late; }
    };
    (Join $args:ident $nth:literal $state:ident $bolt:ident $late:ident $left:ident $right:ident $rest:tt) => {
        stage! { @add $rest
            #[window($args.length($nth), every = $args.every($nth))]
            state $state: Opaque<u8, Join<Tuple, Tuple>>;
            bolt $bolt: Pass<Window<u8, Joined<Tuple, Tuple>>, true>;
            bolt $late: Pass<Side<Tuple, Tuple>, false>;
            $left -> $state.Left by fields(key);
            $right -> $state.Right by fields(key);
            $state -> $bolt by shuffle;
            $state.Late -> $late;
            $late -> late;
        }
    };
    (@window $state:ident $bolt:ident $left:ident $right:ident $rest:tt $window:tt $($late:tt)*) => {
        stage! { @add $rest
            #[window $window]
            state $state: Opaque<u8, Digests>;
            bolt $bolt: Pass<Window<u8, u64>, true>;
            $left -> $state by fields(key);
            $right -> $state by fields(key);
            $state -> $bolt by shuffle;
            $($late)*
        }
    };
    (@add ($args:ident $head:tt [$($body:tt)*] $($more:tt)*) $($new:tt)*) => {
        shape! { $args $head [$($body)* $($new)*] $($more)* }
    };
}

macro_rules! shapes {
    ($($name:ident: $semantics:ident, $first:ident -> $early:ident, $second:ident;)*) => {
        $(shape! {
            args ($name $semantics $early) []
            ($first 0 first middle first_late left right)
            ($second 1 second last second_late third middle)
        })*

        pub fn all() -> Vec<Shape> {
            vec![$(Shape {
                name: stringify!($name),
                semantics: stringify!($semantics),
                kinds: [Kind::$first, Kind::$second],
                shares_a_sink: stringify!($early) == "out",
                run: |args, run| written($name::test(args), run),
            }),*]
        }
    };
}

shapes! {
    KeyedTwice: exactly_once, Keyed -> out, Keyed;
    KeyedCounts: exactly_once, Keyed -> early, Counts;
    KeyedSessions: exactly_once, Keyed -> out, Sessions;
    SlidingTwice: exactly_once, Sliding -> early, Sliding;
    SessionsKeyed: exactly_once, Sessions -> early, Keyed;
    CountsJoin: exactly_once, Counts -> out, Join;
    JoinSliding: exactly_once, Join -> out, Sliding;
    KeyedTwiceAtLeastOnce: at_least_once, Keyed -> early, Keyed;
    CountsSlidingAtLeastOnce: at_least_once, Counts -> early, Sliding;
    SlidingKeyedAtMostOnce: at_most_once, Sliding -> out, Keyed;
}

fn written<S>(mut test: Test<S>, run: crate::Run) -> Result<[Vec<Tuple>; 3]> {
    let sinks = ["early", "out", "late"].map(|sink| test.collect::<Tuple>(sink));
    test.seed(run.seed).faults(run.troubles).crashes(run.troubles);
    if let Some(store) = run.store {
        test.store(store).finish(run.finishes);
    }
    test.run()?;
    Ok(sinks.map(|sink| sink.take()))
}
