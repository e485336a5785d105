//! A topology inside a program, on real threads, fed and queried from sync and async code.

use std::sync::Arc;

use stormglass::prelude::*;
use stormglass_tests::{Log, Numbers};
use tokio::sync::Barrier;

use crate::{assert_says, refusal};

/// No call ends until `n` are in flight. Its first call with 3 fails, and the first with 5 hangs.
struct Lookup {
    together: Barrier,
    troubled: Log<u64>,
}

impl AsyncBolt for Lookup {
    type In = u64;
    type Out = u64;

    async fn execute(&self, number: u64) -> Result<Vec<u64>> {
        self.together.wait().await;
        if [3, 5, 7].contains(&number) && !self.troubled.sorted().contains(&number) {
            self.troubled.push(number);
            match number {
                3 => return Err(Error::new("refused")),
                5 => std::future::pending().await,
                _ => panic!("broken"),
            }
        }
        Ok(vec![number, number])
    }
}

macro_rules! suite {
    ($($semantics:ident),*) => {$(mod $semantics {
        use super::*;

        topology! {
            #[semantics($semantics)]
            topology Service(input: Channel<u64>) {
                spout numbers: Channel<u64> = Channel::clone(&input);
                bolt digit: Map<u64, u64> = Map::new(|n| n % 10);
                state counts: Opaque<u64, Count>;
                numbers -> digit by shuffle;
                digit -> counts by fields(self);
            }

            #[semantics($semantics)]
            topology Overlapping {
                spout numbers: Shards = Shards::new([vec![0]]);
                bolt many: FlatMap<u64, u64> = FlatMap::new(|_| 10..74);
                #[concurrency(8)]
                bolt lookup: Lookup = Lookup { together: Barrier::new(8), troubled: Log::default() };
                state total: Opaque<(), Count>;
                numbers -> many;
                many -> lookup;
                lookup -> total by global;
            }
        }

        #[test]
        fn a_service_is_fed_with_backpressure_and_queried() {
            let (feeder, input) = channel(16);
            // Only a full channel or a flush can bring a commit about.
            let options = Options::new().workers(2).batch(crate::seconds(3600));
            let running = Service::start(input, options).unwrap();
            (0..500).try_for_each(|number| feeder.send(number)).unwrap();
            feeder.flush().unwrap();
            assert_eq!(running.counts.get(7).unwrap(), Some(50));
            assert_eq!(running.counters("digit").unwrap().executed, 500);
            feeder.send(7).unwrap();
            assert_eq!(running.stop().unwrap().counts.get(7).unwrap(), Some(51));
            assert_eq!(refusal(feeder.send(7)), "the topology has stopped");
        }

        #[tokio::test]
        async fn the_same_from_async_code() {
            let (feeder, input) = channel(4);
            let running = Service::start(input, Options::new()).unwrap();
            let counts = running.counts.clone();
            let feeding = tokio::spawn(async move {
                for number in 0..50 {
                    feeder.send_async(number).await?;
                }
                feeder.flush_async().await?;
                counts.get_async(3).await
            });
            assert_eq!(feeding.await.unwrap().unwrap(), Some(5));
            assert!(!running.wait_async().await.unwrap().was_interrupted());
        }

        #[test]
        fn async_calls_overlap() {
            assert_eq!(Overlapping::run(Options::new()).unwrap().total.get(()).unwrap(), Some(128));
        }
    })*};
}

type Shards = Numbers;

suite!(at_most_once, at_least_once, exactly_once);

topology! {
    #[semantics(exactly_once, retries = args.1)]
    topology Troubled(args: (Log<u64>, u32)) {
        spout numbers: Numbers = Numbers::below(10);
        #[concurrency(4, timeout = "200ms")]
        bolt lookup: Lookup = Lookup { together: Barrier::new(1), troubled: args.0.clone() };
        state total: Opaque<(), Sum<u64>>;
        numbers -> lookup;
        lookup -> total by global;
    }

    #[semantics(exactly_once)]
    topology Poisoned(input: Arc<Channel<u64>>) {
        spout numbers: Channel<u64> = Channel::clone(&input);
        bolt broken: Map<u64, ()> = Err(Error::new("no config"))?;
        numbers -> broken;
    }
}

#[test]
fn an_async_call_that_fails_panics_or_times_out_is_replayed() {
    let simulated = Troubled::test((Log::default(), 20)).run().unwrap();
    let threaded = Troubled::run((Log::default(), 20), Options::new()).unwrap();
    assert_eq!([simulated, threaded].map(|done| done.total.get(()).unwrap()), [Some(90); 2]);

    let only_the_hang = Log::default();
    [3, 7].into_iter().for_each(|number| only_the_hang.push(number));
    assert_says(
        &refusal(Troubled::test((only_the_hang, 0)).run()),
        &["`lookup` timed out", "200ms"],
    );
}

#[test]
fn a_feeder_is_released_when_the_run_fails() {
    let (feeder, input) = channel(1);
    let running = Poisoned::start(Arc::new(input), Options::new()).unwrap();
    assert_eq!(
        refusal((0..3).try_for_each(|number| feeder.send(number))),
        "the topology has stopped"
    );
    assert_eq!(refusal(running.wait()), "`broken` failed: no config");
}
