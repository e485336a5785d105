//! The table: it is created if it is missing, and checked against the row.

use stormglass_core::{Error, Result};
use stormglass_kit::{
    columns::Column,
    sql::{excluded, quote, quoted},
};
use tokio_postgres::{Row, types::Type};

use super::cell::{Place, type_for};
use crate::{BEGIN, client::Client, table::NAME_BYTES};

const DESCRIBE: &str = "SELECT attname::text, format_type(atttypid, atttypmod), base.typname::text,
        greatest(atttypmod, own.typtypmod), array(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = base.oid),
        attnotnull OR own.typnotnull, atthasdef OR attidentity <> '' OR own.typdefault IS NOT NULL,
        attgenerated <> '' OR attidentity = 'a'
    FROM pg_attribute JOIN pg_type own ON own.oid = atttypid
        JOIN pg_type base ON base.oid = coalesce(nullif(own.typbasetype, 0), own.oid)
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum";

pub(super) struct Target {
    /// With its schema, and quoted, as are the two tables of notes beside it.
    pub path: String,
    pub written: String,
    pub last: String,
    /// By field.
    pub places: Vec<Place>,
    /// The columns of the key, quoted. It is empty where rows are appended.
    pub key: String,
}

struct Described {
    place: Place,
    is_required: bool,
    has_default: bool,
    is_generated: bool,
}

impl Described {
    fn of(row: &Row) -> Result<Self> {
        let modifier = row.try_get::<_, i32>(3)?.try_into().ok();
        let place = Place {
            name: row.try_get(0)?,
            declared: row.try_get(1)?,
            base: row.try_get(2)?,
            modifier,
            labels: row.try_get(4)?,
        };
        Ok(Self {
            place,
            is_required: row.try_get(5)?,
            has_default: row.try_get(6)?,
            is_generated: row.try_get(7)?,
        })
    }

    fn misfit(&self, Column { kind, is_optional, .. }: &Column) -> Option<String> {
        let Place { name, declared, .. } = &self.place;
        if self.is_generated {
            Some(format!("`{name}` is generated, so the row must not have it"))
        } else if !self.place.takes(*kind) {
            Some(format!(
                "`{name}` is {declared}, but the field is {kind}, which takes {}",
                type_for(*kind)
            ))
        } else {
            (self.is_required && *is_optional)
                .then(|| format!("`{name}` is NOT NULL, but the field is an `Option`"))
        }
    }
}

impl Target {
    pub fn open(client: &Client, table: &str, columns: &[Column], key: &[&str]) -> Result<Self> {
        let mut names = table.splitn(2, '.').chain(columns.iter().map(|column| column.name));
        if let Some(name) = names
            .find(|name| !(1..=NAME_BYTES).contains(&name.len()) || name.contains(char::is_control))
        {
            return Err(Error::permanent(format_args!(
                "{name:?} is no name: that takes 1 to {NAME_BYTES} bytes of text"
            )));
        }
        // Sinks that start together would each create the notes.
        client.batch(&format!(
            "{BEGIN}; SELECT pg_advisory_xact_lock(hashtext('stormglass:written'))"
        ))?;
        let (schema, name) = match table.split_once('.') {
            Some((schema, name)) => (quote(schema), name),
            None => {
                let query = "SELECT coalesce((SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass($1)),
                    quote_ident(current_schema()), 'public')";
                (client.modify(query, &[(&quote(table), Type::TEXT)])?[0].try_get(0)?, table)
            }
        };
        let [path, written, last] = [name, "stormglass:written", "stormglass:last"]
            .map(|name| format!("{schema}.{}", quote(name)));
        let definitions = [
            (&path, definition(columns, key)),
            (
                &written,
                "writer bigint PRIMARY KEY, txid bigint NOT NULL, at timestamptz NOT NULL".into(),
            ),
            (
                &last,
                "sink text, output regclass, batch text NOT NULL, PRIMARY KEY (sink, output)"
                    .into(),
            ),
        ];
        for (path, definition) in definitions {
            // `IF NOT EXISTS` needs the right to create tables even where this one exists.
            if !client
                .modify("SELECT WHERE to_regclass($1) IS NULL", &[(path, Type::TEXT)])?
                .is_empty()
            {
                client.batch(&format!("CREATE TABLE {path} ({definition})"))?;
            }
        }
        let described = client
            .modify(DESCRIBE, &[(&path, Type::TEXT)])?
            .iter()
            .map(Described::of)
            .collect::<Result<_>>()?;
        let places = fit(columns, described)?;
        let key = quoted(
            places
                .iter()
                .zip(columns)
                .filter(|(_, column)| key.contains(&column.name))
                .map(|(place, _)| &place.name),
        );
        let target = Self { path, written, last, places, key };
        target.rehearse(client)?;
        client.batch("COMMIT").map(|()| target)
    }

    /// Has the server check the rights, and the index for the key.
    fn rehearse(&self, client: &Client) -> Result<()> {
        let names = Vec::from_iter(self.places.iter().map(|place| &*place.name));
        let (Self { path, key, .. }, defaults) = (self, vec!["DEFAULT"; names.len()].join(", "));
        let statement = format!(
            "EXPLAIN INSERT INTO {path} AS target ({}) VALUES ({defaults}) {}",
            quoted(&names),
            self.on_conflict(&names)
        );
        let outcome = client.batch(&statement);
        outcome.map_err(|error| {
            if key.is_empty() {
                error
            } else {
                error.context(format_args!("cannot upsert by ({key})"))
            }
        })
    }

    pub fn on_conflict(&self, names: &[&str]) -> String {
        match &*self.key {
            "" => String::new(),
            key => format!(
                "ON CONFLICT ({key}) DO UPDATE SET ({}) = ROW ({})",
                quoted(names),
                excluded(names)
            ),
        }
    }
}

fn definition(columns: &[Column], key: &[&str]) -> String {
    let columns = columns.iter().map(|Column { name, kind, is_optional }| {
        format!(
            "{} {}{}",
            quote(name),
            type_for(*kind),
            if *is_optional { "" } else { " NOT NULL" }
        )
    });
    Vec::from_iter(
        columns.chain((!key.is_empty()).then(|| format!("PRIMARY KEY ({})", quoted(key)))),
    )
    .join(", ")
}

/// The column of each field. The error names every misfit.
fn fit(columns: &[Column], mut table: Vec<Described>) -> Result<Vec<Place>> {
    let (mut places, mut misfits) = (Vec::new(), Vec::new());
    for column in columns {
        // SQL folds a name that was not quoted.
        let spellings = [column.name.to_owned(), column.name.to_ascii_lowercase()];
        match spellings
            .iter()
            .find_map(|name| table.iter().position(|it| it.place.name == *name))
            .map(|at| table.remove(at))
        {
            Some(found) => {
                misfits.extend(found.misfit(column));
                places.push(found.place);
            }
            None => misfits.push(format!(
                "`{}` is missing; add it as {}",
                column.name,
                type_for(column.kind)
            )),
        }
    }
    let unfilled = table.iter().filter(|it| it.is_required && !it.has_default);
    misfits.extend(unfilled.map(|it| {
        format!("`{}` is NOT NULL without a default, and the row has no such field", it.place.name)
    }));
    match misfits.is_empty() {
        true => Ok(places),
        false => Err(Error::permanent(format_args!(
            "the table does not fit the row: the column {}",
            misfits.join("; the column ")
        ))),
    }
}
