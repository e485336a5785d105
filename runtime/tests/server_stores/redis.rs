use std::{io::Write, net::TcpStream, process::Command, thread};

use stormglass_rig::{Fault, Kind, Proxy, Server, eventually, free_port, succeed};

use crate::{
    assert_pauses, assert_stops, batch, census, claim, claim_in_child, claimed, keys, large, risks,
};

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
fn unsafe_settings_are_risks() {
    let server = Server::start(Kind::Redis);
    for policy in ["noeviction", "volatile-lru"] {
        command(&server, &format!("config set maxmemory-policy {policy}"));
        assert_eq!(risks(&server.url()), [""; 0], "{policy}");
    }
    let settings = [
        "appendonly no",
        "appendfsync everysec",
        "no-appendfsync-on-rewrite yes",
        "maxmemory-policy allkeys-lru",
    ];
    for setting in settings {
        command(&server, &format!("config set {setting}"));
    }
    let names = settings.map(|setting| setting.split(' ').next().unwrap());
    assert_eq!(risks(&server.url()), names);
    command(&server, "acl setuser default -config");
    assert_eq!(risks(&server.url()), names);
}

#[test]
fn an_evicted_hash_stops_the_job_for_good() {
    let server = Server::start(Kind::Redis);
    let mut store = claimed(&server.url());
    store.write(&batch(0..1000, 1), Some("1")).unwrap();
    assert_eq!(command(&server, "del stormglass:{Job}:counts:7"), "1");
    assert_stops(store.get("counts", &keys(0..1000)), "lost data");
    assert_stops(store.write(&batch(0..1000, 2), None), "lost data");
    assert_stops(census(&mut claimed(&server.url())), "lost data");
}

#[test]
fn the_eviction_of_a_hash_of_format_1_is_noticed() {
    let server = Server::new(Kind::Redis).with("ARGS", "--maxmemory-policy allkeys-lru").started();
    command(&server, "hset stormglass:{Job}:counts:7 key record");
    let mut store = claimed(&server.url());
    store.write(&[], Some("1")).unwrap();
    command(&server, "del stormglass:{Job}:counts:7");
    assert_stops(census(&mut store), "lost data");
}

#[test]
fn a_server_that_evicts_never_gives_a_wrong_answer() {
    let arguments = "--maxmemory 4mb --maxmemory-policy allkeys-random";
    let server = Server::new(Kind::Redis).with("ARGS", arguments).started();
    let mut store = claimed(&server.url());
    let write = |step: usize| store.write(&batch(step * 1000..(step + 1) * 1000, 1), None);
    assert_stops((0..500).try_for_each(write).and_then(|()| census(&mut store)), "lost data");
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

/// Redis answers either by closing the connection, which would pass for an outage without end.
#[test]
fn a_commit_over_the_servers_limits_is_refused() {
    let limits = "--proto-max-bulk-len 1mb --client-query-buffer-limit 2mb";
    let server = Server::new(Kind::Redis).with("ARGS", limits).started();
    let mut store = claimed(&server.url());
    store.write(&large(1_000_000), Some("1")).unwrap();
    assert_stops(store.write(&large(1 << 20), Some("2")), "`proto-max-bulk-len`");
    assert_stops(store.get("counts", &["k".repeat(2 << 20)]), "`proto-max-bulk-len`");
    assert_stops(store.write(&batch(0..100_000, 2), Some("2")), "`client-query-buffer-limit`");
    assert_eq!(census(&mut store).unwrap(), [(1, 1)]);
}

/// A refusal has another shape if it starts between the queueing and the `EXEC`.
#[test]
fn a_refusal_has_one_meaning_before_and_at_the_end_of_a_commit() {
    let (server, nobody) = (Server::start(Kind::Redis), free_port());
    let proxy = Proxy::to(server.port);
    let mut store = claimed(&server.kind.url(proxy.port));
    let [set, demote] = ["config set ", "replicaof "].map(|verb| move |rest| [verb, rest].concat());
    let master = format!("127.0.0.1 {nobody}");
    for (cause, start, end) in [
        ("good replicas", set("min-replicas-to-write 1"), set("min-replicas-to-write 0")),
        ("read only", demote(&master), demote("no one")),
        ("is full", set("maxmemory 1"), set("maxmemory 0")),
    ] {
        let check = if cause == "is full" { assert_stops } else { assert_pauses };
        store.write(&batch(0..10, 1), Some("1")).unwrap();
        let (bytes, _) = proxy.measure(|| store.write(&batch(0..10, 1), Some("1")).unwrap());
        proxy.plan(Fault::Hold, bytes - "EXEC\r\n".len());
        let late = thread::scope(|scope| {
            let write = scope.spawn(|| store.write(&batch(0..10, 2), Some("2")));
            proxy.wait_for_hold();
            eventually("all is queued", || {
                command(&server, "client list").contains("cmd=hincrby").then_some(())
            });
            command(&server, &start);
            proxy.release();
            write.join().unwrap()
        });
        check(late, cause);
        check(store.write(&batch(0..10, 2), Some("2")), cause);
        command(&server, &end);
        assert_eq!(census(&mut store).unwrap(), [(1, 10)]);
    }
}

#[test]
fn a_busy_server_pauses_the_job() {
    let server = Server::new(Kind::Redis).with("ARGS", "--lua-time-limit 1").started();
    let mut store = claimed(&format!("{}/3", server.url()));
    let mut script = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    script.write_all(b"eval 'while true do end' 0\r\n").unwrap();
    let first = eventually("the script runs", || store.get("counts", &keys(0..1)).err());
    // The second call connects again, and so is refused as it selects its database.
    let second = store.get("counts", &keys(0..1));
    command(&server, "script kill");
    assert_pauses(Err::<(), _>(first), "busy");
    assert_pauses(second, "busy");
    eventually("the script has ended", || store.write(&batch(0..1, 1), Some("1")).ok());
}

#[test]
fn a_server_that_is_loading_its_data_pauses_the_job() {
    let server = Server::new(Kind::Redis).with("ARGS", "--enable-debug-command yes").started();
    let mut store = claimed(&server.url());
    store.write(&batch(0..10_000, 1), Some("1")).unwrap();
    command(&server, "config set key-load-delay 1000000");
    command(&server, "config set loading-process-events-interval-bytes 1024");
    let mut reload = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    reload.write_all(b"debug reload\r\n").unwrap();
    let error = eventually("it loads", || store.get("counts", &keys(0..1)).err());
    assert_pauses(Err::<(), _>(error), "loading");
    command(&server, "config set key-load-delay 0");
    assert_eq!(eventually("it has loaded", || census(&mut store).ok()), [(1, 10_000)]);
}

#[test]
fn a_cluster_that_is_down_pauses_the_job() {
    let arguments = format!("--cluster-enabled yes --cluster-port {}", free_port());
    let server = Server::new(Kind::Redis).with("ARGS", arguments).started();
    command(&server, "cluster addslotsrange 0 16383");
    let (mut store, _) = eventually("the cluster is up", || claim(&server.url(), "Job").ok());
    command(&server, "cluster delslotsrange 0 16383");
    assert_pauses(store.write(&batch(0..10, 1), Some("1")), "not served");
    command(&server, "cluster addslotsrange 0 16383");
    eventually("it is up again", || store.write(&batch(0..10, 1), Some("1")).ok());
}
