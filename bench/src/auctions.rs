//! The three streams of Nexmark's auction site with all their fields, and its side input.

use serde::{Deserialize, Serialize};
use stormglass::Time;

#[derive(Clone, Serialize, Deserialize)]
pub struct Person {
    pub id: u64,
    pub name: String,
    pub email_address: String,
    pub credit_card: String,
    pub city: String,
    pub state: String,
    pub date_time: Time,
    pub extra: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Auction {
    pub id: u64,
    pub item_name: String,
    pub description: String,
    pub initial_bid: u64,
    pub reserve: u64,
    pub date_time: Time,
    pub expires: Time,
    pub seller: u64,
    pub category: u64,
    pub extra: String,
}

#[derive(Clone, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Bid {
    pub auction: u64,
    pub bidder: u64,
    pub price: u64,
    pub channel: String,
    pub url: String,
    pub date_time: Time,
    pub extra: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SideRow {
    pub key: u64,
    pub value: String,
}
