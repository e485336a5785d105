//! Yahoo's job and Nexmark's queries. Each thread reduces one partition, and all windows stay open
//! until the input has ended.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;
use serde::de::DeserializeOwned;
use stormglass_bench::events::{PARTITIONS, WINDOW_MS, for_each_event, print, span};
use stormglass_bench::nexmark::{
    Event, Hottest, NewUsers, SLIDE_MS, SLIDES_PER_WINDOW, Seller, Selling,
};
use stormglass_bench::yahoo::{self, Campaigns};

use crate::on_threads;

/// Folds each partition into an `S`, and gives the entries of them all.
fn reduce<T: DeserializeOwned, S: Default + IntoIterator + Send>(
    folder: &Path,
    add: impl Fn(&mut S, T) + Sync,
) -> Result<impl Iterator<Item = S::Item>> {
    let states = on_threads(PARTITIONS, |partition| {
        let mut state = S::default();
        for_each_event(folder, partition, |event| add(&mut state, event))?;
        Ok(state)
    })?;
    Ok(states.into_iter().flatten())
}

pub fn yahoo(folder: &Path) -> Result<()> {
    let campaigns = Campaigns::load(folder)?;
    let counts = reduce(folder, |counts: &mut HashMap<_, u64>, event| {
        if let Some(view) = campaigns.view(&event) {
            *counts.entry((span(view.time, WINDOW_MS), view.campaign)).or_default() += 1;
        }
    })?;
    let mut totals = HashMap::<_, u64>::default();
    counts.for_each(|(key, views)| *totals.entry(key).or_default() += views);
    let line = |((window, campaign), views)| yahoo::line(window * WINDOW_MS, campaign, views);
    Ok(print(totals.into_iter().map(line))?)
}

pub fn q3(folder: &Path) -> Result<()> {
    let local = reduce(folder, |local: &mut Vec<Selling>, event: Event| {
        local.extend(event.selling().filter(Selling::is_local));
    })?;
    let (mut sellers, mut lines) = (HashMap::<u64, Seller>::default(), Vec::new());
    for selling in local {
        sellers.entry(selling.seller()).or_default().join(selling, |line| lines.push(line));
    }
    Ok(print(lines)?)
}

pub fn q5(folder: &Path) -> Result<()> {
    let slides = reduce(folder, |slides: &mut Vec<(u64, HashMap<u64, u64>)>, event: Event| {
        let Some(bid) = event.bid() else { return };
        let slide = span(bid.date_time, SLIDE_MS);
        match slides.last_mut().filter(|(newest, _)| *newest == slide) {
            Some((_, counts)) => *counts.entry(bid.auction).or_default() += 1,
            None => slides.push((slide, HashMap::from_iter([(bid.auction, 1)]))),
        }
    })?;
    let mut windows = BTreeMap::<u64, HashMap<u64, u64>>::new();
    for (slide, counts) in slides {
        for end in slide + 1..=slide + SLIDES_PER_WINDOW {
            let totals = windows.entry(end * SLIDE_MS).or_default();
            counts.iter().for_each(|(auction, bids)| *totals.entry(*auction).or_default() += bids);
        }
    }
    Ok(print(windows.into_iter().flat_map(|(end, counts)| Hottest::of(counts).lines(end)))?)
}

pub fn q8(folder: &Path) -> Result<()> {
    let parts = reduce(folder, |windows: &mut HashMap<u64, NewUsers>, event: Event| {
        if let Some(selling) = event.selling() {
            windows.entry(span(selling.time(), WINDOW_MS)).or_default().add(selling);
        }
    })?;
    let mut windows = HashMap::<u64, NewUsers>::default();
    parts.for_each(|(window, part)| windows.entry(window).or_default().merge(part));
    Ok(print(windows.into_iter().flat_map(|(window, users)| users.lines(window * WINDOW_MS)))?)
}
