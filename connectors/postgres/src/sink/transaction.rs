//! Publishing a batch.

use stormglass_core::Result;
use stormglass_kit::{
    batches::{Batch, Link, REMEMBERED_WRITERS},
    sql::quoted,
};
use tokio_postgres::types::Type;

use super::target::Target;
use crate::{BEGIN, client::Client};

/// Keeps each statement well inside its time limit.
const STATEMENT_BYTES: usize = 2 << 20;
const STAGE: &str = r#"pg_temp."stormglass:batch""#;
const NTH: &str = r#""stormglass:nth""#;

pub(super) fn publish(client: &Client, target: &Target, batch: &Batch) -> Result<()> {
    // A writer that freezes would hold its locks for as long as TCP lets it.
    client.batch(&format!("{BEGIN}; SET LOCAL idle_in_transaction_session_timeout = '20s'"))?;
    if note(client, target, batch)? {
        insert(client, target, &batch.rows)?;
    }
    client.batch("COMMIT")
}

/// Notes that the batch is written, and says whether that is new. It waits for an earlier try that
/// the server is still working on.
fn note(client: &Client, target: &Target, batch: &Batch) -> Result<bool> {
    let Target { path, written, .. } = target;
    let statement = format!(
        "INSERT INTO {written} AS old VALUES ($1, $2, now())
         ON CONFLICT (writer) DO UPDATE SET txid = $2, at = now() WHERE old.txid < $2 RETURNING true"
    );
    if client
        .modify(&statement, &[(&batch.writer, Type::INT8), (&batch.txid, Type::INT8)])?
        .is_empty()
    {
        return Ok(false);
    }
    // Many jobs may share a schema, so a note also stays for a while.
    client.batch(&format!(
        "DELETE FROM {written} WHERE writer IN (SELECT writer FROM {written} ORDER BY at DESC OFFSET {REMEMBERED_WRITERS})
         AND at < now() - interval '30 days'"
    ))?;
    // After a gap the old note stays, so that the next comparison finds the gap.
    if let Some(Link { sink, after }) = &batch.link
        && last(client, target, sink)? == *after
    {
        let statement = format!(
            "INSERT INTO {} VALUES ($1, to_regclass($2), $3) ON CONFLICT (sink, output) DO UPDATE SET batch = $3",
            target.last
        );
        client.modify(
            &statement,
            &[(sink, Type::TEXT), (path, Type::TEXT), (&batch.id(), Type::TEXT)],
        )?;
    }
    Ok(true)
}

/// The id of the last batch that this sink has written to the table. A `regclass` survives a dump
/// and a renaming, but does not name a table that was dropped and made again.
pub(super) fn last(client: &Client, target: &Target, sink: &str) -> Result<Option<String>> {
    let query =
        format!("SELECT batch FROM {} WHERE sink = $1 AND output = to_regclass($2)", target.last);
    let found = client.modify(&query, &[(&sink, Type::TEXT), (&target.path, Type::TEXT)])?;
    Ok(found.first().map(|row| row.try_get(0)).transpose()?)
}

fn insert(client: &Client, target: &Target, rows: &str) -> Result<()> {
    let (names, rows) = rows.split_once('\n').unwrap_or_default();
    let names = Vec::from_iter(names.split('\t'));
    let (Target { path, key, .. }, columns) = (target, quoted(&names));
    if key.is_empty() {
        return pieces(rows).try_for_each(|rows| {
            client.copy(&format!("COPY {path} ({columns}) FROM STDIN"), rows)
        });
    }
    client.batch(&format!(
        "CREATE TEMP TABLE {STAGE} ON COMMIT DROP AS SELECT {columns} FROM {path} WITH NO DATA;
         ALTER TABLE {STAGE} ADD {NTH} serial"
    ))?;
    // One statement must not change a row twice.
    let upsert = format!(
        "INSERT INTO {path} AS target ({columns}) SELECT DISTINCT ON ({key}) {columns} FROM {STAGE} ORDER BY {key}, {NTH} DESC {};
         TRUNCATE {STAGE}",
        target.on_conflict(&names)
    );
    pieces(rows).try_for_each(|rows| {
        client.copy(&format!("COPY {STAGE} ({columns}) FROM STDIN"), rows)?;
        client.batch(&upsert)
    })
}

/// Runs of whole rows.
fn pieces(mut rows: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let least = rows.ceil_char_boundary(STATEMENT_BYTES);
        let piece;
        (piece, rows) =
            rows.split_at(rows[least..].find('\n').map_or(rows.len(), |end| least + end + 1));
        Some(piece).filter(|piece| !piece.is_empty())
    })
}
