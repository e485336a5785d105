use serde::{Deserialize, Serialize};
use stormglass_core::Sink;

use super::*;
use crate::{Csv, CsvSink, JsonLinesSink, LineSink, Row};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Total {
    key: String,
    sum: f64,
}

fn total(key: &str, sum: f64) -> Total {
    Total { key: key.into(), sum }
}

/// A batch as the store holds it.
fn prepare<S: Sink>(sink: &mut S, tuples: impl IntoIterator<Item = S::In>) -> Option<String> {
    tuples.into_iter().for_each(|tuple| sink.write(tuple).unwrap());
    sink.prepare(1).unwrap().map(|batch| serde_json::to_string(&batch).unwrap())
}

fn publish<S: Sink>(sink: &mut S, batch: &str) -> Result<()> {
    sink.publish(serde_json::from_str(batch)?)
}

fn commit<S: Sink>(mut sink: S, tuples: impl IntoIterator<Item = S::In>) {
    if let Some(batch) = prepare(&mut sink, tuples) {
        publish(&mut sink, &batch).unwrap();
    }
}

fn content(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn a_file_holds_each_committed_batch_once_through_aborts_and_torn_appends() {
    let scratch = Scratch::new();
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let path = scratch.write("out", "");
        let build = || match seed % 2 {
            0 => CsvSink::file(&path).unwrap(),
            _ => CsvSink::file(&path).unwrap().header(["key", "sum"]),
        };
        let (mut expected, mut sink) = (String::from("key,sum\n"), build());
        for round in 0..4 {
            let before = content(&path);
            let sizes = [rng.usize(..2), rng.usize(1..3), rng.usize(..3), 1];
            let batches =
                sizes.map(|size| prepare(&mut sink, vec![total("é", round.into()); size]));
            assert_eq!(content(&path), before, "nothing shows before it is published");
            let committed = rng.usize(2..=4);
            expected += &format!("é,{round}.0\n").repeat(sizes[..committed].iter().sum());
            let committed = Vec::from_iter(batches[..committed].iter().flatten());
            committed.iter().for_each(|batch| publish(&mut sink, batch).unwrap());

            let (file, len) = (OpenOptions::new().write(true).open(&path).unwrap(), expected.len());
            let torn = rng.usize(before.len()..=len);
            file.set_len(torn as u64).unwrap();
            let last: serde_json::Value =
                serde_json::from_str(committed[committed.len() - 1]).unwrap();
            if last["offset"].as_u64() <= Some(torn as u64) {
                file.set_len(rng.usize(torn..=len) as u64).unwrap();
            }
            sink = build();
            committed.iter().for_each(|batch| publish(&mut sink, batch).unwrap());
            assert_eq!(content(&path), expected, "seed {seed}");
        }
    }
}

#[test]
fn a_file_that_something_else_changed_is_left_alone() {
    let scratch = Scratch::new();
    for changed in ["old\nother\n", "old\nnex", "ol"] {
        let path = scratch.write("out.txt", "old\n");
        let mut sink = LineSink::file(&path).unwrap();
        let batch = prepare(&mut sink, ["new"]).unwrap();
        scratch.write("out.txt", changed);
        assert_refused(publish(&mut sink, &batch), &["out.txt", "changed"]);
        assert_eq!(content(&path), changed);
    }
}

#[test]
fn a_file_that_is_taken_away_or_emptied_is_followed_by_a_new_one() {
    let (scratch, elsewhere) = (Scratch::new(), Scratch::new());
    let path = scratch.path("out");
    let mut sink = CsvSink::file(&path).unwrap().header(["n"]);
    let batches = [1, 2, 2].map(|row| prepare(&mut sink, [(row,)]).unwrap());
    publish(&mut sink, &batches[0]).unwrap();
    fs::rename(&path, elsewhere.path("old")).unwrap();
    batches[1..].iter().for_each(|batch| publish(&mut sink, batch).unwrap());
    assert_eq!([content(&elsewhere.path("old")), content(&path)], ["n\n1\n", "n\n2\n2\n"]);
    scratch.write("out", "");
    commit(sink, [(3,)]);
    assert_eq!(content(&path), "n\n3\n");
}

#[test]
fn a_float_that_is_not_finite_is_written_as_what_it_is() {
    let scratch = Scratch::new();
    commit(CsvSink::file(scratch.path("out")).unwrap(), [(f64::NAN, f64::NEG_INFINITY)]);
    assert_eq!(content(&scratch.path("out")), "NaN,-inf\n");
}

#[test]
fn a_later_run_appends_on_a_line_of_its_own() {
    let scratch = Scratch::new();
    let path = scratch.write("out", "{}");
    commit(JsonLinesSink::file(&path).unwrap(), [total("a\nb", 1.0)]);
    commit(JsonLinesSink::file(&path).unwrap(), [total("a\nb", 1.0)]);
    assert_eq!(content(&path), format!("{{}}\n{0}\n{0}\n", r#"{"key":"a\nb","sum":1.0}"#));
}

#[test]
fn a_named_header_shows_once_without_rows() {
    let scratch = Scratch::new();
    let path = scratch.path("out");
    for _ in 0..2 {
        commit(CsvSink::<(u8, u8)>::file(&path).unwrap().header(["a", "b"]), []);
        assert_eq!(content(&path), "a,b\n");
    }
}

#[test]
fn a_wrong_place_is_refused() {
    let scratch = Scratch::new();
    assert_refused(LineSink::<u8>::file(scratch.path("gone/out")), &["cannot write", "gone"]);
    let mut sink = CsvSink::file(scratch.write("out", "key,sum,more\n")).unwrap();
    assert_refused(sink.write(total("a", 1.0)), &["other columns", "key,sum"]);
}

#[test]
fn text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers() {
    let scratch = Scratch::new();
    let path = scratch.path("out");
    let keys = ["=1+1", "+31 20", "-2+3", "@a", " =a", "\tb", "a;=b", "a-b"];
    commit(CsvSink::file(&path).unwrap(), keys.map(|key| total(key, -1.5)));
    let cells = ["'=1+1", "'+31 20", "'-2+3", "'@a", "\"' =a\"", "\"'\tb\"", "\"a;=b\"", "a-b"];
    let rows = cells.map(|cell| format!("{cell},-1.5\n")).concat();
    assert_eq!(content(&path), format!("key,sum\n{rows}"));
}

#[test]
fn what_is_written_is_read_back() {
    let scratch = Scratch::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let pieces = ["x", " ", "\"", ",", ";", "\n", "\r", "é"];
    let totals = Vec::from_iter((0..500).map(|_| random_text(&mut rng, &pieces, 6)))
        .iter()
        .map(|key| total(key.trim_start_matches('\r'), -1e-7))
        .collect::<Vec<_>>();
    let path = scratch.path("out");
    commit(CsvSink::file(&path).unwrap(), totals.clone());
    let mut reader = ::csv::Reader::from_path(&path).unwrap();
    assert_eq!(reader.deserialize().collect::<Result<Vec<Total>, _>>().unwrap(), totals);
    let rows = read(|| Csv::<Total>::new([&path]).unwrap()).unwrap();
    assert_eq!(rows, Vec::from_iter(totals.into_iter().map(Row::Good)));
}

#[test]
fn a_tuple_that_cannot_be_written_leaves_no_trace() {
    let scratch = Scratch::new();
    let path = scratch.path("out");
    let mut sink = CsvSink::file(&path).unwrap();
    assert_refused(sink.write((1, Some(BTreeMap::from([(1, 2)])))), &["fixed columns", "map"]);
    commit(sink, [(2, None)]);
    assert_eq!(content(&path), "2,\n");
}

#[test]
fn a_field_of_several_cells_needs_a_header() {
    #[derive(Serialize)]
    struct Stats {
        value: (u64, u64),
    }
    let scratch = Scratch::new();
    let path = scratch.write("out", "");
    let error = CsvSink::file(&path).unwrap().write(Stats { value: (1, 2) }).unwrap_err();
    assert!(error.to_string().contains(".header([..])"), "{error}");
    commit(CsvSink::file(&path).unwrap().header(["count", "sum"]), [Stats { value: (1, 2) }]);
    assert_eq!(content(&path), "count,sum\n1,2\n");
}

#[test]
fn a_batch_that_comes_again_is_written_again_since_its_sync_may_have_failed() {
    let scratch = Scratch::new();
    let path = scratch.write("out", "");
    let mut sink = LineSink::file(&path).unwrap();
    let batch = prepare(&mut sink, ["a"]).unwrap();
    publish(&mut sink, &batch).unwrap();
    let long_ago = std::time::SystemTime::UNIX_EPOCH;
    fs::File::options().write(true).open(&path).unwrap().set_modified(long_ago).unwrap();
    publish(&mut sink, &batch).unwrap();
    assert!(fs::metadata(&path).unwrap().modified().unwrap() > long_ago);
    assert_eq!(content(&path), "a\n");
}

#[test]
fn a_file_that_is_not_as_the_store_left_it_is_noticed() {
    let scratch = Scratch::new();
    let mut sink = LineSink::file(scratch.write("out", "")).unwrap();
    let batch = prepare(&mut sink, ["a", "b"]).unwrap();
    let mark = sink.mark(&serde_json::from_str(&batch).unwrap());
    for (name, text, mark, how) in [
        ("out", "a\nb\n", &mark, None),
        ("moved", "a\nb\n", &mark, None),
        ("next", "", &mark, None),
        ("out", "", &None, None),
        ("out", "", &mark, Some("is gone or empty, but the store has left it with 4 bytes")),
        ("out", "a\nb\nc\n", &mark, Some("has 6 bytes, but the store has left it with 4")),
        ("out", "a\nc\n", &mark, Some("does not end with the store's last batch")),
        ("out", "a\nb\n", &None, Some("has 4 bytes, but the store has written none")),
    ] {
        let path = scratch.write(name, text);
        let store = stormglass_core::Resuming::new("Job.out", mark.clone());
        let found = LineSink::<u8>::file(&path).unwrap().disagreement(&store).unwrap();
        assert_eq!(found, how.map(|how| format!("{} {how}", path.display())));
    }
}
