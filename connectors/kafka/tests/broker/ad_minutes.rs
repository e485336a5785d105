//! The `ad_minutes` example as a process, from Kafka to PostgreSQL.

use std::{collections::BTreeMap, process::Command};

use serde_json::json;
use stormglass_rig::{Kind, Process, Server};

use crate::topic::{TestTopic, shared_broker};

#[test]
fn the_table_is_current_between_kills() {
    let (topic, database) = (TestTopic::new(2), Server::start(Kind::Postgres));
    let (mut random, mut counts) = (fastrand::Rng::with_seed(7), BTreeMap::new());
    database.sql(r#"create table ad_minutes (key text, start timestamptz, "end" timestamptz, value bigint, unique (start, key))"#);
    for life in 0..4 {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ad_minutes"));
        command.args([&shared_broker(), &topic.name, &database.url(), "--state", &database.url()]);
        let mut job = Process::start(command.args([
            "--batch",
            "50ms",
            "--workers",
            &(1 + life % 3).to_string(),
        ]));
        for partition in 0..2 {
            let events = (0..100).map(|nth| {
                let (kind, second) = (
                    ["banner", "mail"][random.usize(..2)],
                    1_700_000_000 + life * 100 + nth - random.i64(0..4),
                );
                *counts.entry(format!("{kind}|{}", second / 60)).or_insert(0) += 1;
                json!({ "ad_type": kind, "event_time": second }).to_string()
            });
            topic.fill(partition, &Vec::from_iter(events));
        }
        let expected =
            Vec::from_iter(counts.iter().map(|(key, count)| format!("{key}|{count}"))).join("\n");
        let query = "select key, extract(epoch from start)::bigint / 60, value from ad_minutes order by 1, 2";
        job.run_until("the table is current", |_| database.sql(query) == expected);
        job.kill();
    }
}
