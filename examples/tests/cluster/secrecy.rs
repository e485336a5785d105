//! What whoever has the network between two processes can see and change.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    thread,
};

use stormglass_rig::{Process, eventually};

use crate::{Cluster, PEER_LOST, assert_says, result};

const WORD: &str = "confidential";
const SECRET: &str = "a secret of some length";

/// Passes bytes on, with the one at `changed` inverted, and gives all that it saw.
fn relay(mut from: TcpStream, mut to: TcpStream, changed: Option<usize>) -> Vec<u8> {
    let (mut seen, mut buffer) = (Vec::new(), [0; 4096]);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let start = seen.len();
        seen.extend(&buffer[..length]);
        if let Some(at) = changed.filter(|at| (start..seen.len()).contains(at)) {
            seen[at] ^= 0xff;
        }
        if to.write_all(&seen[start..]).is_err() {
            break;
        }
    }
    drop(to.shutdown(Shutdown::Write));
    seen
}

/// Runs a count through a relay, which takes the call for process 0 before that starts. Gives the
/// processes, and the bytes of both directions.
fn tapped(secret: &str, changed: Option<usize>) -> (Vec<Process>, String, Cluster) {
    let cluster = Cluster::of(2);
    cluster.append(
        "words",
        &String::from_iter((0..60_000).map(|nth| format!("{WORD}{}\n", nth % 3000))),
    );
    let start = |process| {
        Process::start(
            cluster
                .command("word_count words --workers 1", process)
                .env("STORMGLASS_SECRET", secret),
        )
    };
    let (listener, second) = (TcpListener::bind(&cluster.hosts[0]).unwrap(), start(1));
    let (caller, _) = listener.accept().unwrap();
    second.signal("STOP");
    drop(listener);
    let first = start(0);
    let called = eventually("it listens", || TcpStream::connect(&cluster.hosts[0]).ok());
    second.signal("CONT");
    let back = (called.try_clone().unwrap(), caller.try_clone().unwrap());
    let answers = thread::spawn(|| relay(back.0, back.1, None));
    let seen = [relay(caller, called, changed), answers.join().unwrap()].concat();
    (vec![first, second], String::from_utf8_lossy(&seen).into(), cluster)
}

#[test]
fn a_secret_hides_tuples_and_the_job() {
    let [(plain, readable, _), (sealed, hidden, _)] =
        ["", SECRET].map(|secret| tapped(secret, None));
    for text in [WORD, "WordCount"] {
        assert!(readable.contains(text) && !hidden.contains(text), "{text}");
    }
    let counts = result(sealed);
    assert!(
        counts == result(plain)
            && counts.lines().filter(|line| line.ends_with("\t20")).count() == 3000
    );
}

#[test]
fn a_changed_byte_ends_the_run_without_a_result() {
    for at in [5000, 12_345, 20_000] {
        let (mut all, _, _folder) = tapped(SECRET, Some(at));
        assert_eq!(all[0].stdout(), "");
        assert_says(&all.remove(0).exits_with(PEER_LOST), &["process 1", "changed on its way"]);
        all.remove(0).exits_with(PEER_LOST);
    }
}
