//! The queries that look at one bid at a time.

use stormglass::prelude::*;
use stormglass_bench::auctions::*;

use crate::Args;

fn euros(dollars: u64) -> Decimal {
    Decimal::from(dollars) * Decimal::new(908, 3)
}

topology! {
    /// Each bid.
    #[semantics(exactly_once)]
    pub topology Q0(args: Args) {
        spout bids: JsonLines<BidWithExtra> = args.stream("bid")?;
        bolt select(bid: BidWithExtra) -> (u64, u64, u64, Time, Text) {
            emit!((bid.auction, bid.bidder, bid.price, bid.date_time, bid.extra));
        }
        sink output: JsonLinesSink<(u64, u64, u64, Time, Text)> = args.output()?;

        bids.Good -> select -> output;
        bids.Bad -> _;
    }
}

topology! {
    /// Each bid, in euros.
    #[semantics(exactly_once)]
    pub topology Q1(args: Args) {
        spout bids: JsonLines<BidWithExtra> = args.stream("bid")?;
        bolt select(bid: BidWithExtra) -> (u64, u64, Decimal, Time, Text) {
            emit!((bid.auction, bid.bidder, euros(bid.price), bid.date_time, bid.extra));
        }
        sink output: JsonLinesSink<(u64, u64, Decimal, Time, Text)> = args.output()?;

        bids.Good -> select -> output;
        bids.Bad -> _;
    }
}

topology! {
    /// The bids on some auctions.
    #[semantics(exactly_once)]
    pub topology Q2(args: Args) {
        spout bids: JsonLines<BareBid> = args.stream("bid")?;
        bolt select(bid: BareBid) -> (u64, u64) {
            if bid.auction.is_multiple_of(123) {
                emit!((bid.auction, bid.price));
            }
        }
        sink output: JsonLinesSink<(u64, u64)> = args.output()?;

        bids.Good -> select -> output;
        bids.Bad -> _;
    }
}

topology! {
    /// Each bid, with the day and the minute that a log is parted by.
    #[semantics(exactly_once)]
    pub topology Q10(args: Args) {
        spout bids: JsonLines<BidWithExtra> = args.stream("bid")?;
        bolt select(bid: BidWithExtra) -> (u64, u64, u64, Time, Text, [String; 2]) {
            let parts = [bid.date_time.format("%F", "UTC")?, bid.date_time.format("%R", "UTC")?];
            emit!((bid.auction, bid.bidder, bid.price, bid.date_time, bid.extra, parts));
        }
        sink output: JsonLinesSink<(u64, u64, u64, Time, Text, [String; 2])> = args.output()?;

        bids.Good -> select -> output;
        bids.Bad -> _;
    }
}

topology! {
    /// The high bids, with their part of the day.
    #[semantics(exactly_once)]
    pub topology Q14(args: Args) {
        spout bids: JsonLines<BidWithExtra> = args.stream("bid")?;
        bolt select(bid: BidWithExtra) -> (u64, u64, Decimal, &'static str, Time, Text, usize) {
            let part = match bid.date_time.as_secs() / 3600 % 24 {
                8..=18 => "dayTime",
                ..=6 | 20.. => "nightTime",
                _ => "otherTime",
            };
            let (price, letters) = (euros(bid.price), bid.extra.matches('c').count());
            if price > 1_000_000.into() && price < 50_000_000.into() {
                emit!((bid.auction, bid.bidder, price, part, bid.date_time, bid.extra, letters));
            }
        }
        sink output: JsonLinesSink<(u64, u64, Decimal, &'static str, Time, Text, usize)> = args.output()?;

        bids.Good -> select -> output;
        bids.Bad -> _;
    }
}

topology! {
    /// The bids whose channel has an id.
    #[semantics(exactly_once)]
    pub topology Q21(args: Args) {
        spout bids: JsonLines<BidWithUrl> = args.stream("bid")?;
        bolt select(bid: BidWithUrl) -> (u64, u64, u64, Text, Text) {
            let names = ["apple", "google", "facebook", "baidu"];
            let known = names.iter().position(|name| bid.channel.eq_ignore_ascii_case(name));
            let given = bid.url.split('&').find_map(|part| part.strip_prefix("channel_id="));
            if let Some(id) = known.map(|id| compact_str::format_compact!("{id}")).or(given.map(Text::from)) {
                emit!((bid.auction, bid.bidder, bid.price, bid.channel, id));
            }
        }
        sink output: JsonLinesSink<(u64, u64, u64, Text, Text)> = args.output()?;

        bids.Good -> select -> output;
        bids.Bad -> _;
    }
}

topology! {
    /// Each bid, with the first three folders of its URL.
    #[semantics(exactly_once)]
    pub topology Q22(args: Args) {
        spout bids: JsonLines<BidWithUrl> = args.stream("bid")?;
        bolt select(bid: BidWithUrl) -> (u64, u64, u64, Text, Vec<Text>) {
            let folders = bid.url.split('/').skip(3).take(3).map(Text::from).collect();
            emit!((bid.auction, bid.bidder, bid.price, bid.channel, folders));
        }
        sink output: JsonLinesSink<(u64, u64, u64, Text, Vec<Text>)> = args.output()?;

        bids.Good -> select -> output;
        bids.Bad -> _;
    }
}
