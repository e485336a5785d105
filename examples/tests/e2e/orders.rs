//! `orders` writes the same bytes however it is run, and those of a sequential reading.

use std::{collections::BTreeMap, ops::Range};

use fastrand::Rng;
use stormglass::Time;

use crate::{
    harness::{Scratch, assert_same},
    signals::{ballast, kill_20_times},
};

const LINE: &str = "orders a.csv b.jsonl --timeout 2m --output out.csv";
const TIMEOUT: i64 = 120;

/// Orders and payments, each as its second, its order and its line.
#[derive(Default)]
struct Shop([Vec<(i64, usize, usize)>; 2]);

impl Shop {
    /// Ten of each a second, up to 50 s out of order. A payment may be early, late, or one of several.
    fn more(&mut self, rng: &mut Rng, count: usize) -> [(&'static str, String); 2] {
        let first = self.0[0].len();
        let mut texts =
            [if first == 0 { "time,order,customer\n" } else { "" }, ""].map(String::from);
        for line in first..first + count {
            let ids = [line, (line + rng.usize(..1500)).saturating_sub(rng.usize(..3000))];
            let seconds = [(); 2].map(|()| 1_772_618_400 + line as i64 / 10 - rng.i64(0..50));
            let times = seconds.map(Time::from_secs);
            texts[0] += &format!("{},{},c{line}\n", times[0], ids[0]);
            texts[1] += &format!(
                "{{\"time\":\"{}\",\"order\":{},\"method\":\"m{line}\"}}\n",
                times[1], ids[1]
            );
            (0..2).for_each(|side| self.0[side].push((seconds[side], ids[side], line)));
        }
        let [orders, payments] = texts;
        [("a.csv", orders), ("b.jsonl", payments)]
    }

    fn settled(&self) -> String {
        let mut events = BTreeMap::<usize, Vec<(i64, usize, usize)>>::new();
        for (side, all) in self.0.iter().enumerate() {
            all.iter().for_each(|&(second, id, line)| {
                events.entry(id).or_default().push((second, side, line))
            });
        }
        let mut rows = BTreeMap::<_, String>::new();
        for (id, mut events) in events {
            events.sort_unstable();
            while let Some(&(first, ..)) = events.first() {
                let due: Range<i64> = first..first + TIMEOUT;
                let (orders, payments): (Vec<_>, Vec<_>) =
                    events.extract_if(.., |it| due.contains(&it.0)).partition(|it| it.1 == 0);
                let (row, mut payments) = (rows.entry((first, id)).or_default(), payments.iter());
                for (.., line) in orders {
                    *row += &match payments.next() {
                        Some((.., paid)) => format!("{id},paid,c{line},m{paid}\n"),
                        None => format!("{id},unpaid,c{line},\n"),
                    };
                }
                row.extend(payments.map(|(.., line)| format!("{id},stray,,m{line}\n")));
            }
        }
        "order,status,customer,method\n".to_owned() + &String::from_iter(rows.into_values())
    }
}

#[test]
fn the_workers_and_the_batches_change_no_byte() {
    let mut shop = Shop::default();
    let (files, expected) = (shop.more(&mut Rng::with_seed(1), 8000), shop.settled());
    assert!(
        ["paid", "unpaid", "stray"]
            .iter()
            .all(|it| expected.matches(&format!(",{it},")).count() > 500)
    );
    for options in [1, 2, 7]
        .map(|n| ["10ms", "10s"].map(|batch| format!("--workers {n} --batch {batch}")))
        .concat()
    {
        let scratch = Scratch::new();
        files.iter().for_each(|(name, text)| scratch.write(name, text));
        scratch.run(&format!("{LINE} {options}")).quiet();
        assert_same(&scratch.read("out.csv"), &expected, &options);
    }
}

#[test]
fn ten_pieces_in_ten_runs_change_no_byte() {
    let (scratch, mut shop, rng) = (Scratch::new(), Shop::default(), &mut Rng::with_seed(2));
    for piece in 0..10 {
        shop.more(rng, 1000).iter().for_each(|(name, text)| scratch.append(name, text));
        let (workers, last) = ([1, 2, 7][piece % 3], if piece == 9 { "--finish" } else { "" });
        scratch.run(&format!("{LINE} --state state.db --workers {workers} {last}")).quiet();
        assert!(
            piece < 5 || scratch.read("out.csv").lines().count() > 1000,
            "orders are settled on the way"
        );
    }
    assert_same(&scratch.read("out.csv"), &shop.settled(), "in pieces");
}

#[test]
fn twenty_kills_change_no_byte() {
    let (scratch, mut shop, rng) = (Scratch::new(), Shop::default(), &mut Rng::with_seed(3));
    let line = format!("{LINE} --state state.db --finish");
    kill_20_times(&scratch, (&line, Some("out.csv")), || {
        let [(a, orders), (b, payments)] = shop.more(rng, 1000);
        let orders = orders.replace('\n', &format!(",{}\n", ballast()));
        [(a, orders), (b, payments.replace('}', &format!(r#","note":"{}"}}"#, ballast())))]
    });
    assert!(scratch.read("out.csv").lines().count() > 1000, "orders are settled between the kills");
    scratch.run(&line).quiet();
    assert_same(&scratch.read("out.csv"), &shop.settled(), "after the kills");
}

#[test]
fn a_payment_an_hour_early_pays_nothing() {
    let scratch = Scratch::new();
    scratch.write("a", "time,order,customer\n2026-03-04T11:00:00Z,1,Ada\n");
    scratch.write("b", r#"{"time":"2026-03-04T10:00:00Z","order":1,"method":"card"}"#);
    assert_eq!(
        scratch.run("orders a b").quiet(),
        "order,status,customer,method\n1,stray,,card\n1,unpaid,Ada,\n"
    );
}

#[test]
fn an_order_that_waits_behind_a_wrong_time_has_its_turn_after_a_rewind() {
    let scratch = Scratch::new();
    let (line, header) =
        ("orders a b --timeout 1m --state state.db", "order,status,customer,method\n");
    scratch.write(
        "a",
        "time,order,customer\n".to_owned() + &"4000000000,1,Ada\n".repeat(3) + "100,2,Grace\n",
    );
    scratch.write("b", "");
    scratch.run(line).ok();
    scratch.run("orders --state state.db --rewind-time 1970-01-01T00:00:00Z").quiet();
    scratch.append("a", "1000,3,Zoë\n");
    scratch.append(
        "b",
        &[110, 1000]
            .map(|time| format!(r#"{{"time":{time},"order":2,"method":"card"}}"#) + "\n")
            .concat(),
    );
    assert_eq!(scratch.run(line).quiet(), format!("{header}2,paid,Grace,card\n"));
}

#[test]
fn a_finish_holds_no_later_order_back() {
    let scratch = Scratch::new();
    let line = "orders a b --state state.db --timeout";
    let append = |second: u64| {
        scratch.append("a", &format!("{second},{second},Ada\n"));
        scratch.append(
            "b",
            &format!("{{\"time\":{second},\"order\":{second},\"method\":\"card\"}}\n"),
        );
    };
    scratch.write("a", "time,order,customer\n");
    append(1);
    assert!(scratch.run(&format!("{line} 30d --finish")).quiet().ends_with("1,paid,Ada,card\n"));
    [100, 1000].into_iter().for_each(append);
    assert!(scratch.run(&format!("{line} 1m")).quiet().ends_with("100,paid,Ada,card\n"));
}
