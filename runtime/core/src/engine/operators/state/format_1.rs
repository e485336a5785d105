//! Format 1 kept a snapshot of each slot whose timer's output was not yet acked. Firing on it gives
//! that output, which is then kept as any other.

use serde::Deserialize;

use super::typed::AnyMachine;
use crate::api::{Entry, Result, Stamp, Time};
use crate::engine::task::Context;
use crate::state::table::Table;

#[derive(Deserialize)]
struct Snapshot {
    key: String,
    value: String,
    due: i64,
    /// The event time of its output.
    time: i64,
}

pub fn fire(
    json: &str,
    logic: &mut dyn AnyMachine,
    mut table: Table,
    cx: &mut Context,
) -> Result<()> {
    let Snapshot { key, value, due, time } = serde_json::from_str(json)?;
    table.enter(&table.keys.parse(&key, 1)?.0, cx.txid)?;
    table.replace(&Entry { json: value, due: None })?;
    cx.stamp = Stamp::at(Time::from_micros(time));
    logic.fire(&mut table, Time::from_micros(due), cx)
}
