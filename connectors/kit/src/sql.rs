//! Spellings that the SQL stores share. Each is reversible, and leaves ordinary text as it is.

use std::borrow::Cow;

const NUL: char = '␀';
const ESCAPE: char = '␛';

/// `key` without NUL, which PostgreSQL refuses and the `sqlite3` shell takes for the end.
pub fn escape(key: &str) -> Cow<'_, str> {
    if key.is_ascii() && !key.contains('\0') || !key.contains(['\0', NUL, ESCAPE]) {
        return key.into();
    }
    let mut text = String::with_capacity(key.len() + 8);
    for character in key.chars() {
        match character {
            '\0' => text.push(NUL),
            NUL | ESCAPE => text.extend([ESCAPE, character]),
            _ => text.push(character),
        }
    }
    text.into()
}

/// The inverse of [`escape`].
pub fn unescape(text: String) -> String {
    if text.is_ascii() || !text.contains([NUL, ESCAPE]) {
        return text;
    }
    let mut characters = text.chars();
    let next = || match characters.next()? {
        NUL => Some('\0'),
        ESCAPE => characters.next(),
        other => Some(other),
    };
    std::iter::from_fn(next).collect()
}

/// `name` as a quoted identifier.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A list of quoted identifiers.
pub fn quoted(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    Vec::from_iter(names.into_iter().map(|name| quote(name.as_ref()))).join(", ")
}

/// The list of these columns in the row that an upsert could not insert. Give the table an alias, since
/// it too may be named `excluded`.
pub fn excluded(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    Vec::from_iter(names.into_iter().map(|name| format!("excluded.{}", quote(name.as_ref()))))
        .join(", ")
}

#[test]
fn escaping_is_reversible() {
    assert_eq!(escape("a\0b\\0"), "a␀b\\0");
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let length = random.usize(..6);
        let key: String =
            (0..length).map(|_| ['\0', NUL, ESCAPE, 'a'][random.usize(..4)]).collect();
        assert!(!escape(&key).contains('\0'));
        assert_eq!(unescape(escape(&key).into_owned()), key);
    }
}
