//! Events for all of Nexmark's queries. They come slowly, so that a million of them span two days.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rand::RngExt;
use serde::Serialize;
use stormglass::Time;
use stormglass_bench::auctions::{Auction, Bid, Person, SideRow};

use crate::Random;
use crate::events::{FIRST_MS, letters, near, pick};

/// From 1 to 100 million cents, and as often below 10,000 as above a million. Many are equal.
fn price(random: &mut Random) -> u64 {
    let digits = 10_u64.pow(random.random_range(1..7));
    random.random_range(10..100) * digits
}

/// Half of the bids come from four channels. Most of the others name theirs in the URL.
fn channel_and_url(random: &mut Random) -> (String, String) {
    let [a, b, c] = [(); 3].map(|()| letters(random, 5));
    let url = format!("https://example.com/{a}/{b}/{c}/item.htm?query=1");
    match random.random_range(0..200) {
        0..100 => (pick(random, &["Google", "Facebook", "Baidu", "Apple"]).into(), url),
        nth @ 100..110 => (format!("channel-{nth}"), url),
        nth => (format!("channel-{nth}"), format!("{url}&channel_id={}&page=2", nth * 31)),
    }
}

fn line(file: &mut impl Write, event: &impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *file, event)?;
    Ok(writeln!(file)?)
}

/// The shares of the three streams, and of hot auctions and sellers, are those of `events::nexmark`.
pub fn write(count: u64, folder: &Path, random: &mut Random) -> Result<()> {
    let open = |name| File::create(folder.join(format!("{name}.jsonl"))).map(BufWriter::new);
    let [persons, auctions, bids, side] = ["person", "auction", "bid", "side"].map(open);
    let (mut persons, mut auctions, mut bids, mut side) = (persons?, auctions?, bids?, side?);
    for key in (0..10_000).filter(|key| key % 7 != 0) {
        line(&mut side, &SideRow { key, value: letters(random, 8).into() })?;
    }
    for nth in 0..count {
        let (person, place, extra) = (nth / 50, nth % 50, letters(random, 20));
        // Times are whole seconds, so that many are equal, and some fall on the bounds of windows.
        let second = nth / 10 + random.random_range(0..=4);
        let date_time = Time::from_millis((FIRST_MS + 1000 * second) as i64);
        match place {
            0 => {
                let (name, card) = (letters(random, 9), random.random_range(0..10_u64.pow(16)));
                let city =
                    pick(random, &["Phoenix", "Los Angeles", "Boise", "Portland", "Kent"]).into();
                let state = pick(random, &["AZ", "CA", "ID", "OR", "WA", "WY"]).into();
                let (email_address, credit_card) =
                    (format!("{name}@example.com"), format!("{card:016}"));
                let id = person;
                line(
                    &mut persons,
                    &Person {
                        id,
                        name: name.into(),
                        email_address,
                        credit_card,
                        city,
                        state,
                        date_time,
                        extra,
                    },
                )?;
            }
            1..=3 => {
                let initial_bid = price(random);
                let auction = Auction {
                    id: 3 * person + place - 1,
                    item_name: letters(random, 10),
                    description: letters(random, 50),
                    initial_bid,
                    reserve: 2 * initial_bid,
                    date_time,
                    expires: date_time + Duration::from_secs(random.random_range(1..300)),
                    seller: near(person, 0.75, 20, random),
                    category: random.random_range(10..15),
                    extra,
                };
                line(&mut auctions, &auction)?;
            }
            _ => {
                let (auction, bidder) =
                    (near(3 * person + 2, 0.5, 100, random), near(person, 0.75, 1000, random));
                let (price, (channel, url)) = (price(random), channel_and_url(random));
                line(
                    &mut bids,
                    &Bid::<String> { auction, bidder, price, channel, url, date_time, extra },
                )?;
            }
        }
    }
    [persons, auctions, bids, side].iter_mut().try_for_each(|file| Ok(file.flush()?))
}
