//! What a run says about a log, and the lines that web servers write.

use std::fs;

use stormglass_rig::assert_says;

use crate::harness::Scratch;

#[test]
fn a_run_says_what_is_gone_for_good_and_goes_on() {
    let (scratch, line) =
        (Scratch::new(), "word_count --state state.db --follow --batch 5ms app.log");
    scratch.write("app.log", "one\nhalf a li");
    let mut process = scratch.start(line);
    process.run_until("it has read a line", |_| scratch.position() == 4);
    process.stop("INT").ok();
    fs::remove_file(scratch.path("app.log")).unwrap();
    scratch.write("app.log", "three\n");
    let mut process = scratch.start(line);
    process.run_until("it has read the new file", |_| scratch.position() == 6);
    let (counts, said) = process.stop("INT").ok();
    assert_eq!(counts, "one\t1\nthree\t1\n");
    assert_says(&said, &["app.log", "after its first 4 bytes is gone for good", "9 bytes or more"]);
}

#[test]
fn access_log_finds_the_path_in_odd_requests() {
    for (host, request, path) in [
        ("::1", "GET /my file.pdf HTTP/1.1", "/my file.pdf"),
        ("::1", r"\x03\x00Cookie: a=b", "-"),
        ("::1", r"GET /a\\", r"/a\\"),
        ("::1", "GET http://example.com/a?b HTTP/1.1", "/a"),
        ("::1", "", "-"),
        ("[2001:db8::1]", "OPTIONS * HTTP/1.0", "*"),
        ("example.com:80 ::1", "GET /a HTTP/2.0", "/a"),
    ] {
        let line =
            format!(r#"{host} - - [04/Mar/2026:10:00:00 +0000] "{request}" 400 0 "-" "a ] \"b""#);
        let minute = Scratch::new().feed("access_log -", &line).quiet();
        let minute: serde_json::Value = serde_json::from_str(&minute).unwrap();
        assert_eq!(
            (&minute["top"][0][0], &minute["statuses"]["400"]),
            (&path.into(), &1.into()),
            "{line}"
        );
    }
}

#[test]
fn access_log_takes_a_zone_for_times_without_an_offset() {
    let line = r#"::1 - - [2026-03-04 11:00:00] "GET / HTTP/1.1" 200 1"#;
    let minute = Scratch::new().feed("access_log --time-zone Europe/Berlin -", line).quiet();
    assert_says(&minute, &["2026-03-04T10:00:00Z"]);
}
