use std::fs;

use stormglass_rig::{Kind, Server};

use crate::{assert_stops, batch, census, claim, claim_in_child, claimed, keys};

fn command(server: &Server, line: &str) -> Vec<String> {
    use std::io::{BufRead, BufReader, Write};
    let mut stream = std::net::TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    write!(stream, "{line}\r\n").unwrap();
    let lines = BufReader::new(stream).lines().map(Result::unwrap);
    lines.take_while(|line| !["END", "OK", "DELETED"].contains(&line.as_str())).collect()
}

fn item_count(server: &Server) -> usize {
    let stats = command(server, "stats");
    stats.iter().find_map(|line| line.strip_prefix("STAT curr_items ")?.parse().ok()).unwrap()
}

#[test]
fn an_evicted_item_stops_the_job() {
    let server = Server::start(Kind::Memcached);
    let mut store = claimed(&server.url());
    store.write(&batch(0..1000, 1), None).unwrap();
    let dump = command(&server, "lru_crawler metadump hash");
    let names = dump.iter().filter_map(|line| line.strip_prefix("key=")?.split(' ').next());
    let leaf = names.max_by_key(|name| name.len()).unwrap().replace("%3A", ":");
    command(&server, &format!("delete {leaf}"));
    assert_stops(store.get("counts", &keys(0..1000)), "lost data");
    assert_stops(store.write(&batch(0..1000, 2), None), "lost data");
    assert_stops(census(&mut claimed(&server.url())), "lost data");
}

#[test]
fn a_full_server_loses_nothing() {
    let server = Server::new(Kind::Memcached).with("ARGS", "-m 8").started();
    let mut store = claimed(&server.url());
    let mut write =
        |txid: usize| store.write(&batch(txid * 10_000..(txid + 1) * 10_000, txid as u64), None);
    let (full_at, outcome) =
        (0..100).map(|txid| (txid, write(txid))).find(|(_, outcome)| outcome.is_err()).unwrap();
    assert_stops(outcome, "is full");
    command(&server, "cache_memlimit 256");
    let kept: Vec<_> = (0..full_at as u64).map(|txid| (txid, 10_000)).collect();
    assert!(full_at > 0 && census(&mut claimed(&server.url())).unwrap().starts_with(&kept));
}

#[test]
fn replaced_heads_and_large_values_leave_nothing_behind() {
    let server = Server::start(Kind::Memcached);
    let mut store = claimed(&server.url());
    let (mut changes, large) = (batch(0..1, 1), "1".repeat(3 << 20));
    changes[0].records[0].1.as_mut().unwrap().value.as_mut().unwrap().json = large.clone();
    store.write(&batch(0..1, 1), Some("1")).unwrap();
    let before = item_count(&server);
    store.write(&changes, Some(&large)).unwrap();
    assert!(item_count(&server) > before);
    store.write(&batch(0..1, 2), Some("2")).unwrap();
    assert_eq!(item_count(&server), before);
}

#[test]
fn a_path_keeps_two_jobs_apart() {
    let server = Server::start(Kind::Memcached);
    claimed(&format!("{}/one", server.url())).write(&batch(0..3, 1), Some("1")).unwrap();
    assert_eq!(claim(&format!("{}/two", server.url()), "Job").unwrap().1, None);
}

#[test]
fn passwords() {
    let server = Server::start(Kind::Memcached);
    let port = server.port;
    let url = |login: &str| format!("memcache://{login}127.0.0.1:{port}");
    claimed(&url("me:secret@"));
    assert_eq!(item_count(&server), 1, "the login was stored as an item");

    let logins = server.path("logins");
    fs::write(&logins, "me:a@secret\n").unwrap();
    let server = server.with("ARGS", format!("-Y {}", logins.display()));
    server.run("restart");
    claimed(&url("me:a%40secret@"));
    assert_stops(claim(&url("me:wrong-secret@"), "Job"), "password");
    assert_stops(claim(&url(""), "Job"), "password");
    let output = claim_in_child(&url("me@"), &[("STORMGLASS_PASSWORD", "a@secret")]);
    assert!(output.contains("claimed") && !output.contains("WARN"), "{output}");
}

#[test]
fn a_server_without_cas_is_refused() {
    let server = Server::new(Kind::Memcached).with("ARGS", "-C").started();
    assert_stops(claim(&server.url(), "Job"), "`-C`");
}
