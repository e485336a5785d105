//! The queries that keep figures for each day, and tell them as they change.

use std::collections::BTreeMap;

use stormglass::prelude::*;
use stormglass_bench::auctions::*;

use crate::Args;

struct Ranked<Channel = Unread> {
    rank: u8,
    auction: u64,
    bidder: u64,
    price: u64,
    channel: Channel,
    date_time: Time,
}

impl<Channel> Ranked<Channel> {
    fn of(Bid { auction, bidder, price, channel, date_time, .. }: Bid<Channel, Unread>) -> Self {
        let rank = u8::from(price >= 10_000) + u8::from(price >= 1_000_000);
        Self { rank, auction, bidder, price, channel, date_time }
    }
}

/// Bids, bidders and auctions.
type Counts = (u64, u64, u64);

/// The figure of each rank, with zeros for one that has no bid.
fn by_rank<T: Copy + Default>(figures: &BTreeMap<u8, T>) -> [T; 3] {
    [0, 1, 2].map(|rank| figures.get(&rank).copied().unwrap_or_default())
}

topology! {
    /// The bids, bidders and auctions of each day: in all, and by the rank of the price.
    #[semantics(exactly_once)]
    pub topology Q15(args: Args) {
        #[event_time(date_time, lag = "4s")]
        spout bids: JsonLines<BareBid> = args.stream("bid")?;
        bolt rank(bid: BareBid) -> Ranked { emit!(Ranked::of(bid)); }
        #[window(day, zone = "UTC", early = "1s")]
        state days: Opaque<(), (
            (Count, Distinct<Ranked, bidder: u64>, Distinct<Ranked, auction: u64>),
            Per<Ranked, rank: u8, (Count, Distinct<Ranked, bidder: u64>, Distinct<Ranked, auction: u64>)>,
        )>;
        bolt select(day: Window<(), (Counts, BTreeMap<u8, Counts>)>) -> (Time, (Counts, [Counts; 3])) {
            emit!((day.start, (day.value.0, by_rank(&day.value.1))));
        }
        sink output: JsonLinesSink<(Time, (Counts, [Counts; 3]))> = args.output()?;

        bids.Good -> rank -> days by global -> select -> output;
        days.Early -> select;
        days.Late -> _;
        bids.Bad -> _;
    }
}

type OfChannel = ((Text, Time), (String, Counts, [Counts; 3]));

topology! {
    /// The same for each channel, with the minute of its last bid.
    #[semantics(exactly_once)]
    pub topology Q16(args: Args) {
        #[event_time(date_time, lag = "4s")]
        spout bids: JsonLines<BidWithChannel> = args.stream("bid")?;
        bolt rank(bid: BidWithChannel) -> Ranked<Text> { emit!(Ranked::of(bid)); }
        #[window(day, zone = "UTC", early = "1s")]
        state days: Opaque<Text, (
            Last<Ranked<Text>, date_time: Time>,
            (Count, Distinct<Ranked<Text>, bidder: u64>, Distinct<Ranked<Text>, auction: u64>),
            Per<Ranked<Text>, rank: u8, (Count, Distinct<Ranked<Text>, bidder: u64>, Distinct<Ranked<Text>, auction: u64>)>,
        )>;
        bolt select(day: Window<Text, (Time, Counts, BTreeMap<u8, Counts>)>) -> OfChannel {
            let (last, all, ranks) = day.value;
            emit!(((day.key, day.start), (last.format("%R", "UTC")?, all, by_rank(&ranks))));
        }
        sink output: JsonLinesSink<OfChannel> = args.output()?;

        bids.Good -> rank -> days by fields(channel) -> select -> output;
        days.Early -> select;
        days.Late -> _;
        bids.Bad -> _;
    }
}

type OfAuction = ((u64, Time), (u64, [u64; 3], u64, u64, f64, u64));

topology! {
    /// The bids on each auction and day, and their least, greatest, mean and total price.
    #[semantics(exactly_once)]
    pub topology Q17(args: Args) {
        #[event_time(date_time, lag = "4s")]
        spout bids: JsonLines<BareBid> = args.stream("bid")?;
        bolt rank(bid: BareBid) -> Ranked { emit!(Ranked::of(bid)); }
        #[window(day, zone = "UTC", early = "1s")]
        state days: Opaque<u64, (Count, Per<Ranked, rank: u8, Count>, (
            Min<Ranked, price: u64>, Max<Ranked, price: u64>, Mean<Ranked, price: u64>, Sum<Ranked, price: u64>,
        ))>;
        bolt select(day: Window<u64, (u64, BTreeMap<u8, u64>, (u64, u64, Average, u64))>) -> OfAuction {
            let (bids, ranks, (least, most, mean, total)) = day.value;
            emit!(((day.key, day.start), (bids, by_rank(&ranks), least, most, mean.mean(), total)));
        }
        sink output: JsonLinesSink<OfAuction> = args.output()?;

        bids.Good -> rank -> days by fields(auction) -> select -> output;
        days.Early -> select;
        days.Late -> _;
        bids.Bad -> _;
    }
}
