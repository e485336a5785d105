//! Keeps passwords out of messages.

/// `location` without its password. A password may hold an unescaped `@`, `/` or `&`, so in doubt
/// this hides too much.
pub fn redact(location: &str) -> String {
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
