//! Input for `enrich`, and what a loop over it in the order of time gives.

use std::collections::BTreeMap;

use fastrand::Rng;
use stormglass::Time;

const TIERS: [&str; 3] = ["basic", "gold", "plain"];
const CUSTOMERS: u64 = 300;
const DAY: i64 = 86_400;

/// Each file's name and text, and the alerts.
pub fn workload(rng: &mut Rng, payments: usize) -> ([(&'static str, String); 4], String) {
    let mut files = [
        ("customers.csv", "id,name,tier\n"),
        ("changes.csv", "time,id,name,tier\n"),
        ("limits.csv", "time,tier,limit\n"),
        ("payments.csv", "time,customer,amount\n"),
    ]
    .map(|(name, header)| (name, String::from(header)));
    let mut customers = BTreeMap::new();
    for id in (0..CUSTOMERS).filter(|id| id % 9 != 0) {
        customers.insert(id, (format!("first{id}"), TIERS[id as usize % 3]));
        files[0].1 += &format!("{id},first{id},{}\n", TIERS[id as usize % 3]);
    }
    let (mut limits, mut spent) = (BTreeMap::new(), BTreeMap::new());
    let (mut alerts, mut second) = (String::from("time,name,spent,limit\n"), 1_772_618_400);
    for nth in 0..payments {
        second += rng.i64(1..400);
        let (time, id, tier) =
            (Time::from_secs(second), rng.u64(..CUSTOMERS), TIERS[rng.usize(..3)]);
        match rng.u8(..20) {
            0 => {
                customers.insert(id, (format!("later{nth}"), tier));
                files[1].1 += &format!("{time},{id},later{nth},{tier}\n");
            }
            1 if rng.bool() => {
                customers.remove(&id);
                files[1].1 += &format!("{time},{id},,\n");
            }
            2 => {
                limits.insert(tier, rng.u64(50..200));
                files[2].1 += &format!("{time},{tier},{}\n", limits[tier]);
            }
            _ => {}
        }
        let amount = rng.u64(1..100);
        files[3].1 += &format!("{time},{id},{amount}\n");
        let Some((name, tier)) = customers.get(&id) else { continue };
        let kept = spent.get(&id).filter(|(last, _)| second < last + DAY);
        let total = amount + kept.map_or(0, |(_, total)| *total);
        spent.insert(id, (second, total));
        if let Some(limit) = limits.get(tier).filter(|limit| total > **limit) {
            alerts += &format!("{time},{name},{total},{limit}\n");
        }
    }
    assert!(alerts.lines().count() > payments / 10);
    (files, alerts)
}
