//! The three streams of Nexmark's auction site with all their fields, and its side input. A query
//! names the text that it does not use as [`Unread`].

use compact_str::CompactString;
use serde::{Deserialize, Deserializer, Serialize, de::IgnoredAny};
use stormglass::Time;

pub type Text = CompactString;

#[derive(Clone, PartialEq, PartialOrd, Serialize)]
pub struct Unread;

impl<'de> Deserialize<'de> for Unread {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Person<Rest = Text> {
    pub id: u64,
    pub name: Text,
    pub email_address: Rest,
    pub credit_card: Rest,
    pub city: Text,
    pub state: Text,
    pub date_time: Time,
    pub extra: Rest,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Auction<Rest = Text> {
    pub id: u64,
    pub item_name: Rest,
    pub description: Rest,
    pub initial_bid: u64,
    pub reserve: u64,
    pub date_time: Time,
    pub expires: Time,
    pub seller: u64,
    pub category: u64,
    pub extra: Rest,
}

#[derive(Clone, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Bid<Channel = Text, Url = Channel, Extra = Url> {
    pub auction: u64,
    pub bidder: u64,
    pub price: u64,
    pub channel: Channel,
    pub url: Url,
    pub date_time: Time,
    pub extra: Extra,
}

pub type BarePerson = Person<Unread>;
pub type BareAuction = Auction<Unread>;
pub type BareBid = Bid<Unread>;
pub type BidWithExtra = Bid<Unread, Unread, Text>;
pub type BidWithChannel = Bid<Text, Unread>;
pub type BidWithUrl = Bid<Text, Text, Unread>;

#[derive(Clone, Serialize, Deserialize)]
pub struct SideRow {
    pub key: u64,
    pub value: Text,
}
