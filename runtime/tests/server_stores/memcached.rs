use std::{fs, net::TcpStream, process::Command};

use stormglass_rig::{Kind, Process, Server, eventually, free_port};

use crate::{
    assert_pauses, assert_stops, batch, census, claim, claim_in_child, claimed, keys, large,
    retried, risks,
};

fn command(server: &Server, line: &str) -> Vec<String> {
    use std::io::{BufRead, BufReader, Write};
    let mut stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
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
    store.write(&batch(0..1, 1), Some("1")).unwrap();
    let before = item_count(&server);
    store.write(&large(3 << 20), Some(&"1".repeat(3 << 20))).unwrap();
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
    assert!(output.contains("claimed"), "{output}");
}

#[test]
fn a_server_without_cas_or_with_small_items_is_refused() {
    for (arguments, cause) in [("-C", "`-C`"), ("-I 256k -o slab_chunk_max=16384", "`-I`")] {
        let server = Server::new(Kind::Memcached).with("ARGS", arguments).started();
        assert_stops(claim(&server.url(), "Job"), cause);
    }
    let server = Server::new(Kind::Memcached).with("ARGS", "-I 512k").started();
    claimed(&server.url()).write(&large(3 << 20), None).unwrap();
}

/// The server runs out in the middle of such an item, and words that differently.
#[test]
fn a_server_that_fills_up_with_chunked_items_says_so() {
    let server = Server::new(Kind::Memcached).with("ARGS", "-m 8 -o slab_chunk_max=16384");
    server.run("start");
    assert_stops(claimed(&server.url()).write(&large(16 << 20), None), "is full");
}

#[test]
fn a_server_short_of_buffers_pauses_the_job() {
    let server = Server::new(Kind::Memcached).with("ARGS", "-o read_buf_mem_limit=1").started();
    let mut store = claimed(&server.url());
    store.write(&batch(0..100_000, 1), None).unwrap();
    assert_pauses(store.get("counts", &keys(0..10_000)), "`read_buf_mem_limit`");
    assert!(store.get("counts", &keys(0..1)).unwrap()[0].is_some());
}

/// `scripts/services` always passes `-M`.
#[test]
fn a_server_that_evicts_is_a_risk_and_its_losses_stop_the_job() {
    let port = free_port();
    let arguments = format!("-l 127.0.0.1 -p {port} -U 0 -m 8 -u nobody");
    let _server = Process::start(Command::new("memcached").args(arguments.split(' ')));
    eventually("it listens", || TcpStream::connect(("127.0.0.1", port)).ok());
    let url = Kind::Memcached.url(port);
    assert_eq!(risks(&url), ["evictions"]);
    let mut store = claimed(&url);
    let write =
        |step: usize| retried(|| store.write(&batch(step * 10_000..(step + 1) * 10_000, 1), None));
    let written = (0..50).try_for_each(write);
    assert_stops(written.and_then(|()| census(&mut store)), "lost data");
}
