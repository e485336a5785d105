//! The queries that aggregate bids, in short windows or for good.

use stormglass::prelude::*;
use stormglass_bench::auctions::*;

use crate::Args;

topology! {
    /// Every 2 s, the auctions with most bids in the last 10 s.
    #[semantics(exactly_once)]
    pub topology Q5(args: Args) {
        #[event_time(date_time, lag = "4s")]
        spout bids: JsonLines<BareBid> = args.stream("bid")?;
        #[window("10s", every = "2s")]
        state counts: Opaque<u64, Count>;
        #[window("2s")]
        state hottest: Opaque<(), Highest<Window<u64, u64>, value: u64>>;
        bolt select(hottest: Window<(), Vec<Window<u64, u64>>>) -> (u64, u64) {
            for bids in hottest.value {
                emit!((bids.key, bids.value));
            }
        }
        sink output: JsonLinesSink<(u64, u64)> = args.output()?;

        bids.Good -> counts by fields(auction) -> hottest by global -> select -> output;
        counts.Late -> _;
        hottest.Late -> _;
        bids.Bad -> _;
    }
}

topology! {
    /// The highest bids of each 10 s.
    #[semantics(exactly_once)]
    pub topology Q7(args: Args) {
        #[event_time(date_time, lag = "4s")]
        spout bids: JsonLines<BidWithExtra> = args.stream("bid")?;
        #[window("10s")]
        state highest: Opaque<(), Highest<BidWithExtra, price: u64>>;
        bolt select(highest: Window<(), Vec<BidWithExtra>>) -> (u64, u64, u64, Time, Text) {
            for bid in highest.value {
                emit!((bid.auction, bid.price, bid.bidder, bid.date_time, bid.extra));
            }
        }
        sink output: JsonLinesSink<(u64, u64, u64, Time, Text)> = args.output()?;

        bids.Good -> highest by global -> select -> output;
        highest.Late -> _;
        bids.Bad -> _;
    }
}

topology! {
    /// How many bids a bidder makes in each session.
    #[semantics(exactly_once)]
    pub topology Q11(args: Args) {
        #[event_time(date_time, lag = "4s")]
        spout bids: JsonLines<BareBid> = args.stream("bid")?;
        #[window(gap = "10s")]
        state sessions: Opaque<u64, Count>;
        sink output: JsonLinesSink<Window<u64, u64>> = args.output()?;

        bids.Good -> sessions by fields(bidder) -> output;
        sessions.Late -> _;
        bids.Bad -> _;
    }
}

topology! {
    /// How many bids a bidder makes in each 10 s of the clock.
    #[semantics(exactly_once)]
    pub topology Q12(args: Args) {
        spout bids: JsonLines<BareBid> = args.stream("bid")?;
        #[window("10s", clock)]
        state counts: Opaque<u64, Count>;
        sink output: JsonLinesSink<Window<u64, u64>> = args.output()?;

        bids.Good -> counts by fields(bidder) -> output;
        bids.Bad -> _;
    }
}

topology! {
    /// The last bid of each bidder on each auction.
    #[semantics(exactly_once)]
    pub topology Q18(args: Args) {
        #[event_time(date_time, lag = "4s")]
        spout bids: JsonLines<Bid> = args.stream("bid")?;
        state last: Opaque<(u64, u64), Last<Bid>>;
        sink output: JsonLinesSink<((u64, u64), Bid)> = args.output()?;

        bids.Good -> last by fields(bidder, auction);
        last.Changed -> output;
        bids.Bad -> _;
    }
}

topology! {
    /// The ten highest bids on each auction.
    #[semantics(exactly_once)]
    pub topology Q19(args: Args) {
        spout bids: JsonLines<Bid> = args.stream("bid")?;
        state top: Opaque<u64, TopK<Bid, 10, price: u64>>;
        sink output: JsonLinesSink<(u64, Vec<Bid>)> = args.output()?;

        bids.Good -> top by fields(auction);
        top.Changed -> output;
        bids.Bad -> _;
    }
}
