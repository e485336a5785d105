//! Events for Yahoo's job and for Nexmark, dealt to the partitions at random.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use rand::RngExt;
use stormglass_bench::events::{PARTITIONS, partitions};
use stormglass_bench::yahoo::ADS;
use uuid::Builder;

use crate::Random;

/// The start of 2026.
pub const FIRST_MS: u64 = 1_767_225_600_000;
/// Nexmark's default rate.
const EVENTS_PER_MS: u64 = 10;

/// Writes the event of each number and time with `event`.
fn deal(
    count: u64,
    folder: &Path,
    random: &mut Random,
    event: impl Fn(u64, u64, &mut Random, &mut BufWriter<File>) -> io::Result<()>,
) -> Result<()> {
    let open = |path| File::create(path).map(|file| BufWriter::with_capacity(1 << 20, file));
    let mut files = partitions(folder).into_iter().map(open).collect::<io::Result<Vec<_>>>()?;
    for nth in 0..count {
        let file = &mut files[random.random_range(0..PARTITIONS)];
        event(nth, FIRST_MS + nth / EVENTS_PER_MS, random, file)?;
    }
    // Otherwise the first commits that are measured would wait for this to reach the disk.
    files.into_iter().try_for_each(|file| Ok(file.into_inner()?.sync_all()?))
}

pub fn pick<'a>(random: &mut Random, choices: &[&'a str]) -> &'a str {
    choices[random.random_range(0..choices.len())]
}

/// As in Yahoo's benchmark: 100 campaigns of 10 ads, and a third of the events are views.
pub fn yahoo(count: u64, folder: &Path, random: &mut Random) -> Result<()> {
    let uuid = |random: &mut Random| Builder::from_random_bytes(random.random()).into_uuid();
    let campaigns = Vec::from_iter((0..100).map(|_| uuid(random)));
    let ads = Vec::from_iter((0..1000).map(|_| uuid(random)));
    let pairs = ads.iter().zip(campaigns.iter().cycle());
    let table = String::from_iter(pairs.map(|(ad, campaign)| format!("{ad}\t{campaign}\n")));
    fs::write(folder.join(ADS), table)?;
    deal(count, folder, random, |_, time, random, out| {
        let (user, page, ad) = (uuid(random), uuid(random), ads[random.random_range(0..ads.len())]);
        let ad_type = pick(random, &["banner", "modal", "sponsored-search", "mail", "mobile"]);
        let event_type = pick(random, &["view", "click", "purchase"]);
        write!(out, r#"{{"user_id":"{user}","page_id":"{page}","ad_id":"{ad}","#)?;
        write!(out, r#""ad_type":"{ad_type}","event_type":"{event_type}","#)?;
        writeln!(out, r#""event_time":"{time}","ip_address":"1.2.3.4"}}"#)
    })
}

pub fn letters(random: &mut Random, length: usize) -> String {
    (0..length).map(|_| random.random_range('a'..='z')).collect()
}

/// An id near `newest`: the hot one, or else one of the `recent`, or of a few that are still to come.
pub fn near(newest: u64, hot_share: f64, recent: u64, random: &mut Random) -> u64 {
    match random.random_bool(hot_share) {
        true => newest / 100 * 100,
        false => random.random_range(newest.saturating_sub(recent)..newest + 10),
    }
}

/// Of each 50 events, 1 is a person, 3 are auctions and 46 are bids, of about 200, 500 and 100 bytes.
/// Half of the bids go to a hot auction, and three quarters of the auctions have a hot seller.
pub fn nexmark(count: u64, folder: &Path, random: &mut Random) -> Result<()> {
    deal(count, folder, random, |nth, time, random, out| {
        let (person, place) = (nth / 50, nth % 50);
        let price = random.random_range(100..100_000);
        let padding = match place {
            0 => {
                let (first, last) = (letters(random, 5), letters(random, 7));
                let city = pick(random, &["Phoenix", "Los Angeles", "Boise", "Portland", "Kent"]);
                let state = pick(random, &["AZ", "CA", "ID", "OR", "WA", "WY"]);
                let card = random.random_range(0..10_u64.pow(16));
                write!(out, r#"{{"Person":{{"id":{person},"name":"{first} {last}","#)?;
                write!(out, r#""email_address":"{last}@example.com","credit_card":"{card:016}","#)?;
                write!(out, r#""city":"{city}","state":"{state}","#)?;
                20
            }
            1..=3 => {
                let (id, seller) = (3 * person + place - 1, near(person, 0.75, 1000, random));
                let (item, description) = (letters(random, 10), letters(random, 50));
                let (category, expires) = (random.random_range(10..15), time + 1000);
                write!(out, r#"{{"Auction":{{"id":{id},"item_name":"{item}","#)?;
                write!(out, r#""description":"{description}","initial_bid":{price},"#)?;
                write!(out, r#""reserve":{},"expires":{expires},"#, 2 * price)?;
                write!(out, r#""seller":{seller},"category":{category},"#)?;
                260
            }
            _ => {
                let auction = near(3 * person + 2, 0.5, 100, random);
                let bidder = near(person, 0.75, 1000, random);
                write!(out, r#"{{"Bid":{{"auction":{auction},"bidder":{bidder},"price":{price},"#)?;
                8
            }
        };
        writeln!(out, r#""date_time":{time},"extra":"{}"}}}}"#, letters(random, padding))
    })
}
