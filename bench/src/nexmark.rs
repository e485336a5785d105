//! Nexmark's auction site, with the fields that these queries need:
//!
//! - 3: who sells in category 10 from Oregon, Idaho or California, and in which auction;
//! - 5: every 2 s, the auctions with most bids in the last 10 s;
//! - 8: who opened an auction in the window of 10 s in which they joined.

use std::cmp::Ordering;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use stormglass::Time;

use crate::events::WINDOW_MS;

/// From one of query 5's windows to the next.
pub const SLIDE_MS: u64 = 2000;
pub const SLIDES_PER_WINDOW: u64 = WINDOW_MS / SLIDE_MS;

#[derive(Clone, Serialize, Deserialize)]
pub enum Event {
    Person(Person),
    Auction(Auction),
    Bid(Bid),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Person {
    pub id: u64,
    pub name: CompactString,
    pub city: CompactString,
    pub state: CompactString,
    pub date_time: Time,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Auction {
    pub id: u64,
    pub seller: u64,
    pub category: u64,
    pub date_time: Time,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Bid {
    pub auction: u64,
    pub date_time: Time,
}

/// What query 3 joins, and query 8.
#[derive(Clone, Serialize, Deserialize)]
pub enum Selling {
    Person(Person),
    Auction(Auction),
}

impl Event {
    #[inline]
    pub fn selling(self) -> Option<Selling> {
        match self {
            Self::Person(person) => Some(Selling::Person(person)),
            Self::Auction(auction) => Some(Selling::Auction(auction)),
            Self::Bid(_) => None,
        }
    }

    #[inline]
    pub fn bid(self) -> Option<Bid> {
        if let Self::Bid(bid) = self { Some(bid) } else { None }
    }
}

impl Selling {
    pub fn seller(&self) -> u64 {
        match self {
            Self::Person(person) => person.id,
            Self::Auction(auction) => auction.seller,
        }
    }

    pub fn time(&self) -> Time {
        match self {
            Self::Person(person) => person.date_time,
            Self::Auction(auction) => auction.date_time,
        }
    }

    /// Query 3's filter.
    pub fn is_local(&self) -> bool {
        match self {
            Self::Person(person) => matches!(&*person.state, "OR" | "ID" | "CA"),
            Self::Auction(auction) => auction.category == 10,
        }
    }
}

/// Query 3's state for one seller: the person for good, and auctions until the person has come.
#[derive(Default, Serialize, Deserialize)]
pub struct Seller {
    person: Option<Person>,
    waiting: Vec<u64>,
}

impl Seller {
    pub fn join(&mut self, selling: Selling, mut emit: impl FnMut(String)) {
        let mut newest = None;
        match selling {
            Selling::Person(person) => self.person = Some(person),
            Selling::Auction(auction) => newest = Some(auction.id),
        }
        let Some(Person { name, city, state, .. }) = &self.person else {
            return self.waiting.extend(newest);
        };
        for auction in self.waiting.drain(..).chain(newest) {
            emit(format!("{name}\t{city}\t{state}\t{auction}"));
        }
    }
}

/// Query 5's result for one window: the most bids, and the auctions that have them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Hottest {
    bids: u64,
    auctions: Vec<u64>,
}

impl Hottest {
    pub fn of(counts: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let mut hottest = Self::default();
        counts.into_iter().for_each(|(auction, bids)| hottest.add(bids, &[auction]));
        hottest
    }

    pub fn merge(&mut self, other: Self) {
        self.add(other.bids, &other.auctions);
    }

    fn add(&mut self, bids: u64, auctions: &[u64]) {
        match bids.cmp(&self.bids) {
            Ordering::Less => return,
            Ordering::Equal => {}
            Ordering::Greater => self.auctions.clear(),
        }
        self.bids = bids;
        self.auctions.extend(auctions);
    }

    pub fn lines(self, window_end_ms: u64) -> impl Iterator<Item = String> {
        self.auctions.into_iter().map(move |id| format!("{window_end_ms}\t{id}\t{}", self.bids))
    }
}

/// Query 8's state for one window.
#[derive(Default)]
pub struct NewUsers {
    persons: Vec<(u64, CompactString)>,
    sellers: foldhash::HashSet<u64>,
}

impl NewUsers {
    pub fn add(&mut self, selling: Selling) {
        match selling {
            Selling::Person(person) => self.persons.push((person.id, person.name)),
            Selling::Auction(auction) => _ = self.sellers.insert(auction.seller),
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.persons.extend(other.persons);
        self.sellers.extend(other.sellers);
    }

    pub fn lines(self, window_start_ms: u64) -> impl Iterator<Item = String> {
        let selling = self.persons.into_iter().filter(move |(id, _)| self.sellers.contains(id));
        selling.map(move |(id, name)| new_user_line(window_start_ms, id, &name))
    }
}

pub fn new_user_line(window_start_ms: u64, id: u64, name: &str) -> String {
    format!("{window_start_ms}\t{id}\t{name}")
}
