use stormglass_core::{Resuming, Sink};

use super::*;
use crate::{LineSink, Roll};

type Lines = LineSink<String>;

fn names(folder: &Path) -> Vec<String> {
    let mut names = Vec::from_iter(
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()),
    );
    names.sort();
    names
}

fn line(number: usize) -> String {
    format!("{number} \"{}", "é".repeat(200_000))
}

/// Gives the batch as the store holds it, and its mark.
fn prepare(sink: &mut Lines, number: usize) -> (String, Option<String>) {
    sink.write(line(number)).unwrap();
    let batch = sink.prepare(1).unwrap().unwrap();
    (serde_json::to_string(&batch).unwrap(), sink.mark(&batch))
}

fn publish(sink: &mut Lines, batch: &str) {
    sink.publish(serde_json::from_str(batch).unwrap()).unwrap();
}

fn disagreement(sink: &mut Lines, mark: Option<String>) -> Option<String> {
    sink.disagreement(&Resuming::new("out", mark)).unwrap()
}

#[test]
fn each_committed_batch_shows_once_through_crashes_and_no_spool_is_left() {
    for seed in 0..20 {
        let (scratch, mut rng) = (Scratch::new(), fastrand::Rng::with_seed(seed));
        let build = || match seed % 2 {
            0 => Lines::file(scratch.path("out")).unwrap(),
            _ => Lines::rolling(scratch.path("out"), Roll::at_bytes(1 << 20)).unwrap(),
        };
        let (mut stored, mut mark, mut committed) = (Vec::<String>::new(), None, 0);
        for is_last in [false, false, false, true] {
            let mut sink = build();
            stored.iter().for_each(|batch| publish(&mut sink, batch));
            assert_eq!(disagreement(&mut sink, mark.clone()), None, "seed {seed}");
            if is_last {
                assert!(sink.prepare(1).unwrap().is_none());
                break;
            }
            // The store may still have batches whose files are in use again.
            for _ in 0..rng.usize(..3) {
                let batch;
                (batch, mark) = prepare(&mut sink, committed);
                publish(&mut sink, &batch);
                stored.push(batch);
                committed += 1;
            }
            let prepared = [0, 1, 2].map(|nth| prepare(&mut sink, committed + nth));
            for (batch, its_mark) in &prepared[..rng.usize(..=3)] {
                assert!(batch.len() < 2000);
                stored.push(batch.clone());
                (mark, committed) = (its_mark.clone(), committed + 1);
            }
            if rng.bool() {
                std::mem::forget(sink);
            }
        }
        let mut names = names(scratch.0.path());
        assert!(names.iter().all(|name| !name.ends_with("spool")), "seed {seed}: {names:?}");
        names.sort_by_key(|name| name.trim_start_matches('.').to_owned());
        let shown = String::from_iter(
            names.iter().map(|name| fs::read_to_string(scratch.path(name)).unwrap()),
        );
        assert!(
            shown == String::from_iter((0..committed).map(|it| line(it) + "\n")),
            "seed {seed}"
        );
    }
}

#[test]
fn a_spool_that_is_lost_or_changed_is_noticed() {
    for (is_lost, rolls) in [(true, false), (false, false), (true, true), (false, true)] {
        let scratch = Scratch::new();
        let build = || match rolls {
            true => Lines::rolling(scratch.path("out"), Roll::at_bytes(1)).unwrap(),
            false => Lines::file(scratch.path("out")).unwrap(),
        };
        let mut sink = build();
        assert_eq!(disagreement(&mut sink, None), None);
        let (batch, mark) = prepare(&mut sink, 0);
        if is_lost {
            fs::remove_file(scratch.path(".out.0.spool")).unwrap();
        } else {
            scratch.write(".out.0.spool", line(1) + "\n");
        }
        sink = build();
        publish(&mut sink, &batch);
        let cause = if rolls { ".out.0.spool has lost" } else { "gone or empty" };
        assert!(disagreement(&mut sink, mark).unwrap().contains(cause));
    }
}

#[test]
fn it_outlasts_a_run_on_the_wrong_store_and_a_cleaning_of_its_free_files() {
    let scratch = Scratch::new();
    let build = || Lines::file(scratch.path("out")).unwrap();
    let mut sink = build();
    assert_eq!(disagreement(&mut sink, None), None);
    for number in [0, 1] {
        let (batch, _) = prepare(&mut sink, number);
        fs::remove_file(scratch.path(".out.0.spool")).unwrap();
        publish(&mut sink, &batch);
    }
    let (batch, mark) = prepare(&mut sink, 2);
    sink = build();
    assert!(disagreement(&mut sink, None).is_some());
    sink = build();
    publish(&mut sink, &batch);
    assert_eq!(disagreement(&mut sink, mark), None);
    assert!(
        fs::read_to_string(scratch.path("out")).unwrap()
            == String::from_iter((0..3).map(|it| line(it) + "\n"))
    );
}

#[test]
fn it_moves_with_its_folder() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("old")).unwrap();
    let mut sink = Lines::file(scratch.path("old/out")).unwrap();
    assert_eq!(disagreement(&mut sink, None), None);
    let (batch, mark) = prepare(&mut sink, 0);
    drop(sink);
    fs::rename(scratch.path("old"), scratch.path("new")).unwrap();
    let mut sink = Lines::file(scratch.path("new/out")).unwrap();
    publish(&mut sink, &batch);
    assert_eq!(disagreement(&mut sink, mark), None);
    assert!(fs::read_to_string(scratch.path("new/out")).unwrap() == line(0) + "\n");
    sink.prepare(2).unwrap();
    assert_eq!(names(&scratch.path("new")), ["out"]);
}

#[test]
fn without_a_free_file_the_store_takes_the_text() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path(".out.1.spool")).unwrap();
    let mut sink = Lines::file(scratch.path("out")).unwrap();
    assert_eq!(disagreement(&mut sink, None), None);
    let batches = [0, 1].map(|number| prepare(&mut sink, number).0);
    assert_eq!(batches.each_ref().map(|it| it.len() > 400_000), [false, true]);
    batches.iter().for_each(|batch| publish(&mut sink, batch));
    assert!(
        fs::read_to_string(scratch.path("out")).unwrap() == format!("{}\n{}\n", line(0), line(1))
    );
}
