//! `window_stats` against a sequential reading of the same rows.

use fastrand::Rng;

use crate::{
    harness::{Scratch, assert_same, sorted},
    workloads::{READINGS, STATS, as_csv, readings, windowed},
};

#[test]
fn windows_and_late_rows_do_not_depend_on_the_workers() {
    let (scratch, rng) = (Scratch::new(), &mut Rng::with_seed(11));
    // The files overlap in time, and the first two take several ranges.
    let files = [0..15_000, 5000..16_000, 100..200].map(|numbers| readings(rng, numbers));
    for (file, readings) in files.iter().enumerate() {
        scratch.write(&format!("f{file}"), READINGS.to_owned() + &as_csv(readings));
    }
    for every in [60, 25] {
        let (windows, late) = windowed(&files, [60, every, 5]);
        assert!(late.len() > 50);
        let late = late.iter().map(|(file, line)| format!("f{file}, line {line}\n"));
        let late = String::from_iter(late);
        for (workers, batch) in
            [1, 2, 7].map(|workers| [(workers, "10ms"), (workers, "10s")]).concat()
        {
            let line = format!(
                "window_stats --window 60s --every {every}s --lag 5s --workers {workers} \
                 --batch {batch} f0 f1 f2"
            );
            let (found, report) = scratch.run(&line).reports();
            assert_same(&found, &windows, &line);
            let places = report.lines().map(|row| row.split_once(": late: ").unwrap().0);
            assert_eq!(sorted(&Vec::from_iter(places).join("\n")), sorted(&late), "{line}");
        }
    }
}

#[test]
fn a_rerun_never_repeats_a_window() {
    let scratch = Scratch::new();
    let line = "window_stats --window 60s --lag 5s --state state.db --output out.csv --finish rows";
    let first = format!("{STATS}1970-01-01T00:00:00Z,a,2,36559\n1970-01-01T00:01:00Z,a,1,4\n");
    scratch.write("rows", "time,key,value\n1,a,36000\n59,a,559\n60,a,4\n");
    for _ in 0..2 {
        scratch.run(line).quiet();
        assert_eq!(scratch.read("out.csv"), first);
    }
    // `--finish` has closed the second window, so it takes no more rows.
    scratch.append("rows", "61,a,8\n125,a,16\n");
    let report = scratch.run(line).reports().1;
    assert!(report.starts_with("rows, line 5: late") && report.lines().count() == 1, "{report}");
    assert_eq!(scratch.read("out.csv"), first + "1970-01-01T00:02:00Z,a,1,16\n");
}

#[test]
fn an_interrupt_keeps_a_window_open_for_the_next_run() {
    let scratch = Scratch::new();
    let line = "window_stats --window 60s --state state.db --batch 10ms --finish rows";
    scratch.write("rows", "time,key,value\n1,a,1\n61,a,2\n");
    let mut process = scratch.start(&format!("{line} --follow"));
    process.run_until("a window closes", |process| process.stdout().contains(",a,"));
    assert_eq!(process.stop("INT").ok().0, format!("{STATS}1970-01-01T00:00:00Z,a,1,1\n"));
    scratch.append("rows", "62,a,4\n");
    assert_eq!(scratch.run(line).quiet(), format!("{STATS}1970-01-01T00:01:00Z,a,2,6\n"));
}

#[test]
fn a_spreadsheet_s_export_reads_as_the_clean_file() {
    let scratch = Scratch::new();
    let rows = "\u{FEFF}Readings;;;\r\n;;;\r\n Value ;Note;KEY;Time\r\n\
                1,5;\"a;\r\nb\";=1+1;2026-03-04 10:00:05\r\n;;;\r\n2;;=1+1;1772618410\r\n";
    scratch.write("rows", rows);
    let found = scratch.run("window_stats --window 1m --decimal-comma rows").quiet();
    assert_eq!(found, format!("{STATS}2026-03-04T10:00:00Z,'=1+1,2,3.5\n"));
    let report = scratch.run("window_stats --window 1m rows").ok().1;
    assert!(report.starts_with("rows, line 4: ") && report.contains("decimal comma"), "{report}");
}

#[test]
fn sums_are_exact_and_a_value_out_of_range_costs_no_window() {
    let scratch = Scratch::new();
    let rows = "0,a,0.1\n0,a,0.2\n0,a,1e308\n0,a,-0.3\n0,b,9007199254740993\n0,c,1e20\n0,c,1e-20\n";
    scratch.write("rows", READINGS.to_owned() + rows);
    let sums = ["a,3,0", "b,1,9007199254740993", "c,2,100000000000000000000"];
    let sums = sums.map(|sum| format!("1970-01-01T00:00:00Z,{sum}\n")).concat();
    for options in ["", "--state state.db", "--semantics at-least-once --state other.db"] {
        let (found, report) =
            scratch.run(&format!("window_stats --window 1m {options} --finish rows")).reports();
        assert_eq!(found, format!("{STATS}{sums}"));
        assert!(
            report.starts_with("rows, line 4: column `value`") && report.lines().count() == 1,
            "{report}"
        );
    }
}

#[test]
fn a_local_day_has_23_24_or_25_hours() {
    let scratch = Scratch::new();
    // Each hour, from the midnight in Berlin that begins 28 March to the one that ends 25 October.
    let hours = (0..212 * 24).map(|hour| format!("{},a,1\n", 1_774_652_400 + hour * 3600));
    scratch.write("rows", READINGS.to_owned() + &String::from_iter(hours));
    let days = scratch.run("window_stats --window day --zone Europe/Berlin rows").quiet();
    let odd = Vec::from_iter(days.lines().skip(1).filter(|day| !day.ends_with(",24,24")));
    assert_eq!(odd, ["2026-03-28T23:00:00Z,a,23,23", "2026-10-24T22:00:00Z,a,25,25"]);
    assert_eq!(days.lines().count(), 1 + 212);
    scratch
        .run("window_stats --window day --zone Berlin rows")
        .mistaken(&["\"Berlin\" is no time zone"]);
    scratch.run("window_stats --window 1h --zone Asia/Kolkata rows").mistaken(&["aligned to UTC"]);
    scratch.run("window_stats --window week --every 1h rows").mistaken(&["do not slide"]);
}

#[test]
fn ten_runs_on_growing_files_write_what_one_run_does() {
    let (scratch, rng) = (Scratch::new(), &mut Rng::with_seed(12));
    let files = [0..3000, 500..2000].map(|numbers| readings(rng, numbers));
    ["a", "b"].iter().for_each(|name| scratch.write(name, READINGS));
    for piece in 0..10 {
        for (name, rows) in ["a", "b"].iter().zip(&files) {
            scratch.append(name, &as_csv(rows.chunks(rows.len() / 10).nth(piece).unwrap()));
        }
        let (workers, last) = ([1, 2, 7][piece % 3], if piece == 9 { "--finish" } else { "" });
        let options = format!("--state state.db --output out.csv --workers {workers} {last}");
        scratch.run(&format!("window_stats --window 60s --every 20s --lag 5s {options} a b")).ok();
        assert!(
            piece < 5 || scratch.read("out.csv").lines().count() > 10,
            "windows close on the way"
        );
    }
    assert_same(&scratch.read("out.csv"), &windowed(&files, [60, 20, 5]).0, "in pieces");
}

#[test]
fn a_mistyped_year_is_reported_and_makes_no_row_late() {
    let scratch = Scratch::new();
    let times = [
        "2026-03-04 10:00:00",
        "2026-03-04 10:00:10",
        "2062-03-04 10:00:15",
        "2026-03-04 10:00:20",
        "2026-03-04 10:01:05",
    ];
    scratch
        .write("rows", READINGS.to_owned() + &times.map(|time| format!("{time},a,1\n")).concat());
    let (windows, log) = scratch.run("window_stats --window 1m rows").reports();
    let expected =
        "2026-03-04T10:00:00Z,a,3,3\n2026-03-04T10:01:00Z,a,1,1\n2062-03-04T10:00:00Z,a,1,1\n";
    assert_eq!(windows, format!("{STATS}{expected}"));
    assert!(
        log.contains("2062-03-04T10:00:15Z in rows, line 4 ") && log.lines().count() == 1,
        "{log}"
    );
}

#[test]
fn event_time_that_was_carried_off_is_taken_back() {
    let scratch = Scratch::new();
    let line = "window_stats --window 60s --state state.db rows";
    scratch.write(
        "rows",
        READINGS.to_owned() + "1,a,1\n2,a,1\n" + &"4000000000,a,1\n".repeat(3) + "61,a,2\n",
    );
    assert!(scratch.run(line).ok().1.contains("line 7: late"));
    assert!(scratch.run(line).ok().1.contains("--rewind-time"));
    scratch.run("window_stats --state state.db --rewind-time 1970-01-01T00:00:00Z").quiet();
    scratch.append("rows", "3,a,16\n62,a,4\n121,a,8\n");
    let expected = "1970-01-01T00:00:00Z,a,1,16\n1970-01-01T00:01:00Z,a,1,4\n";
    assert_eq!(scratch.run(line).quiet(), format!("{STATS}{expected}"));
}
