//! Senders spell the tuples of a sink of text.

use std::mem;

use stormglass::{AsText, prelude::*};
use stormglass_tests::{Log, Numbers, Shards, seeds, sorted};

const ERRS: u64 = 1070;
const PANICS: u64 = 1071;

#[derive(Clone, Default)]
struct Shown {
    /// By batch, which may be published again.
    batches: Log<(u64, Vec<String>)>,
    /// The tuples that have come as they are.
    unspelt: Log<u64>,
}

impl Shown {
    fn lines(&self) -> Vec<String> {
        let mut batches = self.batches.take();
        batches.sort();
        batches.dedup();
        batches.into_iter().flat_map(|(_, lines)| lines).collect()
    }
}

struct Hex(Shown, Vec<String>);

fn spell(&number: &u64, text: &mut String) -> Result<()> {
    text.push('#');
    assert!(number != PANICS, "no spelling");
    if number == ERRS {
        return Err(Error::permanent("no spelling"));
    }
    *text += &format!("{number:x}");
    Ok(())
}

impl Sink for Hex {
    type In = u64;
    type Prepared = (u64, Vec<String>);

    const SINGLE: bool = true;
    const AS_TEXT: Option<AsText<Self>> = Some(AsText {
        spell,
        write: |sink, text| {
            sink.1.push(text.into());
            Ok(())
        },
    });

    fn write(&mut self, number: u64) -> Result<()> {
        let mut text = String::new();
        self.0.unspelt.push(number);
        spell(&number, &mut text).map(|()| self.1.push(text))
    }

    fn prepare(&mut self, txid: u64) -> Result<Option<Self::Prepared>> {
        Ok(Some((txid, mem::take(&mut self.1))).filter(|it| !it.1.is_empty()))
    }

    fn publish(&mut self, batch: Self::Prepared) -> Result<()> {
        self.0.batches.push(batch);
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Sorted(shown: Shown) {
        spout numbers: Numbers = Numbers::below(300);
        #[event_time(1)]
        bolt timed(number: u64) -> (u64, Time) {
            emit!((number, Time::from_secs(number as i64)));
        }
        #[window("10s")]
        state windows: Opaque<u64, Count>;
        bolt key(window: Window<u64, u64>) -> u64 {
            emit!(window.key);
        }
        sink hex: Hex = Hex(Shown::clone(&shown), Vec::new());
        numbers -> timed -> windows by fields(0) -> key -> hex;
        windows.Late -> _;
    }

    #[semantics(at_least_once)]
    topology Spoilt(args: (Shown, u64)) {
        spout numbers: Numbers = Shards::new([(0..200).chain([args.1]).chain(200..300).collect()]);
        sink hex: Hex = Hex(args.0.clone(), Vec::new());
        numbers -> hex;
        #[dead_letters]
        numbers -> _;
    }
}

fn expected() -> Vec<String> {
    (0..300).map(|number| format!("#{number:x}")).collect()
}

#[test]
fn text_keeps_its_order_through_faults_and_crashes() {
    for seed in seeds(30) {
        let shown = Shown::default();
        Sorted::test(shown.clone()).seed(seed).faults(2).crashes(seed as u32 % 3).run().unwrap();
        assert_eq!((shown.lines(), shown.unspelt.take()), (expected(), vec![]), "seed {seed}");
    }
}

#[test]
fn a_tuple_that_has_no_spelling_fails_in_the_sink_and_leaves_no_text() {
    for seed in seeds(20) {
        let shown = Shown::default();
        let done = Spoilt::test((shown.clone(), ERRS)).seed(seed).run().unwrap();
        assert_eq!(sorted(shown.lines()), sorted(expected()), "seed {seed}");
        let [spout, sink] = ["numbers", "hex"].map(|node| done.counters(node).unwrap());
        assert_eq!((spout.errors, sink.errors), (0, 1), "seed {seed}");

        let done = Spoilt::test((shown.clone(), PANICS)).seed(seed).run().unwrap();
        let [spout, sink] = ["numbers", "hex"].map(|node| done.counters(node).unwrap());
        assert!(spout.panics == 0 && sink.panics > 0, "seed {seed}");
        assert!(shown.lines().iter().all(|line| expected().contains(line)), "seed {seed}");
    }
}
