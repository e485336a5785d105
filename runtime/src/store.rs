//! Where state, positions and unpublished output last between runs.

#[doc(inline)]
pub use stormglass_core::store::{
    Changes, Entry, Memory, Page, Reader, Record, Risk, Store, append_json, refusal,
    scan_for_timers, to_json,
};
#[doc(inline)]
pub use stormglass_kit::conformance;
use stormglass_kit::redact;
#[cfg(feature = "sqlite")]
#[doc(inline)]
pub use stormglass_sqlite::Sqlite;

use crate::{Error, Result};

/// The store at `location`: the path of a SQLite file, or a URL that starts with `redis://`,
/// `rediss://`, `postgres://`, `postgresql://` or `memcache://`.
///
/// # Errors
///
/// If the location is malformed or unusable, or its store's cargo feature is off.
pub fn open(location: &str) -> Result<Box<dyn Store>> {
    let refuse = |cause: &str| Err(Error::usage(cause).context(redact(location)));
    let feature = match scheme(location) {
        None if location.starts_with("sqlite:") => {
            return refuse("give a SQLite file by its path alone");
        }
        None => "sqlite",
        Some("redis" | "rediss") => "redis",
        Some("postgres" | "postgresql") => "postgres",
        Some("memcache") => "memcached",
        Some(_) => {
            return refuse(
                "unknown kind of store: give the path of a SQLite file, or a URL that starts with \
                 redis://, rediss://, postgres://, postgresql:// or memcache://",
            );
        }
    };
    match feature {
        #[cfg(feature = "sqlite")]
        "sqlite" => Ok(Box::new(Sqlite::open(location)?)),
        #[cfg(feature = "redis")]
        "redis" => stormglass_redis::open(location),
        #[cfg(feature = "postgres")]
        "postgres" => stormglass_postgres::open(location),
        #[cfg(feature = "memcached")]
        "memcached" => stormglass_memcached::open(location),
        _ => refuse(&format!(
            "this program was built without that store: turn on the `{feature}` feature of \
             `stormglass`"
        )),
    }
}

fn scheme(location: &str) -> Option<&str> {
    location.split_once("://").map(|(scheme, _)| scheme)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_scheme_is_named_without_its_password() {
        let message = open("mysql://me:secret@host/db").err().unwrap().to_string();
        assert!(message.starts_with("mysql://me:***@host/db: unknown kind of store"), "{message}");
    }

    #[test]
    fn a_sqlite_url_makes_no_file_of_that_name() {
        for url in ["sqlite:state.db", "sqlite://state.db"] {
            assert!(open(url).err().unwrap().to_string().contains("path"));
        }
    }

    #[test]
    #[cfg(not(feature = "memcached"))]
    fn a_missing_feature_is_named() {
        let message = open("memcache://127.0.0.1").err().unwrap().to_string();
        assert!(message.contains("the `memcached` feature"), "{message}");
    }
}
