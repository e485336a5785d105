//! Looking at a store and moving it, apart from any run.

use serde_json::Value;

use super::{
    head::{Head, damaged},
    tables::{OUTBOX, clear, scan, shown, write},
};
use crate::api::{Error, Result, Store, Time};
use crate::engine::protocol::{Plan, state_tables, table_name};

/// How often a copy starts again because a job has committed meanwhile.
const COPIES: usize = 5;
/// How often a page is read again. `pause` is called in between.
const READS: usize = 500;

fn parse(json: Option<&str>, plan: &Plan) -> Result<(Head, Value)> {
    let json = json.ok_or_else(|| Error::permanent("the store holds nothing of this topology"))?;
    let json = serde_json::from_str(json).map_err(damaged)?;
    let head = Head::parse(&json)?;
    head.check_owner(plan).map(|()| (head, json))
}

/// A state's name and table in the store. It is named as in the program, or as in the store.
fn find<'a>(head: &Head, plan: &Plan, state: &'a str) -> Result<(&'a str, String)> {
    let node = plan.nodes.iter().find(|node| node.spec.name == state && node.state().is_some());
    let name = node.map_or(state, |node| node.stored_name());
    let stored = head.states.get(name).ok_or_else(|| {
        let names = Vec::from_iter(head.states.keys());
        Error::permanent(format_args!("the store has no state `{state}`; it has {names:?}"))
    })?;
    Ok((name, table_name(name, stored.version)))
}

/// Gives `line` each key of a state, with its committed value, as a JSON object.
pub fn print(
    store: &mut dyn Store,
    (plan, state): (&Plan, &str),
    pause: &dyn Fn(),
    line: &mut dyn FnMut(&str) -> Result<()>,
) -> Result<()> {
    let (head, _) = parse(store.peek(plan.stored_name)?.as_deref(), plan)?;
    let (name, table) = find(&head, plan, state)?;
    let is_text = ["text", "char", "Uuid", "IpAddr", "Time"].contains(&&*head.states[name].key);
    let (mut cursor, mut reads) = (None, 0);
    loop {
        let before = store.peek(plan.stored_name)?;
        let page = store.scan(&table, cursor.as_deref(), false).and_then(|page| {
            let is_whole = page
                .records
                .iter()
                .flat_map(|it| &it.1.value)
                .all(|it| !it.json.contains("$sg.entries"));
            Ok((shown(store, &table, page.records)?, page.next, is_whole))
        });
        // What is in several records, or on a store that tears, must be read between two commits.
        let stands_alone = store.is_atomic() && page.as_ref().is_ok_and(|page| page.2);
        let is_calm = parse(before.as_deref(), plan)?.1.get("intent").is_none();
        if !(is_calm && (stands_alone || store.peek(plan.stored_name)? == before)) {
            reads += 1;
            if reads == READS {
                return Err(Error::permanent(
                    "a batch is half written, or the job commits faster than a page is read; run \
                     the job if it has crashed, or give it a longer --batch",
                ));
            }
            pause();
            continue;
        }
        let (values, next, _) = page?;
        for (key, entry) in values {
            let key = if is_text { Value::from(key).to_string() } else { key };
            let timer = entry.due.map(|due| format!(r#","timer":"{}""#, Time::from_micros(due)));
            line(&format!(
                r#"{{"key":{key},"value":{}{}}}"#,
                entry.json,
                timer.unwrap_or_default()
            ))?;
        }
        (cursor, reads) = (next, 0);
        if cursor.is_none() {
            return Ok(());
        }
    }
}

/// Copies a store as it is at one moment into an empty one. The head comes last, so a copy that is
/// cut short is never taken for a whole one.
pub fn copy(from: &mut dyn Store, to: &mut dyn Store, plan: &Plan) -> Result<()> {
    let mut head = from.peek(plan.stored_name)?;
    parse(head.as_deref(), plan)?;
    if to.peek(plan.stored_name)?.is_some() || to.claim(plan.stored_name)?.is_some() {
        return Err(Error::permanent(
            "the other store already holds a state; copy into an empty one",
        ));
    }
    for _ in 0..COPIES {
        let states = parse(head.as_deref(), plan)?.0.states;
        let tables =
            states.iter().flat_map(|(name, it)| state_tables(&table_name(name, it.version)));
        let copied = tables.chain([OUTBOX.into()]).try_for_each(|table| {
            clear(to, &table)?;
            scan(from, &table, &mut |_, page| {
                write(to, &table, page.into_iter().map(|(key, it)| (key, Some(it))).collect())
            })
        });
        if std::mem::replace(&mut head, from.peek(plan.stored_name)?) == head {
            return copied.and_then(|()| to.write(&[], head.as_deref()));
        }
    }
    Err(Error::permanent(
        "the job commits faster than this kind of store is copied; stop it, or give it a longer --batch",
    ))
}

/// Removes a state, so that the next run starts it empty. If this is cut short, that run completes it.
pub fn reset(store: &mut dyn Store, plan: &Plan, state: &str) -> Result<()> {
    // A mistaken name must not take the store from a running job.
    find(&parse(store.peek(plan.stored_name)?.as_deref(), plan)?.0, plan, state)?;
    let head = amend(store, plan, |head| {
        let (name, _) = find(head, plan, state)?;
        // A migration that was cut short has left the version before or after.
        let version = head.states.remove(name).map_or(1, |state| state.version);
        let versions = version.saturating_sub(1).max(1)..=version.saturating_add(1);
        head.litter.extend(versions.flat_map(|it| state_tables(&table_name(name, it))));
        Ok(())
    })?;
    head.litter.iter().try_for_each(|table| clear(store, table))
}

/// Takes event time back, so that tuples from `time` on are not late.
pub fn rewind(store: &mut dyn Store, plan: &Plan, time: Time) -> Result<()> {
    amend(store, plan, |head| {
        head.rewind(time);
        Ok(())
    })
    .map(drop)
}

/// Takes the store, and changes its head.
fn amend(
    store: &mut dyn Store,
    plan: &Plan,
    change: impl FnOnce(&mut Head) -> Result<()>,
) -> Result<Head> {
    let (mut head, before) = parse(store.claim(plan.stored_name)?.as_deref(), plan)?;
    change(&mut head)?;
    let mut after = head.to_json()?;
    if let Some(intent) = before.get("intent") {
        after["intent"] = intent.clone();
    }
    store.write(&[], Some(&after.to_string())).map(|()| head)
}
