//! The spout's lag, as a running topology and its page report it.

use std::sync::{Arc, RwLock};

use stormglass::{metrics::Progress, prelude::*};
use stormglass_kafka::{Kafka, KafkaSpout, Record, Text};

use crate::{browser::Browser, eventually, numbers, topic::TestTopic};

/// Holds up its input while the lock is taken.
struct Gate(Arc<RwLock<()>>);

impl Bolt for Gate {
    type In = Record<String>;
    type Out = ();

    fn execute(&mut self, _: Record<String>, _: &mut impl Emit<()>) -> Result<()> {
        drop(self.0.read());
        Ok(())
    }
}

topology! {
    #[semantics(at_least_once, max_pending = 10, timeout = "10m")]
    topology Gated(args: (Kafka, String, Arc<RwLock<()>>)) {
        spout input: KafkaSpout<Text> = KafkaSpout::new(&args.0, &args.1).range_size(10);
        #[blocking]
        bolt gate: Gate = Gate(args.2.clone());

        input.Good -> gate;
        input.Bad -> _;
    }
}

#[test]
fn the_lag_grows_while_the_job_is_held_up_and_then_falls_to_zero() {
    let (topic, gate) = (TestTopic::new(2), Arc::new(RwLock::new(())));
    topic.fill(0, &numbers(0..2100));
    topic.fill(1, &numbers(0..1000));
    // What retention has taken is neither done nor left.
    topic.delete_before(100);

    let closed = gate.write().unwrap();
    let args = (topic.kafka.clone(), topic.name.clone(), gate.clone());
    let running = Gated::start(args, Options::new().workers(2).dashboard("127.0.0.1:0")).unwrap();
    let progress = || running.metrics().node("input")?.total.progress;
    let total_is = |total| progress().filter(|now| now.done > 0 && now.done + now.left == total);
    let first = eventually("the lag is known", || total_is(3000));
    assert!(first.left > 2000 && first.endless, "{first:?}");
    topic.fill(1, &numbers(0..500));
    let second = eventually("the lag has grown", || total_is(3500));
    assert!(second.left > 2500, "{second:?}");

    let mut page = Browser::open(&running.dashboard_address().unwrap().to_string());
    page.says("#verdict", &["input is ", "K records behind"]);

    drop(closed);
    let none_left = Progress { done: 3500, left: 0, endless: true };
    eventually("the lag is gone", || progress().filter(|&now| now == none_left));
    page.says("#verdict", &["Keeping up"]);
    topic.send([topic.record().payload(b"\xff".as_slice())]);
    page.says("#verdict", &["input has had 1 bad"]);
    page.says("#losses", &["partition 0, offset 2100", "utf-8"]);
    running.stop().unwrap();
}
