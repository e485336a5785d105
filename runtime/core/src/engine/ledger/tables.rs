//! Reading and clearing whole tables.

use crate::api::{Changes, Entry, Record, Result, Store, entries, without_timers};
use crate::engine::protocol::{ENTRIES, Notice, side_table};
use crate::state::life::Life;

pub const OUTBOX: &str = "$outbox";
pub const KEYS_PER_READ: usize = 1 << 16;

pub type Records = Vec<(String, Record)>;

type Get<'a> = dyn FnMut(&str, &[String]) -> Result<Vec<Option<Record>>> + 'a;

/// The records of these keys of a state, and their entries.
pub fn load(get: &mut Get<'_>, table: &str, keys: &[String]) -> Result<Notice> {
    let records = get(table, keys)?;
    let found = keys.iter().zip(&records).filter_map(|(key, it)| Some((key, it.as_ref()?)));
    let entries = entries_of(get, table, found)?;
    Ok(Notice::Loaded(records, entries))
}

pub fn scan(
    store: &mut dyn Store,
    table: &str,
    take: &mut dyn FnMut(&mut dyn Store, Records) -> Result<()>,
) -> Result<()> {
    let mut cursor = None;
    loop {
        let page = store.scan(table, cursor.as_deref(), false)?;
        // A record may stand for many entries, which whoever takes it may read.
        let (mut group, mut weight) = (Records::new(), 0);
        for (key, record) in page.records {
            weight += record.value.as_ref().map_or(0, |value| entries::count(&value.json));
            group.push((key, record));
            if weight >= KEYS_PER_READ as u64 {
                take(store, std::mem::take(&mut group))?;
                weight = 0;
            }
        }
        take(store, group)?;
        let Some(next) = page.next else { return Ok(()) };
        cursor = Some(next);
    }
}

/// The keys and values of a small table, in order.
pub fn values(store: &mut dyn Store, table: &str) -> Result<Vec<(String, String)>> {
    let mut values = Vec::new();
    scan(store, table, &mut |_, page| {
        values.extend(page.into_iter().filter_map(|(key, record)| Some((key, record.value?.json))));
        Ok(())
    })?;
    values.sort_unstable();
    Ok(values)
}

pub fn write(
    store: &mut dyn Store,
    table: &str,
    records: Vec<(String, Option<Record>)>,
) -> Result<()> {
    if records.is_empty() {
        Ok(())
    } else {
        store.write(&[Changes { table: table.into(), records }], None)
    }
}

pub fn clear(store: &mut dyn Store, table: &str) -> Result<()> {
    scan(store, table, &mut |store, page| {
        write(store, table, page.into_iter().map(|(key, _)| (key, None)).collect())
    })
}

/// The entries that these keys and records of a state's table refer to, in their order.
fn entries_of<'a>(
    get: &mut Get<'_>,
    table: &str,
    records: impl Iterator<Item = (&'a String, &'a Record)>,
) -> Result<Vec<Option<String>>> {
    let values = records.filter_map(|(key, record)| Some((key, record.value.as_ref()?)));
    let keys =
        Vec::from_iter(values.flat_map(|(key, value)| entries::entry_keys(key, &value.json)));
    let mut found = Vec::with_capacity(keys.len());
    for keys in keys.chunks(KEYS_PER_READ) {
        let records = get(&side_table(table, ENTRIES), keys)?.into_iter();
        found.extend(records.map(|record| Some(record?.value?.json)));
    }
    Ok(found)
}

/// Puts their entries into the values of a state's records.
pub fn join(store: &mut dyn Store, table: &str, records: &mut Records) -> Result<()> {
    let mut entries = entries_of(
        &mut |table, keys| store.get(table, keys),
        table,
        records.iter().map(|(key, it)| (key, it)),
    )?
    .into_iter();
    for value in records.iter_mut().filter_map(|(_, record)| record.value.as_mut()) {
        value.json = entries::join(&value.json, &mut entries, None)?;
    }
    Ok(())
}

/// These records of a state as users see them: each key with its whole value, and its first timer.
pub fn shown(
    store: &mut dyn Store,
    table: &str,
    mut records: Records,
) -> Result<Vec<(String, Entry)>> {
    join(store, table, &mut records)?;
    let values = records.into_iter().filter_map(|(key, record)| Some((key, record.value?)));
    let bare = |(key, Entry { json, due })| match without_timers(Life::unwrap(&json, due)?.1)?.1 {
        value if value.len() < json.len() => Ok((key, Entry { json: value.into(), due })),
        _ => Ok((key, Entry { json, due })),
    };
    values.map(bare).collect()
}
