//! Who may join a cluster.

use std::{io::Write, net::TcpStream};

use stormglass_rig::{Process, eventually};

use crate::{Cluster, PEER_LOST, assert_says, result};

const COUNT: &str = "word_count words --workers 1";
const SECRET: &str = "STORMGLASS_SECRET";

fn pair() -> Cluster {
    let cluster = Cluster::of(2);
    cluster.append("words", "a b a\n");
    cluster
}

#[test]
fn hosts_come_from_a_file_or_the_environment() {
    let cluster = pair();
    cluster.append(
        "hosts",
        &format!("\u{feff}# two\r\n{}\r\n\r\n {} # last", cluster.hosts[0], cluster.hosts[1]),
    );
    let first =
        Process::start(&mut cluster.alone(&format!("{COUNT} --host-file hosts --process 0")));
    let variables =
        [("STORMGLASS_HOSTS", cluster.hosts.join(",")), ("STORMGLASS_PROCESS", "1".into())];
    let second = Process::start(cluster.alone(COUNT).envs(variables));
    assert_eq!(result(vec![first, second]), "a\t2\nb\t1\n");
}

#[test]
fn strays_and_peers_without_the_secret_are_turned_away() {
    let cluster = pair();
    let start =
        |process, secret| Process::start(cluster.command(COUNT, process).env(SECRET, secret));
    let mut first = start(0, "the right secret");
    let connect = || TcpStream::connect(&cluster.hosts[0]).ok();
    let _silent = eventually("it listens", connect);
    drop(connect());
    connect().unwrap().write_all(b"GET /healthz HTTP/1.1\r\n\r\n").unwrap();
    assert_says(&start(1, "the wrong secret").fails(), &["process 0", "another STORMGLASS_SECRET"]);
    first.run_until("it warns", |first| first.stderr().contains("turned away"));
    assert_eq!(result(vec![first, start(1, "the right secret")]), "a\t2\nb\t1\n");
}

#[test]
fn a_mismatch_is_refused_by_name() {
    let cluster = pair();
    cluster.append("other", "a b c\n");
    for (line, cause) in [
        ("word_count words --workers 2", "--workers is `"),
        ("word_count words --workers 1 --batch 3s", "commits every 3s"),
        ("word_count words --workers 1 --semantics at-most-once", "at most once"),
        ("word_count other --workers 1", "the input of `lines`"),
        ("window_stats words --workers 1 --window 1m", "topology WindowStats"),
    ] {
        for process in [cluster.member(COUNT, 0), cluster.member(line, 1)] {
            assert_says(&process.fails(), &["does not run the same job", cause]);
        }
    }
}

#[test]
fn a_file_with_other_content_is_refused() {
    let cluster = pair();
    let mut first = cluster.member(COUNT, 0);
    first.run_until("it listens", |_| TcpStream::connect(&cluster.hosts[0]).is_ok());
    std::fs::write(cluster.path("words"), "a b b\n").unwrap();
    assert_says(&cluster.member(COUNT, 1).fails(), &["the input of `lines`", "words (6 bytes"]);
}

#[test]
fn a_setup_that_cannot_work_is_refused_before_any_connection() {
    let cluster = pair();
    let hosts = cluster.hosts.join(",");
    for (arguments, cause) in [
        (
            format!("words --hosts {hosts} --process 0 --state counts.db"),
            "another file on each host",
        ),
        (format!("- --hosts {hosts} --process 0"), "cannot read a pipe"),
        (format!("words --hosts {hosts}"), "from 0 to 1"),
        (format!("words --hosts {hosts} --process 2"), "from 0 to 1"),
        (format!("words --hosts {hosts},{hosts} --process 0"), "given twice"),
        ("words --hosts localhost --process 0".into(), "no HOST:PORT"),
        ("words --process 0".into(), "no hosts"),
        (format!("words --hosts {hosts},node.invalid:2101 --process 0"), "set STORMGLASS_SECRET"),
    ] {
        assert_says(
            &Process::start(&mut cluster.alone(&format!("word_count {arguments}")))
                .exits_with(if cause.contains("pipe") || cause.contains(SECRET) { 1 } else { 2 }),
            &[cause],
        );
    }
    assert!(!cluster.path("counts.db").exists());
}

#[test]
fn a_process_that_never_starts_is_named() {
    let cluster = pair();
    let message = cluster.member(&format!("{COUNT} --join-timeout 200ms"), 0).exits_with(PEER_LOST);
    assert_says(&message, &["no word from process 1", &cluster.hosts[1]]);
}
