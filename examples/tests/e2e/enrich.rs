//! `enrich` writes the same bytes however it is run, and those of a sequential reading.

use fastrand::Rng;

use crate::{
    harness::{SEMANTICS, Scratch, assert_same},
    spending::workload,
};

#[test]
fn the_workers_the_batches_and_the_guarantee_change_no_byte() {
    let (files, expected) = workload(&mut Rng::with_seed(1), 4000);
    for (semantics, options) in
        SEMANTICS.iter().zip(["--workers 1", "--workers 2", "--workers 5 --batch 10ms"])
    {
        let scratch = Scratch::new();
        files.iter().for_each(|(name, text)| scratch.write(name, text));
        let (alerts, _) = scratch.run(&format!("enrich . {options} --semantics {semantics}")).ok();
        assert_same(&alerts, &expected, semantics);
    }
}

#[test]
fn five_pieces_in_five_runs_change_no_byte() {
    let (scratch, ([table, streams @ ..], expected)) =
        (Scratch::new(), workload(&mut Rng::with_seed(2), 4000));
    scratch.write(table.0, table.1);
    for piece in 1..=5 {
        for (name, text) in &streams {
            let lines = text.split_inclusive('\n').take(text.lines().count() * piece / 5);
            scratch.write(name, String::from_iter(lines));
        }
        let last = if piece == 5 { "--finish" } else { "" };
        scratch
            .run(&format!("enrich . --state state.db --output out.csv --workers {piece} {last}"))
            .ok();
    }
    assert_same(&scratch.read("out.csv"), &expected, "in pieces");
}
