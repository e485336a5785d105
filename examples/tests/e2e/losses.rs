//! What a run says of the input that its answer lacks.

use std::fs::File;

use stormglass::{metrics::LossKind, prelude::*};
use stormglass_rig::assert_says;

use crate::harness::Scratch;

const LOST_MOST: i32 = 65;

fn csv(seconds: impl IntoIterator<Item = i64>) -> String {
    let rows =
        seconds.into_iter().map(|second| format!("{},k{},1\n", 1_772_600_400 + second, second % 3));
    "time,key,value\n".to_owned() + &String::from_iter(rows)
}

#[test]
fn an_unsorted_file_fails_and_the_lag_that_it_names_mends_that() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(21));
    // The wider ones are also full of stray times.
    for (span, workers) in [(3000, 1), (40_000, 2), (3_000_000, 3)] {
        scratch.write("rows.csv", csv((0..2000).map(|_| random.i64(0..span))));
        let line = format!("window_stats rows.csv --window 1m --workers {workers}");
        let log = scratch.start(&line).exits_with(LOST_MOST);
        let late = log.lines().filter(|line| line.contains("late: its window")).count();
        assert_says(
            &log,
            &[&format!("`windows`: {late} of 2000 were late"), "error: most of the input"],
        );
        let lag = log.split_once("a `lag` of ").unwrap().1.split(' ').next().unwrap();
        assert!(humantime::parse_duration(lag).unwrap().as_secs_f64() < span as f64 * 1.1, "{lag}");
        let (windows, log) = scratch.run(&format!("{line} --lag {lag}")).ok();
        let counted: u64 = windows
            .lines()
            .skip(1)
            .map(|row| row.split(',').nth(2).unwrap().parse::<u64>().unwrap())
            .sum();
        assert_eq!(counted, 2000, "{log}");
        assert_says(&scratch.run(&format!("{line} --accept-loss")).ok().1, &["were late"]);
    }
}

#[test]
fn a_few_losses_are_summed_up_and_a_stray_does_not_stretch_the_lag() {
    let scratch = Scratch::new();
    let bad = "1772600400,a,x1\n1772600400,a\n1772600400,a,y22\n";
    scratch.write("rows.csv", csv([0, 1, 2, 900_000_000, 3, 200, 20, 201, 202]) + bad);
    let (_, log) = scratch.run("window_stats rows.csv --window 1m --quiet").ok();
    let summary = [
        "`rows`: 3 of 12 were bad, 2 of them like rows.csv, line 11:",
        "`rows`: 1 of 12 had a stray time",
        "`windows`: 1 of 9 were late; a `lag` of 3m on `rows` would have held them",
    ];
    assert!(
        log.lines().rev().zip(summary.iter().rev()).all(|(line, words)| line.contains(words)),
        "{log}"
    );
}

#[test]
fn a_file_of_another_format_fails_with_its_cause() {
    let scratch = Scratch::new();
    let log = scratch.start("access_log harbour.txt").exits_with(LOST_MOST);
    assert_says(
        log.lines().nth_back(1).unwrap(),
        &["`parse`", "were bad", "not in the common or the combined log format"],
    );
}

#[derive(serde::Deserialize)]
struct Click {
    time: Time,
}

topology! {
    #[semantics(exactly_once | at_least_once | at_most_once)]
    topology Silent(path: std::path::PathBuf) {
        #[event_time(time)]
        spout clicks: JsonLines<Click> = JsonLines::new(&*path)?;
        #[window("1m")]
        state minutes: Opaque<(), Count>;

        clicks.Good -> minutes by global -> _;
        minutes.Late -> _;
        clicks.Bad -> _;
    }
}

#[test]
fn the_handle_counts_what_goes_to_no_node() {
    let scratch = Scratch::new();
    scratch.write("array", "[\n{\"time\": 1772600400},\n{\"time\": 1772600401}\n]\n");
    scratch.write(
        "lines",
        [400, 401, 700, 410, 701].map(|second| format!("{{\"time\": 1772600{second}}}\n")).concat(),
    );
    for semantics in [Semantics::ExactlyOnce, Semantics::AtLeastOnce, Semantics::AtMostOnce] {
        let run = |name| {
            Silent::run(scratch.path(name), Options::new().semantics(semantics)).unwrap().metrics()
        };
        let (array, lines) = (run("array"), run("lines"));
        assert!(array.has_lost_most() && !lines.has_lost_most());
        assert_says(&array.losses[0].to_string(), &["3 of 4 were bad", "one JSON array"]);
        let [late] = &lines.losses[..] else { panic!("{:?}", lines.losses) };
        assert_eq!(
            (late.count, late.of, lines.node("minutes").unwrap().total.counters.late),
            (1, 5, 1)
        );
        assert_eq!(
            late.kind,
            LossKind::Late { lag: Some(("clicks", std::time::Duration::from_secs(290))) }
        );
    }
}

#[test]
fn a_mistake_in_any_flag_exits_with_2() {
    let scratch = Scratch::new();
    for (flags, cause) in [
        ("--window 1m --batch 0s", "`batch` is 0s"),
        ("--window 1m --cache 0 --state state.db", "`cache` is 0"),
        ("--window 1m --state mysql://db", "unknown kind of store"),
        ("--window 1m --every 2m", "would leave tuples out"),
        ("--window day --zone Mars/Olympus", "Mars/Olympus"),
    ] {
        assert_says(
            &scratch.start(&format!("window_stats readings.csv {flags}")).exits_with(2),
            &[cause],
        );
    }
}

#[test]
fn a_failed_write_names_where_it_went() {
    let scratch = Scratch::new();
    scratch.run("word_count harbour.txt --state state.db").ok();
    for (line, place) in [
        ("word_count harbour.txt", "stdout"),
        ("word_count --explain", "stdout"),
        ("word_count --state state.db --print-state counts", "stdout"),
        ("sentences", "stdout"),
        ("window_stats readings.csv --window 1m", "stdout"),
        ("window_stats readings.csv --window 1m --output /dev/full", "/dev/full"),
    ] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let log = scratch.start_with(line, |command| command.stdout(full)).fails();
        assert_says(log.lines().last().unwrap(), &["error: ", place, "No space left"]);
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Parsed(path: std::path::PathBuf) {
        spout lines: Lines = Lines::new(&*path)?;
        bolt parse(line: Line) -> Row<u8> {
            match line.parse() {
                Ok(count) => for nth in 0..count { emit!(Row::Good(nth)); },
                Err(error) => emit!(Row::Bad(BadRow::new(line.file(), line.number(), error, &line))),
            }
        }
        bolt mend(row: BadRow) -> Row<u8> {
            emit!(Row::Bad(row));
        }

        lines -> parse;
        parse.Good -> _;
        parse.Bad -> mend;
        mend.Good -> _;
        mend.Bad -> _;
    }
}

#[test]
fn a_bolts_bad_rows_are_a_share_of_the_input() {
    let scratch = Scratch::new();
    for (text, has_lost_most) in [("1\n1\nx\n", false), ("99\nx\nx\n", true)] {
        scratch.write("lines", text);
        let metrics = Parsed::run(scratch.path("lines"), Options::new()).unwrap().metrics();
        assert_eq!(
            (metrics.has_lost_most(), Vec::from_iter(metrics.losses.iter().map(|it| it.of))),
            (has_lost_most, vec![3, 3])
        );
    }
}
