//! Each example on its sample data.

use crate::harness::{Scratch, sorted};

/// The result and the sorted reports of `line`, which must be the same on 1 and 3 workers.
fn on_sample(line: &str) -> (String, String) {
    let [one, three] = [1, 3].map(|workers| {
        let (result, reports) =
            Scratch::new().run(&format!("{line} --workers {workers}")).reports();
        (result, sorted(&reports).join("\n"))
    });
    assert_eq!((sorted(&one.0), &one.1), (sorted(&three.0), &three.1));
    three
}

#[test]
fn quick_start() {
    assert_eq!(on_sample("quick_start harbour.txt"), ("the: 29\n".into(), String::new()));
}

#[test]
fn word_count() {
    assert!(
        on_sample("word_count harbour.txt").0.starts_with("the\t29\nand\t8\nin\t6\nglass\t5\n")
    );
}

#[test]
fn sentences() {
    let (summary, warnings) = Scratch::new().run("sentences --count 500 --failures 10").ok();
    let failed = summary.lines().find_map(|line| line.strip_prefix("failed\t")).unwrap();
    assert_ne!(failed, "0");
    let expected =
        format!("sent\t500\nfailed\t{failed}\nreplayed\t{failed}\nacked\t500\narrived\t500\n");
    assert_eq!(summary, expected);
    assert!(warnings.contains("`flaky` failed: bad luck"), "{warnings}");
}

#[test]
fn window_stats() {
    let (windows, reports) = on_sample("window_stats --window 60s --lag 5s readings.csv");
    let expected = r#"start,key,count,sum
2026-03-04T10:00:00Z,north,2,1262
2026-03-04T10:00:00Z,"quay, east",1,-3.5
2026-03-04T10:00:00Z,south,2,0.3
2026-03-04T10:01:00Z,Tromsø,1,21.25
2026-03-04T10:01:00Z,north,1,7
2026-03-04T10:02:00Z,north,2,9.5
2026-03-04T10:02:00Z,south,1,6
"#;
    assert_eq!(windows, expected);
    let expected = r#"readings.csv, line 12: late: its window in `windows` has closed (see `lag`): "{\"time\":\"2026-03-04T10:00:30Z\",\"key\":\"north\",\"value\":\"99\"}"
readings.csv, line 9: column `value`: "n/a" is not a number: "2026-03-04T10:01:45Z,south,n/a""#;
    assert_eq!(reports, expected);
}

const MINUTES: [&str; 3] = [
    r#"{"start":"2026-03-04T10:00:00Z","statuses":{"200":3,"302":1,"304":1,"404":1},"top":[["/tides",3],["/",1]]}"#,
    r#"{"start":"2026-03-04T10:01:00Z","statuses":{"200":2,"408":1,"500":1},"top":[["/forecast",3],["-",1]]}"#,
    r#"{"start":"2026-03-04T10:02:00Z","statuses":{"200":2},"top":[["/",1],["/forecast",1]]}"#,
];

#[test]
fn access_log() {
    let (minutes, reports) = on_sample("access_log --top 2 access.log");
    assert_eq!(Vec::from_iter(minutes.lines()), MINUTES);
    let [bad, late] = Vec::from_iter(reports.lines())[..] else { panic!("{reports}") };
    assert!(bad.starts_with("access.log, line 10: not in the common or"), "{bad}");
    assert!(late.starts_with("access.log, line 13: late"), "{late}");
}

#[test]
fn access_log_reads_apache_s_common_format_from_a_pipe() {
    let line = r#"::1 - ada [04/Mar/2026:03:00:59 -0700] "GET /a\" 500 HTTP/1.0" 400 -"#;
    let minute =
        r#"{"start":"2026-03-04T10:00:00Z","statuses":{"400":1},"top":[["/a\\\" 500",1]]}"#;
    assert_eq!(Scratch::new().feed("access_log -", line).quiet().trim_end(), minute);
}

#[test]
fn access_log_prints_a_minute_when_a_followed_log_passes_it() {
    let scratch = Scratch::new();
    let mut process = scratch.start("access_log --top 2 --follow --batch 10ms access.log");
    process.run_until("two minutes close", |process| process.stdout().lines().count() >= 2);
    scratch.append("access.log", "::1 - - [04/Mar/2026:10:03:10 +0000] \"GET / HTTP/1.1\" 200 5\n");
    process.run_until("the third closes", |process| process.stdout().lines().count() >= 3);
    assert_eq!(Vec::from_iter(process.stop("INT").ok().0.lines()), MINUTES);
}

#[test]
fn orders() {
    let (outcomes, reports) = on_sample("orders orders.csv payments.jsonl");
    let expected = r#"order,status,customer,method
1001,paid,Ada,card
1002,unpaid,Grace,
1002,stray,,card
1003,paid,"Abel, Niels",transfer
1004,paid,Zoë,card
1005,unpaid,Alan,
1006,paid,Ada,voucher
1099,stray,,cash"#;
    assert_eq!((sorted(&outcomes), &*reports), (sorted(expected), ""));
    let (patient, _) = on_sample("orders --timeout 20m orders.csv payments.jsonl");
    assert!(patient.contains("1002,paid,Grace,card\n"), "{patient}");
}

#[test]
fn orders_alerts_while_it_follows() {
    let scratch = Scratch::new();
    let mut process = scratch.start("orders --follow --batch 10ms orders.csv payments.jsonl");
    process.run_until("the alert", |process| process.stdout().contains("1005,unpaid,Alan,"));
    let outcomes = process.stop("INT").ok().0;
    assert!(!outcomes.contains("1006"), "its deadline has not come: {outcomes}");
}

#[test]
fn trending() {
    let expected = "\
2026-03-04T10:01:00Z\tharbour 2\tferry 1\theld 1
2026-03-04T10:02:00Z\tharbour 3\tferry 2\tbusy 1
2026-03-04T10:03:00Z\tferry 3\tharbour 3\tstorm 3
2026-03-04T10:04:00Z\tstorm 6\train 3\twind 3
2026-03-04T10:05:00Z\tstorm 5\train 3\twind 2
2026-03-04T10:06:00Z\train 3\tstorm 3\tcafé 1
";
    assert_eq!(on_sample("trending posts.jsonl"), (expected.into(), String::new()));
}

#[test]
fn trending_knows_a_word_in_any_case_and_form_and_reports_a_late_one() {
    let scratch = Scratch::new();
    let posts = r#"{"time": 600, "text": "Caf\u00e9, \u201ccafe\u0301\u201d"}
{"time": 0, "text": "the past"}"#;
    scratch.write("posts", posts);
    let (top, report) = scratch.run("trending --window 1m posts").reports();
    assert_eq!(top, "1970-01-01T00:11:00Z\tcafé 2\n");
    assert_eq!(
        report,
        "posts, line 2: late: its window in `counts` has closed (see `lag`): \"\\\"past\\\"\"\n"
    );
}

#[test]
fn service() {
    let scratch = Scratch::new();
    let commands = scratch.read("sales.txt") + "sale ada lots\n";
    let (answers, said) = scratch.feed("service", &commands).ok();
    let expected = "\
GB: 1 sold for 1200 cents
GB: 2 sold for 1500 cents
NO: 1 sold for 990 cents
unknown: 1 sold for 75 cents
FR: 0 sold for 0 cents
";
    assert_eq!(answers, expected);
    assert!(said.starts_with("line 11: ") && said.ends_with("looked up 5 customers\n"), "{said}");
}

#[test]
fn enrich() {
    let alerts = "time,name,spent,limit
2026-03-02T10:00:00Z,Harbour Cafe,115.50,100
2026-03-02T16:00:00Z,Mill Bakery,330.00,300
";
    let notes = "no customer 3 is known for 2026-03-03T09:00:00Z";
    assert_eq!(on_sample("enrich ."), (alerts.into(), notes.into()));
}
