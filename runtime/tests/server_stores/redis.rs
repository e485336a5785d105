use std::process::Command;

use stormglass_rig::{Kind, Server, free_port, succeed};

use crate::{assert_stops, batch, census, claim, claim_in_child, claimed};

fn command(server: &Server, words: &str) -> String {
    succeed(Command::new("redis-cli").args(["-u", &server.url()]).args(words.split(' ')))
}

#[test]
fn passwords() {
    let server = Server::new(Kind::Redis).with("ARGS", "--requirepass a@secret").started();
    let url = |login: &str| server.url().replace("//", &format!("//{login}"));
    for login in [":a%40secret@", "default:a%40secret@", "a%40secret@"] {
        claimed(&url(login));
    }
    assert_stops(claim(&url(":wrong-secret@"), "Job"), "password");
    assert_stops(claim(&url(""), "Job"), "password");
    for (login, variable) in [("", "STORMGLASS_PASSWORD"), ("default:@", "REDISCLI_AUTH")] {
        let output = claim_in_child(&url(login), &[(variable, "a@secret")]);
        assert!(output.contains("claimed"), "{output}");
    }
}

#[test]
fn tls_checks_the_certificate() {
    let (server, port) = (Server::new(Kind::Redis), free_port());
    let (certificate, key) = server.certificate("server");
    let arguments = format!(
        "--tls-port {port} --tls-cert-file {certificate} --tls-key-file {key} --tls-auth-clients no"
    );
    let _server = server.with("ARGS", arguments).started();
    let url = format!("rediss://127.0.0.1:{port}");
    assert_stops(claim(&url, "Job"), "certificate");
    let output = claim_in_child(&url, &[("SSL_CERT_FILE", &certificate)]);
    assert!(output.contains("claimed"), "{output}");
}

#[test]
fn unsafe_settings_get_a_warning() {
    let server = Server::start(Kind::Redis);
    assert!(!claim_in_child(&server.url(), &[]).contains("WARN"));
    let settings = ["appendfsync everysec", "appendonly no", "maxmemory-policy allkeys-lru"];
    for setting in settings {
        command(&server, &format!("config set {setting}"));
    }
    let log = claim_in_child(&server.url(), &[]);
    assert!(settings.iter().all(|setting| log.contains(setting)), "{log}");
    command(&server, "acl setuser default -config");
    let log = claim_in_child(&server.url(), &[]);
    assert!(log.contains("hides `appendfsync`") && log.contains("claimed"), "{log}");
}

#[test]
fn a_restart_from_an_old_snapshot_stops_the_job() {
    let server = Server::new(Kind::Redis).with("ARGS", "--appendonly no").started();
    let mut store = claimed(&server.url());
    store.write(&batch(0..10, 1), Some("1")).unwrap();
    command(&server, "save");
    store.write(&batch(0..10, 2), Some("2")).unwrap();
    server.run("restart");
    assert_stops(crate::retried(|| census(&mut store)), "gone back");
}

#[test]
fn a_full_server_keeps_the_last_commit() {
    let server = Server::start(Kind::Redis);
    let mut store = claimed(&server.url());
    store.write(&batch(0..10, 1), Some("1")).unwrap();
    command(&server, "config set maxmemory 3mb");
    assert_stops(store.write(&batch(0..200_000, 2), Some("2")), "is full");
    assert_eq!(census(&mut store).unwrap(), [(1, 10)]);
}

#[test]
fn a_newer_layout_is_refused() {
    let server = Server::start(Kind::Redis);
    command(&server, "hset stormglass:{Job}:head layout 2");
    assert_stops(claim(&server.url(), "Job"), "layout version 2");
}
