//! From the text of `--state` to a store. A password in it never reaches a message.

use super::Store;
use crate::{Error, Result};

/// The store at `location`: the path of a SQLite file, or a URL that starts with `redis://`,
/// `rediss://`, `postgres://`, `postgresql://` or `memcache://`.
///
/// # Errors
///
/// If the location is malformed or unusable, or its store's cargo feature is off.
pub fn open(location: &str) -> Result<Box<dyn Store>> {
    let refuse = |cause: &str| Err(Error::permanent(cause).context(redact(location)));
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
        "sqlite" => Ok(Box::new(super::Sqlite::open(location)?)),
        #[cfg(feature = "redis")]
        "redis" => super::server::open::<super::server::Redis>(location),
        #[cfg(feature = "postgres")]
        "postgres" => super::server::open::<super::server::Postgres>(location),
        #[cfg(feature = "memcached")]
        "memcached" => super::server::open::<super::server::Memcached>(location),
        _ => refuse(&format!(
            "this program was built without that store: turn on the `{feature}` feature of \
             `stormglass`"
        )),
    }
}

fn scheme(location: &str) -> Option<&str> {
    location.split_once("://").map(|(scheme, _)| scheme)
}

/// `location` without its password. A password may hold an unescaped `@`, `/` or `&`, so in doubt
/// this hides too much.
pub(crate) fn redact(location: &str) -> String {
    const PARAMETER: &str = "password=";
    let Some((scheme, rest)) = location.split_once("://") else { return location.to_owned() };
    let parameter = rest.to_ascii_lowercase().find(PARAMETER).map(|at| at + PARAMETER.len());
    let in_authority = rest.rfind('@').and_then(|end| match rest[..end].find(':') {
        Some(colon) => Some(colon + 1..end),
        // `redis-cli` reads a lone name as the password.
        None => scheme.starts_with("redis").then_some(0..end),
    });
    let shown = match (in_authority, parameter) {
        (None, None) => rest.to_owned(),
        (None, Some(end)) => format!("{}***", &rest[..end]),
        (Some(hidden), None) => format!("{}***{}", &rest[..hidden.start], &rest[hidden.end..]),
        (Some(hidden), Some(end)) if hidden.end < end => {
            format!("{}***{}***", &rest[..hidden.start], &rest[hidden.end..end])
        }
        (Some(hidden), Some(end)) => format!("{}***", &rest[..hidden.start.min(end)]),
    };
    format!("{scheme}://{shown}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_hidden() {
        for (location, shown) in [
            ("state/a:b@c.db", "state/a:b@c.db"),
            ("redis://host:6379/2", "redis://host:6379/2"),
            ("redis://:secret@host", "redis://:***@host"),
            ("redis://secret@host", "redis://***@host"),
            ("postgres://me@host:5432/db", "postgres://me@host:5432/db"),
            ("postgres://me:s@e/c:r?et@host/db", "postgres://me:***@host/db"),
            ("postgres://host/db?password=se&cret", "postgres://host/db?password=***"),
            ("postgres://host/db?password=se:cr@et", "postgres://host/db?password=***"),
            ("postgres://me:a@host?password=b", "postgres://me:***@host?password=***"),
        ] {
            assert_eq!(redact(location), shown);
        }
    }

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
