//! A join of a stream with a table that changes.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Emit, Keyed, Result, Slot, Time};

/// Keyed logic that gives each tuple its key's row of a table, as that was at the tuple's time.
///
/// A change counts for the tuples of its own time if its spout is declared first. The state's value is
/// the time of the last change, and the row. A change that comes after a later one is ignored, so a
/// deleted key keeps that time.
pub struct TableJoin<T, Row, Delete = Row>(PhantomData<fn(T, Row, Delete)>);

/// The inputs of a [`TableJoin`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Lookup<T, Row, Delete = Row> {
    /// A tuple that wants its key's row.
    Tuple(T),
    /// The key's row from now on.
    Update(Row),
    /// The key has no row from now on.
    Delete(Delete),
}

/// The streams of a [`TableJoin`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LookedUp<T, Row> {
    /// A tuple with its row.
    Found((T, Row)),
    /// A tuple whose key had no row.
    Missing(T),
    /// A tuple that has come after a later change, so that its row is no longer known.
    Late(T),
}

impl<T, Row, Delete> Default for TableJoin<T, Row, Delete> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: 'static, Row, Delete: 'static> Keyed for TableJoin<T, Row, Delete>
where
    Row: Clone + Serialize + DeserializeOwned + 'static,
{
    type In = Lookup<T, Row, Delete>;
    type Value = (Time, Option<Row>);
    type Out = LookedUp<T, Row>;

    fn update(
        &mut self,
        input: Self::In,
        slot: &mut Slot<'_, Self::Value>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        let (time, stored) = (slot.time(), slot.get());
        let is_overtaken = stored.is_some_and(|(changed, _)| *changed > time);
        match input {
            Lookup::Tuple(tuple) if is_overtaken => {
                out.count_late();
                out.emit(LookedUp::Late(tuple));
            }
            Lookup::Tuple(tuple) => out.emit(match stored {
                Some((_, Some(row))) => LookedUp::Found((tuple, row.clone())),
                _ => LookedUp::Missing(tuple),
            }),
            _ if is_overtaken => {}
            Lookup::Update(row) => slot.set((time, Some(row))),
            Lookup::Delete(_) => slot.set((time, None)),
        }
        Ok(())
    }
}
