use serde::{Deserialize, de::DeserializeOwned};
use stormglass_core::Time;

use super::*;
use crate::{Csv, JsonLines, LINE_LIMIT, Placed, Row, Spelling};

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Reading {
    time: Time,
    key: String,
    value: f64,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Pair {
    a: String,
    b: String,
}

fn reading(seconds: i64, key: &str, value: f64) -> Row<Reading> {
    Row::Good(Reading { time: Time::from_secs(seconds), key: key.into(), value })
}

fn pair(line: u64, a: &str, b: &str) -> (u64, Option<Pair>) {
    (line, Some(Pair { a: a.into(), b: b.into() }))
}

fn csv_with<T: DeserializeOwned + 'static>(
    text: &str,
    options: impl Fn(Csv<T>) -> Csv<T>,
) -> Result<Vec<Row<T>>> {
    let scratch = Scratch::new();
    let path = scratch.write("in.csv", text);
    read(|| options(Csv::new([&path]).unwrap()))
}

fn csv<T: DeserializeOwned + 'static>(text: &str) -> Result<Vec<Row<T>>> {
    csv_with(text, |csv| csv)
}

fn pairs(path: &Path, slice: usize) -> Csv<Pair, Placed<Pair>> {
    let mut csv = Csv::new([path]).unwrap();
    csv.source.cutter.slice = slice;
    csv
}

fn by_line<T>(rows: Vec<Row<Placed<T>>>) -> Vec<(u64, Option<T>)> {
    let place = |row: Row<Placed<T>>| match row {
        Row::Good(row) => (row.line(), Some(row.into_inner())),
        Row::Bad(row) => (row.line(), None),
    };
    rows.into_iter().map(place).collect()
}

#[test]
fn a_decimal_is_read_digit_for_digit_or_not_at_all() {
    #[derive(Debug, Deserialize)]
    struct Price {
        value: Option<stormglass_core::Decimal>,
    }

    let read = |cell: &str, comma| {
        let rows =
            csv_with::<Price>(&format!("id;value\n1;{cell}\n"), |csv| csv.decimal_comma(comma));
        match rows.unwrap().remove(0) {
            Row::Good(price) => Ok(price.value.unwrap().to_string()),
            Row::Bad(row) => Err(row.reason().to_owned()),
        }
    };
    for (cell, comma, value) in [
        (" 19.90 ", false, "19.90"),
        ("-19,90", true, "-19.90"),
        ("−19.90", false, "-19.90"),
        ("+007", false, "7"),
        ("1.5E3", false, "1500"),
        ("1e-05", false, "0.00001"),
        ("9007199254740993.000000000001", false, "9007199254740993.000000000001"),
    ] {
        assert_eq!(read(cell, comma).as_deref(), Ok(value));
    }
    for (cell, comma, reason) in [
        ("1,250", false, "decimal comma"),
        ("1.250,00", true, "thousands separator"),
        ("1_000", false, "not a number"),
        ("inf", false, "not a number"),
        ("1e308", false, "fits its field"),
        ("1.5e-28", false, "fits its field"),
        ("0.12345678901234567890123456789", false, "fits its field"),
    ] {
        let found = read(cell, comma);
        assert!(found.as_ref().is_err_and(|it| it.contains(reason)), "{cell}: {found:?}");
    }
}

#[track_caller]
fn assert_bad<T: std::fmt::Debug>(row: &Row<T>, line: u64, reason: &str) {
    assert!(
        matches!(row, Row::Bad(it) if it.line() == line && it.reason().contains(reason)),
        "{row:?}"
    );
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    for text in [
        "time,key,value\n1970-01-01T00:00:01Z,a,1.5\n1970-01-01T00:00:02Z,b c,-2\n",
        "\u{FEFF}time;key;value\r\n1;a;1.5\r\n2;b c;-2",
        "time\tkey\tvalue\r1\ta\t15e-1\r2\tb c\t-2.0\r",
        " Time , KEY,Value \n1, a ,1.5\n2, \"b c\" , -2\n",
        "Readings by key\n\nTime,10:00\ntime,key,value\n1,a,1.5\n,,\n  \n2,b c,-2\n,,\n\n",
        "sep=;\nvalue;note;key;time;\n1.5;x,y;a;1970-01-01 00:00:01;\n-2;;b c;2;\n",
        "\"time\",\"key\",\"value\"\n\"1\",\"a\",\"1.5\"\n\"2\",\"b c\",\"-2\"\n",
        ",time,key,value\n0,1,a,1.5\n1,2,b c,-2\n",
    ] {
        assert_eq!(csv(text).unwrap(), [reading(1, "a", 1.5), reading(2, "b c", -2.0)], "{text:?}");
    }
    for text in ["", "\n,,\n", "time,key,value"] {
        assert_eq!(csv::<Reading>(text).unwrap(), [], "{text:?}");
    }
}

#[test]
fn a_bad_row_names_its_line_and_cause_and_spoils_no_other() {
    for (row, cause) in [
        ("1,a,n/a", "column `value`: \"n/a\" is not a number"),
        ("1,a,NaN", "not a number"),
        ("1,a,", "it is empty"),
        ("1,a,\"1,5\"", "decimal comma"),
        ("1,a,1,5", "4 cells"),
        ("1,a", "only 2"),
        ("03/04/2026,a,1", "day or the month"),
        ("1,\"a,1", "quote"),
        ("1,\"a\"b,1", "quote"),
        ("time,key,value", "repeats the header"),
    ] {
        let rows = csv(&format!("time,key,value,\n\n{row}\n2,\"b\",3\n")).unwrap();
        assert_bad(&rows[0], 3, cause);
        assert!(
            matches!(&rows[0], Row::Bad(it) if it.text() == row && it.file().ends_with("in.csv"))
        );
        assert_eq!(rows[1..], [reading(2, "b", 3.0)]);
    }
}

#[test]
fn a_file_without_the_columns_is_refused() {
    assert_refused(csv::<Reading>("time,value\n1,2\n"), &["in.csv", "no column `key`", "line 1"]);
    assert_refused(csv::<Reading>("1,a,2\n"), &["no header", "time, key, value", "1,a,2"]);
    assert_refused(csv::<Reading>("time,key,value,key\n"), &["columns 2 and 4", "`key`"]);
    assert_refused(csv::<(u8, u8)>("1,2\n"), &["struct or a map"]);
    assert_refused(csv_with::<Pair>("a,b\n", |csv| csv.delimiter('§')), &["delimiter"]);
}

#[test]
fn options_settle_what_is_ambiguous() {
    let rows = csv_with("time;key;value\n1;a;1,5\n2;b;1.234\n", |csv| csv.decimal_comma(true));
    let rows = rows.unwrap();
    assert_eq!(rows[0], reading(1, "a", 1.5));
    assert_bad(&rows[1], 3, "thousands");
    let bare = csv_with("1;a,b;2\n", |csv| csv.columns(["time", "key", "value"]));
    assert_eq!(bare.unwrap(), [reading(1, "a,b", 2.0)]);
    let spaced = csv_with("time key value\n1  2\n", |csv| csv.delimiter(' '));
    assert_eq!(spaced.unwrap(), [reading(1, "", 2.0)]);
}

#[test]
fn fields_may_be_optional_aliased_or_a_map() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Level {
        High,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Event {
        #[serde(alias = "userId", alias = "uid")]
        user_id: u8,
        level: Option<Level>,
        paid: bool,
        note: Option<String>,
    }
    let event = |user_id, level, paid| Row::Good(Event { user_id, level, paid, note: None });
    let rows = csv("User ID,level,paid\n7,High,TRUE\n8,,no\n256,,1\n").unwrap();
    assert_eq!(rows[..2], [event(7, Some(Level::High), true), event(8, None, false)]);
    assert_bad(&rows[2], 4, "from 0 to 255");
    let map = BTreeMap::from([("Code".to_owned(), "007".to_owned()), ("n".into(), "1".into())]);
    assert_eq!(csv("A title\nCode;n\n007;1\n").unwrap(), [Row::Good(map)]);
}

#[test]
fn what_the_csv_crate_writes_is_read_back_at_any_slice_size() {
    let scratch = Scratch::new();
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let terminator =
            if rng.bool() { ::csv::Terminator::CRLF } else { ::csv::Terminator::Any(b'\n') };
        let mut writer = ::csv::WriterBuilder::new()
            .delimiter(b",;\t"[rng.usize(..3)])
            .terminator(terminator)
            .from_writer(Vec::new());
        writer.write_record(["a", "b"]).unwrap();
        let (mut expected, mut line) = (Vec::new(), 2);
        for _ in 0..rng.usize(..12) {
            let pieces = ["x", "é", "\"", ",", ";", "\n", "\r\n", "y z"];
            let a = random_text(&mut rng, &pieces, 5) + "x";
            let b = random_text(&mut rng, &pieces, 5);
            writer.write_record([&a, &b]).unwrap();
            expected.push(pair(line, &a, &b));
            line += 1 + (a + &b).matches('\n').count() as u64;
        }
        let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        let (bytes, slice) = (encode(&text, rng.usize(..4)), rng.usize(1..50));

        let path = scratch.write("in", &bytes);
        assert_eq!(by_line(read(|| pairs(&path, slice)).unwrap()), expected, "seed {seed}");

        scratch.write("in", "");
        let (mut saved, mut rows) = (Positions::new(), Vec::new());
        for piece in bytes.chunks(rng.usize(1..30)) {
            append(&path, piece);
            rows.extend(resume(|| pairs(&path, slice).follow(true), &mut saved).unwrap());
        }
        assert_eq!(by_line(rows), expected, "seed {seed}, following");
    }
}

#[test]
fn malformed_csv_gives_the_same_rows_at_any_slice_size() {
    let scratch = Scratch::new();
    for seed in 0..1000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let body = random_text(&mut rng, &["x", "é", "\"", "\"", ",", ",", " ", "\n", "\r"], 60);
        let (path, slice) = (scratch.write("in", format!("a,b\n{body}")), rng.usize(1..20));
        let whole = read(|| pairs(&path, 1000)).unwrap();
        assert_eq!(read(|| pairs(&path, slice)).unwrap(), whole, "seed {seed}");
    }
}

#[test]
fn a_quote_that_stays_open_past_the_limit_spoils_one_line() {
    let scratch = Scratch::new();
    let rows = format!("x,{}\n", "y".repeat(LINE_LIMIT / 2)).repeat(2);
    let path = scratch.write("in", format!("a,b\nx,\"y\n{rows}"));
    let rows = by_line(read(|| pairs(&path, LINE_LIMIT / 4).follow(true)).unwrap());
    let good = Vec::from_iter(rows.iter().map(|(line, row)| (*line, row.is_some())));
    assert_eq!(good, [(2, false), (3, true), (4, true)]);
}

#[test]
fn json_lines_are_good_or_bad_with_their_line() {
    let scratch = Scratch::new();
    let good = r#"{"key":"a","value":1.5,"time":1,"more":[]}"#;
    let path =
        scratch.write("in", format!("\u{FEFF}{good}\r\n \n{{\"time\":2}}\n{good},\n{{\n{good}"));
    let rows = read(|| JsonLines::<Reading>::new([&path]).unwrap()).unwrap();
    assert_eq!([&rows[0], &rows[4]], [&reading(1, "a", 1.5); 2]);
    assert_bad(&rows[1], 3, "missing field `key` at column 10");
    assert_bad(&rows[2], 4, "one JSON array");
    assert_bad(&rows[3], 5, "whole on one line");
    let placed = read(|| JsonLines::<Reading, Placed<Reading>>::new([&path]).unwrap()).unwrap();
    assert!(matches!(&placed[4], Row::Good(row) if row.line() == 6 && row.key == "a"));
}

#[test]
fn a_point_among_decimal_commas_may_mark_thousands() {
    let rows = csv::<Reading>("time;key;value\n1;a;1.250\n2;b;0,5\n3;c;7\n").unwrap();
    assert_bad(&rows[0], 2, "its column has decimal commas");
    assert_bad(&rows[1], 3, "decimal comma");
    assert_eq!(rows[2], reading(3, "c", 7.0));
    assert_eq!(csv("time;key;value\n1;0,5;1.250\n").unwrap(), [reading(1, "0,5", 1.25)]);
}

#[test]
fn a_whole_number_may_end_in_a_point_and_up_to_two_zeros() {
    let rows = csv::<std::collections::BTreeMap<String, i32>>("n\n12.0\n-12.00\n12.000\n12.5\n");
    let numbers = rows.unwrap().into_iter().map(|row| match row {
        Row::Good(row) => Some(row["n"]),
        Row::Bad(_) => None,
    });
    assert_eq!(Vec::from_iter(numbers), [Some(12), Some(-12), None, None]);
}

fn spelt<T: DeserializeOwned + 'static>(text: &str, spelling: Result<Spelling>) -> Vec<Row<T>> {
    let spelling = spelling.unwrap();
    csv_with(text, |csv| csv.spelling(spelling.clone())).unwrap()
}

#[test]
fn invalid_bytes_and_an_overlong_line_spoil_their_row_alone() {
    let scratch = Scratch::new();
    let long = "x".repeat(LINE_LIMIT + 1);
    let path = scratch.write(
        "in",
        [
            &b"a,b\r\n1,\"x\r\n\xE9\"\r\n"[..],
            long.as_bytes(),
            "\r\n\0\0\"2\",\u{FFFD}\r\n".as_bytes(),
        ]
        .concat(),
    );
    let rows = read(|| pairs(&path, 1 << 20)).unwrap();
    assert_bad(&rows[0], 2, "not valid UTF-8; name the file's encoding with `--encoding`");
    assert_bad(&rows[1], 4, "longer than 16 MiB");
    assert_eq!(by_line(rows)[2..], [pair(5, "2", "\u{FFFD}")]);

    let path = scratch.write(
        "in",
        [&[0; 4096][..], b"\"a\"\n\"\xE9\"\n\"wind \\ud83d\"\n\"\\udc00\"\n"].concat(),
    );
    let rows = read(|| JsonLines::<String>::new([&path]).unwrap()).unwrap();
    assert_eq!(rows[0], Row::Good("a".into()));
    assert_bad(&rows[1], 2, "not valid UTF-8");
    assert_bad(&rows[2], 3, "unpaired surrogate");
    assert_bad(&rows[3], 4, "unpaired surrogate");
}

#[test]
fn a_time_has_the_spelling_and_the_zone_that_are_given() {
    let berlin = |format| Spelling::new().time_zone("Europe/Berlin")?.time_format(format);
    for (cell, spelling) in [
        ("04/03/2026 11:00", berlin("%d/%m/%Y %H:%M")),
        ("3/4/26 11:00 AM", berlin("%m/%d/%y %I:%M %p")),
        ("2026-03-04T10:00:00Z", berlin("%d/%m/%Y %H:%M")),
        ("2026030411", berlin("%Y%m%d%H")),
        ("46085.4583333333", berlin("spreadsheet")),
        ("\"46085,4583333333\"", berlin("spreadsheet").map(|it| it.decimal_comma(true))),
        ("1772618400000", berlin("millis")),
        ("4 Mar 2026 11:00", Spelling::new().time_zone("Europe/Berlin")),
    ] {
        let (given, json) = (
            spelling.clone().unwrap(),
            if cell.parse::<f64>().is_ok() { cell.into() } else { format!("{cell:?}") },
        );
        assert_eq!(
            spelt(&format!("time,key,value\n{cell},a,1\n"), spelling),
            [reading(1_772_618_400, "a", 1.0)],
            "{cell}"
        );
        if !cell.contains(',') {
            let scratch = Scratch::new();
            let path = scratch.write("in", json);
            let rows =
                read(|| JsonLines::<Time>::new(&path).unwrap().spelling(given.clone())).unwrap();
            assert_eq!(rows, [Row::Good(Time::from_secs(1_772_618_400))], "{cell}");
        }
    }
    for (cell, cause) in [
        ("25/10/2026 02:30", "shown twice"),
        ("29/03/2026 02:30", "skipped"),
        ("04/03/26 10:00", "%y"),
        ("7", "does not fit"),
    ] {
        assert_bad(
            &spelt::<Reading>(&format!("time,key,value\n{cell},a,1\n"), berlin("%d/%m/%Y %H:%M"))
                [0],
            2,
            cause,
        );
    }
    assert_refused(berlin("%H:%M"), &["%H:%M", "cannot read a time"]);
    assert_refused(Spelling::new().time_zone("Berlin"), &["Berlin"]);
}

#[test]
fn a_day_number_is_taken_for_seconds_only_where_the_column_counts_from_1970() {
    let rows = csv::<Reading>("time,key,value\n2026-03-04,a,1\n46085.4,a,1\n").unwrap();
    assert_bad(
        &rows[1],
        3,
        "day number of a `spreadsheet`, or `seconds` in 1970; give its spelling with `--time-format`",
    );
    assert_bad(&csv::<Reading>("time,key,value\n46085,a,1\n0,a,1\n").unwrap()[0], 2, "day number");
    assert_eq!(
        csv("time,key,value\n46085,a,1\n0,a,1\n1,a,1\n").unwrap()[0],
        reading(46_085, "a", 1.0)
    );
    assert_eq!(
        spelt("time,key,value\n46085,a,1\n", Spelling::new().time_format("seconds")),
        [reading(46_085, "a", 1.0)]
    );
}

#[test]
fn thousands_are_read_where_their_separator_is_given_and_in_its_place() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Sums {
        float: f64,
        whole: i64,
        exact: stormglass_core::Decimal,
    }
    let read = |separator, decimal_comma, [float, whole]: [&str; 2]| {
        let spelling = Spelling::new().decimal_comma(decimal_comma).thousands(separator);
        spelt::<Sums>(&format!("float;whole;exact\n{float};{whole};{float}\n"), spelling).remove(0)
    };
    let sums =
        Row::Good(Sums { float: 1_234_567.5, whole: -1234, exact: "1234567.5".parse().unwrap() });
    assert_eq!(read(',', false, ["1,234,567.5", "-1,234"]), sums);
    assert_eq!(read(',', false, ["12,34,567.5", "-1234"]), sums);
    assert_eq!(read('.', false, ["1.234.567,5", "-1.234,00"]), sums);
    assert_eq!(read(' ', true, ["1\u{202F}234\u{A0}567,5", "-1 234"]), sums);
    assert_eq!(read('\'', false, ["1’234'567.5", "-1'234"]), sums);
    for (separator, cell) in
        [(',', "1,5"), (',', "0,125"), (',', "1234,567"), ('.', "1.25"), (' ', "1,250")]
    {
        assert_bad(&read(separator, false, [cell, "1"]), 2, "that thousands separator");
    }
    assert_bad(&read('.', false, ["1", "12.00"]), 2, "whole number");
    assert_bad(&csv::<Sums>("float;whole;exact\n1;1,234;1\n").unwrap()[0], 2, "`--thousands`");
}

#[test]
fn a_word_for_no_value_is_none_for_a_number_or_a_time_and_text_for_text() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Sparse {
        count: Option<u32>,
        time: Option<Time>,
        country: Option<String>,
    }
    for word in ["NA", "n/a", "NULL", "NaN", "#N/A", "\\N", "-"] {
        let rows = csv(&format!("count,time,country\n{word},{word},{word}\n")).unwrap();
        assert_eq!(
            rows,
            [Row::Good(Sparse { count: None, time: None, country: Some(word.into()) })]
        );
    }
}

#[test]
fn a_range_has_few_rows_however_short_they_are() {
    let scratch = Scratch::new();
    let path = scratch.write("in", format!("a,b\nx,\"y\n{}", "1,2\r\n".repeat(50_000)));
    let Run { mut cutter, mut reader, .. } =
        Run::open(|| pairs(&path, 128 << 10), &Positions::new()).unwrap();
    let (name, mut from, mut rows) =
        (cutter.partitions().unwrap().remove(0), Position::default(), Vec::new());
    while let Cut::Until(end) = cutter.cut(&name, &from).unwrap() {
        assert!(end.lines - from.lines <= 8192);
        reader.read(&name, std::mem::replace(&mut from, end.clone())..end, &mut rows).unwrap();
    }
    assert_bad(&rows[0], 2, "quote");
    assert_eq!(by_line(rows)[1..], Vec::from_iter((3..50_003).map(|line| pair(line, "1", "2"))));
}
