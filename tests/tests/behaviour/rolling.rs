//! A sink that rolls its files follows the event time of its tuples.

use std::{collections::BTreeMap, fs, path::PathBuf};

use stormglass::{prelude::*, store::Memory};
use stormglass_tests::sorted;

use crate::seconds;

topology! {
    #[semantics(exactly_once)]
    topology Archive(folder: PathBuf) {
        spout lines: Lines = Lines::new(folder.join("in"))?;
        #[event_time(1, lag = "5s")]
        bolt parse(line: Line) -> (Line, Time) {
            emit!((line.clone(), line.parse()?));
        }
        bolt text(timed: (Line, Time)) -> Line {
            emit!(timed.0);
        }
        sink files: LineSink<Line> = LineSink::rolling(folder.join("out/part"), Roll::every(seconds(60)))?;

        lines -> parse -> text -> files;
    }
}

#[test]
fn a_file_appears_once_the_watermark_has_passed_its_period() {
    for workers in [1, 3] {
        let (folder, store) = (tempfile::tempdir().unwrap(), Memory::new());
        let run = |input: &str, finishes| {
            fs::write(folder.path().join("in"), input).unwrap();
            let options = Options::new().workers(workers).store(store.clone()).finish(finishes);
            Archive::run(folder.path().into(), options).unwrap();
            let files = fs::read_dir(folder.path().join("out")).unwrap().map(Result::unwrap);
            let shown = files.filter_map(|file| {
                let minute = file.file_name().to_str()?.strip_prefix("part-19700101T00")?[..2]
                    .parse()
                    .ok()?;
                Some((minute, sorted(fs::read_to_string(file.path()).unwrap().lines()).join(" ")))
            });
            BTreeMap::<u8, _>::from_iter(shown)
        };
        let first = (0, "10 58 59".to_owned());
        assert_eq!(run("10\n61\n58\n", false), [].into());
        assert_eq!(run("10\n61\n58\n59\n70\n", false), [first.clone()].into());
        assert_eq!(run("10\n61\n58\n59\n70\n", true), [first, (1, "61 70".into())].into());
    }
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Visit {
    time: Time,
}

topology! {
    #[semantics(exactly_once)]
    topology Rows(folder: PathBuf) {
        #[event_time(time)]
        spout rows: Csv<Visit> = Csv::new(folder.join("in"))?;
        sink files: CsvSink<Visit> = CsvSink::rolling(folder.join("out/part"), Roll::every(seconds(60)))?;
        sink bad: LineSink<BadRow> = LineSink::stderr();

        rows.Good -> files;
        rows.Bad -> bad;
    }
}

#[test]
fn good_rows_have_their_time_where_no_state_uses_it() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in"), "time\n10\n70\n").unwrap();
    Rows::run(folder.path().into(), Options::new()).unwrap();
    let names =
        fs::read_dir(folder.path().join("out")).unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(sorted(names), ["part-19700101T000000Z-000001", "part-19700101T000100Z-000002"]);
}
