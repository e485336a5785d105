use std::time::Duration;

use stormglass_core::{Resuming, Sink, Time};

use super::*;
use crate::{CsvSink, Roll};

/// Takes the files that have appeared away, as their reader would.
fn collect(scratch: &Scratch, files: &mut BTreeMap<String, String>) {
    for entry in fs::read_dir(scratch.path("")).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if !name.starts_with('.') {
            assert_eq!(files.insert(name, fs::read_to_string(entry.path()).unwrap()), None);
            fs::remove_file(entry.path()).unwrap();
        }
    }
}

#[test]
fn each_row_appears_once_in_a_whole_file_of_its_period_through_crashes() {
    for seed in 0..40 {
        let (scratch, mut rng) = (Scratch::new(), fastrand::Rng::with_seed(seed));
        let limit = [30, u64::MAX][seed as usize % 2];
        let roll = Roll::every(Duration::from_secs(10)).or_at_bytes(limit);
        let build = || CsvSink::rolling(scratch.path("out.csv"), roll).unwrap().header(["second"]);
        let (mut sink, mut mark, mut outbox) = (build(), None, Vec::new());
        let (mut files, mut expected) = (BTreeMap::new(), Vec::new());
        for round in 0..=20 {
            let seconds = Vec::from_iter((0..rng.usize(..6)).map(|_| round * 3 + rng.i64(0..12)));
            for &second in &seconds {
                sink.set_time(Time::from_secs(second));
                sink.write((second,)).unwrap();
            }
            sink.advance((round < 20).then(|| Time::from_secs(round * 3)));
            let batch = sink.prepare(1).unwrap();
            let commits = round == 20 || rng.u8(..5) > 0;
            if let Some(batch) = batch.filter(|_| commits) {
                expected.extend(seconds);
                mark = sink.mark(&batch);
                outbox.push(serde_json::to_string(&batch).unwrap());
                sink.publish(batch).unwrap();
            }
            collect(&scratch, &mut files);
            if !commits || rng.u8(..4) == 0 {
                sink = build();
                outbox
                    .drain(..)
                    .for_each(|batch| sink.publish(serde_json::from_str(&batch).unwrap()).unwrap());
                assert_eq!(
                    sink.disagreement(&Resuming::new("Job.out", mark.clone())).unwrap(),
                    None
                );
            }
        }
        assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 0, "seed {seed}");
        let mut found = Vec::new();
        for (name, text) in &files {
            assert!(text.starts_with("second\n") && (text.len() as u64) < limit.saturating_add(3));
            for second in text.lines().skip(1).map(|line| line.parse::<i64>().unwrap()) {
                let start = second / 10 * 10;
                assert!(
                    name.starts_with(&format!(
                        "out-19700101T00{:02}{:02}Z-",
                        start / 60,
                        start % 60
                    )),
                    "{name}"
                );
                found.push(second);
            }
        }
        let periods =
            std::collections::BTreeSet::from_iter(expected.iter().map(|second| second / 10));
        assert!(limit < u64::MAX || files.len() == periods.len(), "seed {seed}: {files:?}");
        found.sort_unstable();
        expected.sort_unstable();
        assert_eq!(found, expected, "seed {seed}");
    }
}

#[test]
fn files_that_the_store_does_not_know_are_noticed() {
    let scratch = Scratch::new();
    let build = || CsvSink::<(u8,)>::rolling(scratch.path("out.csv"), Roll::at_bytes(4)).unwrap();
    let mut sink = build();
    (1..=3).for_each(|row| sink.write((row,)).unwrap());
    let batch = sink.prepare(1).unwrap().unwrap();
    let mark = sink.mark(&batch);
    sink.publish(batch).unwrap();
    assert_eq!(fs::read_to_string(scratch.path("out-000001.csv")).unwrap(), "1\n2\n");
    let compare = |mark| build().disagreement(&Resuming::new("Job.out", mark)).unwrap();
    assert_eq!(compare(mark.clone()), None);
    fs::remove_file(scratch.path(".out-000002.csv.open")).unwrap();
    assert!(compare(mark).unwrap().contains("000002.csv.open is not as the store has left it"));
    assert!(compare(None).unwrap().contains("files that the store has not written"));
    assert_refused(
        CsvSink::<u8>::rolling(scratch.path("out"), Roll::every(Duration::ZERO)),
        &["whole seconds"],
    );
}
