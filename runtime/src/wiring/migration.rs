//! `#[stored(.., from = Old)]`.

use serde::de::DeserializeOwned;
use stormglass_core::internal::{
    api::{decode, encode},
    protocol::Migrate,
};

use super::{crossing::Serializable, witness::Of};
use crate::library::window::Panes;

pub trait MigratesTo<New: ?Sized> {}

impl<Old: DeserializeOwned + Into<New>, New> MigratesTo<New> for Old {}

pub fn migration<Old: DeserializeOwned + Into<New>, New: Serializable>(
    _: (Of<Old>, Of<New>),
) -> Migrate {
    |json| encode::<New>(&decode::<Old>(json)?.into())
}

pub fn windowed_migration<Old: DeserializeOwned + Into<New>, New: Serializable>(
    _: (Of<Old>, Of<New>),
) -> Migrate {
    |json| encode::<Panes<New>>(&decode::<Panes<Old>>(json)?.map(Into::into))
}
