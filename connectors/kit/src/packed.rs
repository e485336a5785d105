//! A record as one string, for stores without columns: its txid, value and previous value, as in
//! `7 2:42 -`. An entry is `-`, or `[DUE@]LENGTH:JSON`.

use std::fmt::Write;

use stormglass_core::{
    Error, Result,
    store::{Entry, Record},
};

/// The record's text.
pub fn pack(record: &Record) -> String {
    let mut text = String::with_capacity(32);
    let _ = write!(text, "{}", record.txid);
    for entry in [&record.value, &record.previous] {
        text.push(' ');
        let Some(Entry { json, due }) = entry else {
            text.push('-');
            continue;
        };
        if let Some(due) = due {
            let _ = write!(text, "{due}@");
        }
        push_counted(&mut text, json);
    }
    text
}

/// The inverse of [`pack`].
pub fn unpack(text: &str) -> Result<Record> {
    let parse = || {
        let (txid, mut rest) = text.split_at(text.find(' ')?);
        let (value, previous) = (take_entry(&mut rest)?, take_entry(&mut rest)?);
        rest.is_empty().then_some(Record { txid: txid.parse().ok()?, value, previous })
    };
    parse().ok_or_else(damaged)
}

/// The error for what a store cannot make sense of.
pub fn damaged() -> Error {
    Error::permanent("the state holds something that Stormglass did not write")
}

fn take_entry(text: &mut &str) -> Option<Option<Entry>> {
    *text = text.strip_prefix(' ')?;
    if *text == "-" || text.starts_with("- ") {
        *text = &text[1..];
        return Some(None);
    }
    let mut due = None;
    if let Some(at) = text[..text.find(':')?].find('@') {
        due = Some(text[..at].parse().ok()?);
        *text = &text[at + 1..];
    }
    Some(Some(Entry { json: take_counted(text)?.to_owned(), due }))
}

/// Appends `LENGTH:PIECE`.
pub fn push_counted(text: &mut String, piece: &str) {
    let _ = write!(text, "{}:{piece}", piece.len());
}

/// Takes what [`push_counted`] appended off the front.
pub fn take_counted<'a>(text: &mut &'a str) -> Option<&'a str> {
    let (length, rest) = text.split_once(':')?;
    let (piece, rest) = rest.split_at_checked(length.parse().ok()?)?;
    *text = rest;
    Some(piece)
}

#[test]
fn the_format_is_stable_and_a_cut_record_is_refused() {
    let entry = |json: &str, due| Some(Entry { json: json.to_owned(), due });
    let record = Record { txid: 7, value: entry("\"é @:\"", Some(-5)), previous: None };
    let text = "7 -5@7:\"é @:\" -";
    assert_eq!((pack(&record).as_str(), unpack(text)), (text, Ok(record)));
    assert!(text.char_indices().all(|(end, _)| unpack(&text[..end]).is_err()));
}
