//! A cluster gives what one process gives.

use fastrand::Rng;
use stormglass_rig::eventually;

use crate::{Cluster, result, spending, workloads};

const SEMANTICS: [&str; 3] = ["at-most-once", "at-least-once", "exactly-once"];

#[test]
fn three_processes_count_words_under_each_semantics() {
    let (cluster, text) = (Cluster::of(3), workloads::words(&mut Rng::with_seed(1), 30_000, 3000));
    let text = text + &"é".repeat(5000);
    cluster.append("words", &text);
    for semantics in SEMANTICS {
        let printed = cluster.run(&format!("word_count words --semantics {semantics} --workers 2"));
        assert!(printed == workloads::counted(&text), "{semantics}");
    }
}

#[test]
fn three_processes_close_the_same_windows_under_each_semantics() {
    let (cluster, mut rng) = (Cluster::of(3), Rng::with_seed(2));
    let files = [(); 3].map(|()| workloads::readings(&mut rng, 0..8000));
    for (name, readings) in ["a", "b", "c"].iter().zip(&files) {
        cluster.append(name, &(workloads::READINGS.to_owned() + &workloads::as_csv(readings)));
    }
    let (expected, _) = workloads::windowed(&files, [60, 20, 5]);
    for semantics in SEMANTICS {
        let options =
            format!("--window 60s --every 20s --lag 5s --workers 1 --semantics {semantics}");
        let printed = cluster.run(&format!("window_stats a b c {options}"));
        let [printed, expected] = [&printed, &expected].map(|text| {
            let mut lines = Vec::from_iter(text.lines());
            lines.sort_unstable();
            lines
        });
        assert!(printed == expected, "{semantics}");
    }
}

#[test]
fn three_processes_share_a_table_and_its_limits_under_each_semantics() {
    let (cluster, (files, expected)) =
        (Cluster::of(3), spending::workload(&mut Rng::with_seed(3), 3000));
    files.iter().for_each(|(name, text)| cluster.append(name, text));
    for semantics in SEMANTICS {
        assert!(
            cluster.run(&format!("enrich . --workers 1 --semantics {semantics}")) == expected,
            "{semantics}"
        );
    }
}

#[test]
fn an_interrupt_of_any_process_drains_them_all() {
    let cluster = Cluster::of(3);
    cluster.append("words", "a b a\n");
    let all = cluster.start("word_count words --follow --workers 1");
    eventually("all have joined", || {
        all.iter().all(|process| process.has_thread("stormglass-")).then_some(())
    });
    all[2].signal("TERM");
    let printed = result(all);
    assert!(["a\t2\nb\t1\n", ""].contains(&&*printed), "{printed}");
}

#[test]
fn an_error_in_one_process_ends_all_with_its_cause() {
    let cluster = Cluster::of(2);
    std::fs::write(cluster.path("words"), b"\xFF\xFE\0\0").unwrap();
    for process in cluster.start("word_count words --workers 1") {
        crate::assert_says(&process.fails(), &["`lines` failed", "words", "UTF-32"]);
    }
}
