//! Whom the dashboard turns away.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use stormglass_rig::{PATIENCE, Process};

use crate::{Counting, assert_says, get, request};

#[test]
fn it_is_read_only_and_refuses_a_foreign_host_and_a_huge_request() {
    let job = Counting::new("a\n");
    let _process = job.start();
    assert_eq!(get(&job.address, "/").0, 200);
    let status =
        |line, headers: &str| request(&job.address, line, headers).map(|(status, _)| status);
    for host in ["127.0.0.1:80", "[::1]:8080", "LOCALHOST"] {
        assert_eq!(status("GET /metrics", &format!("Host: {host}\r\n")), Some(200), "{host}");
    }
    for host in ["Host: example.invalid\r\n", "Host: localhost.example.invalid\r\n", ""] {
        assert_eq!(status("GET /metrics", host), Some(403), "{host}");
    }
    assert_eq!(status("POST /api/state", "Host: localhost\r\n"), Some(405));
    let huge = format!("Host: localhost\r\nCookie: {}\r\n", "x".repeat(40_000));
    assert!(matches!(status("GET /", &huge), None | Some(431)));
}

#[test]
fn a_token_guards_all_but_the_health_check() {
    const TOKEN: &str = "a token of some length";
    let job = Counting::new("a\n");
    let _process = Process::start(job.command().env("STORMGLASS_DASHBOARD_TOKEN", TOKEN));
    assert_eq!(get(&job.address, "/healthz").0, 200);
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("anyone:{TOKEN}")));
    for path in ["/", "/page.js", "/metrics", "/api/job", "/api/state?node=counts&key=a", "/other"]
    {
        let status = |given: &str| {
            let headers = format!("Host: localhost\r\nAuthorization: {given}\r\n");
            request(&job.address, &format!("GET {path}"), &headers).unwrap().0
        };
        assert_eq!(
            [get(&job.address, path).0, status("Bearer a token"), status("Basic !")],
            [401; 3],
            "{path}"
        );
        assert!(
            [status(&format!("Bearer {TOKEN}")), status(&basic)]
                .iter()
                .all(|status| *status != 401),
            "{path}"
        );
    }
}

#[test]
fn an_address_that_will_not_do_stops_the_run_before_it_starts() {
    let (mut job, state) = (Counting::new("a\n"), tempfile::TempDir::new().unwrap());
    let _taken = TcpListener::bind(&job.address).unwrap();
    let refusal = |job: &Counting| {
        Process::start(job.command().arg("--state").arg(state.path().join("db"))).fails()
    };
    assert_says(&refusal(&job), &["cannot serve the dashboard", &job.address, "in use"]);
    job.address = "0.0.0.0:0".into();
    assert_says(&refusal(&job), &["not on loopback", "STORMGLASS_DASHBOARD_TOKEN"]);
    assert_eq!(std::fs::read_dir(&state).unwrap().count(), 0);
}

#[test]
fn slow_clients_are_dropped_and_the_job_goes_on() {
    let job = Counting::new("a\n");
    let process = job.start();
    get(&job.address, "/");
    let slow = (0..150).map(|_| {
        let mut stream = TcpStream::connect(&job.address).unwrap();
        stream.write_all(b"GET / HT").unwrap();
        stream
    });
    let mut slow: Vec<_> = slow.collect();
    std::fs::write(job.input.path(), "a\nb\n").unwrap();
    stormglass_rig::eventually("it counts on", || {
        get(&job.address, "/api/state?node=counts&key=b").1.contains(r#""value":1"#).then_some(())
    });
    slow[0].set_read_timeout(Some(PATIENCE)).unwrap();
    slow[0].read_to_end(&mut Vec::new()).expect("the server closes the connection");
    process.signal("TERM");
    assert_eq!(process.succeeds(), "a\t1\nb\t1\n");
}
