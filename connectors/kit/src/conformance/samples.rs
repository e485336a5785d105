//! Keys, tables and values that stores tend to get wrong.

use std::ops::Range;

use stormglass_core::store::{Changes, Entry, Record};

pub(super) fn record(txid: u64, json: impl ToString) -> Record {
    Record { txid, value: Some(Entry { json: json.to_string(), due: None }), previous: None }
}

/// The records `key N`, with the value N, for each N in `numbers`.
pub(super) fn counts(table: &str, numbers: Range<usize>, txid: u64) -> Changes {
    let records = numbers.map(|n| (format!("key {n}"), Some(record(txid, n)))).collect();
    Changes { table: table.to_owned(), records }
}

pub(super) fn keys() -> Vec<String> {
    let short = [
        "", " ", "a", "A", "a ", "a b", "a\0", "a\0b", "a\0c", "a␀", "a␛␀", "a\\0", "a%20b", "1",
        "01", "1.0", "é", "e\u{301}", "🌩", "\r\n", "\t", "'", "\"", "\\", "*", "{a}", "NULL",
        "head",
    ];
    // Random, so that a store cannot compress it to fit an index.
    let mut random = fastrand::Rng::with_seed(7);
    let long: String = (0..20_000).map(|_| random.alphanumeric()).collect();
    let long = [format!("{long}a"), format!("{long}b"), "é".repeat(3000)];
    short.into_iter().map(String::from).chain(long).collect()
}

pub(super) fn tables() -> Vec<String> {
    let short = ["t", "T", "t@2", "t.x", "t-x", "t_x", "t_pkey", "$t", "1", "select", "head"];
    let reserved = ["sqlite_master", "Sqlite_master", "pg_class", "excluded"];
    let long = ["a", "b"].map(|last| "x".repeat(79) + last);
    short.into_iter().chain(reserved).map(String::from).chain(long).collect()
}

pub(super) fn records() -> Vec<Record> {
    let large = format!("\"{}\"", "0123456789".repeat(250_000));
    let values = [
        "0",
        "-0",
        "-0.0",
        "1.0",
        "1.50",
        "0.1",
        "1e300",
        "-9223372036854775808",
        "18446744073709551615",
        "null",
        "\"\"",
        "\"1\"",
        r#""\u0000 é \\ \n""#,
        r#"{"b":1, "a":[2]}"#,
        "[\n1]",
        &large,
    ];
    let entry = |json: &str, due| Some(Entry { json: json.to_owned(), due });
    let mut records: Vec<_> = values.into_iter().map(|json| record(1, json)).collect();
    records.extend([
        Record { txid: 0, value: entry("1", Some(0)), previous: None },
        Record { txid: 2, value: None, previous: None },
        Record { txid: 3, value: None, previous: entry("null", Some(-1)) },
        Record { txid: 4, value: entry("2", None), previous: entry("1", None) },
        Record {
            txid: i64::MAX.cast_unsigned(),
            value: entry("[]", Some(i64::MAX)),
            previous: entry("{}", Some(i64::MIN)),
        },
    ]);
    records
}
