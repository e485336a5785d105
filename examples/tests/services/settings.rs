//! What `word_count` says of a wrong `--state`, and what it never says.

use stormglass_rig::{Kind, Process, STORES, Server, free_port};

use crate::{Job, words::Words};

fn with_password(kind: Kind, port: u16, password: &str) -> String {
    let user = if kind == Kind::Postgres { "postgres" } else { "default" };
    kind.url(port).replace("postgres@", "").replace("//", &format!("//{user}:{password}@"))
}

#[track_caller]
fn assert_refused(kind: Kind, port: u16, cause: &str) {
    let url = with_password(kind, port, "wrong-secret");
    let log = Process::start(&mut Words::new().command(&url)).fails();
    assert!(log.contains(&with_password(kind, port, "***")) && log.contains(cause), "{log}");
    assert!(!log.contains("secret") && log.lines().count() == 1, "{log}");
}

#[test]
fn a_wrong_address_is_named() {
    STORES.into_iter().for_each(|kind| assert_refused(kind, free_port(), "refused"));
}

#[test]
fn a_wrong_password_is_named_and_no_password_is_shown() {
    let memcached = Server::new(Kind::Memcached);
    let logins = memcached.path("logins");
    std::fs::write(&logins, "default:secret\n").unwrap();
    for server in [
        Server::new(Kind::Redis).with("ARGS", "--requirepass secret"),
        Server::new(Kind::Postgres).with("PASSWORD", "secret"),
        memcached.with("ARGS", format!("-Y {}", logins.display())),
    ] {
        server.run("start");
        assert_refused(server.kind, server.port, "password");

        let (words, url) = (Words::new(), with_password(server.kind, server.port, "secret"));
        words.finish(&url);
        let explained = Process::start(words.command(&url).arg("--explain")).succeeds();
        assert!(explained.contains("counts") && !explained.contains("secret"), "{explained}");

        let mut command = words.command(&with_password(server.kind, server.port, ""));
        let printed = Process::start(command.env("STORMGLASS_PASSWORD", "secret")).succeeds();
        assert!(printed.contains("';--\t1"), "{printed}");
    }
}

#[test]
fn a_setting_that_may_lose_state_is_refused_until_it_is_accepted_by_name() {
    let server =
        Server::new(Kind::Redis).with("ARGS", "--appendonly no --appendfsync no").started();
    let words = Words::new();
    let run = |risks| Process::start(words.command(&server.url()).args(["--accept-risk", risks]));
    let log = run("appendonly").fails();
    assert!(
        log.contains("set it to `always`") && log.contains("`--accept-risk appendfsync`"),
        "{log}"
    );
    assert!(run("appendonly,appendfsync").succeeds().contains("';--\t1"));
}
