//! The queries that join two streams, or a stream and a table.

use stormglass::prelude::*;
use stormglass_bench::auctions::*;

use crate::Args;

topology! {
    /// Who sells in category 10 from Oregon, Idaho or California.
    #[semantics(exactly_once)]
    pub topology Q3(args: Args) {
        spout persons: JsonLines<BarePerson> = args.stream("person")?;
        spout auctions: JsonLines<BareAuction> = args.stream("auction")?;
        bolt local: Filter<BarePerson> = Filter::new(|it: &BarePerson| matches!(&*it.state, "OR" | "ID" | "CA"));
        bolt wanted: Filter<BareAuction> = Filter::new(|it: &BareAuction| it.category == 10);
        state join: Opaque<u64, IntervalJoin<BarePerson, BareAuction>> = IntervalJoin::forever();
        bolt select((person, auction): (BarePerson, BareAuction)) -> (Text, Text, Text, u64) {
            emit!((person.name, person.city, person.state, auction.id));
        }
        sink output: JsonLinesSink<(Text, Text, Text, u64)> = args.output()?;

        persons.Good -> local -> join.Left by fields(id);
        auctions.Good -> wanted -> join.Right by fields(seller);
        join.Both -> select -> output;
        join.Left -> _;
        join.Right -> _;
        persons.Bad -> _;
        auctions.Bad -> _;
    }
}

topology! {
    /// Who opens an auction in the 10 s in which they join.
    #[semantics(exactly_once)]
    pub topology Q8(args: Args) {
        #[event_time(date_time, lag = "4s")]
        spout persons: JsonLines<BarePerson> = args.stream("person")?;
        #[event_time(date_time, lag = "4s")]
        spout auctions: JsonLines<BareAuction> = args.stream("auction")?;
        #[window("10s")]
        state join: Opaque<u64, Join<BarePerson, BareAuction>>;
        bolt select(window: Window<u64, Joined<BarePerson, BareAuction>>) -> (u64, Text, Time) {
            if let Some((person, _)) = window.value.inner().next() {
                emit!((person.id, person.name.clone(), window.start));
            }
        }
        sink output: JsonLinesSink<(u64, Text, Time)> = args.output()?;

        persons.Good -> join.Left by fields(id) -> select -> output;
        auctions.Good -> join.Right by fields(seller);
        join.Late -> _;
        persons.Bad -> _;
        auctions.Bad -> _;
    }
}

topology! {
    /// Each bid, with its row of a table in a file.
    #[semantics(exactly_once)]
    pub topology Q13(args: Args) {
        #[first]
        spout rows: JsonLines<SideRow> = args.stream("side")?;
        spout bids: JsonLines<BareBid> = args.stream("bid")?;
        state table: Opaque<u64, TableJoin<BareBid, SideRow>>;
        bolt select((bid, row): (BareBid, SideRow)) -> (u64, u64, u64, Time, Text) {
            emit!((bid.auction, bid.bidder, bid.price, bid.date_time, row.value));
        }
        sink output: JsonLinesSink<(u64, u64, u64, Time, Text)> = args.output()?;

        rows.Good -> table.Update by fields(key);
        bids.Good -> table.Tuple by key(|bid| bid.auction % 10_000);
        table.Found -> select -> output;
        table.Missing -> _;
        table.Late -> _;
        rows.Bad -> _;
        bids.Bad -> _;
    }
}

topology! {
    /// The bids in category 10, each with its auction.
    #[semantics(exactly_once)]
    pub topology Q20(args: Args) {
        spout bids: JsonLines<Bid> = args.stream("bid")?;
        spout auctions: JsonLines<Auction> = args.stream("auction")?;
        bolt wanted: Filter<Auction> = Filter::new(|it: &Auction| it.category == 10);
        state join: Opaque<u64, IntervalJoin<Bid, Auction>> = IntervalJoin::forever();
        sink output: JsonLinesSink<(Bid, Auction)> = args.output()?;

        bids.Good -> join.Left by fields(auction);
        auctions.Good -> wanted -> join.Right by fields(id);
        join.Both -> output;
        join.Left -> _;
        join.Right -> _;
        bids.Bad -> _;
        auctions.Bad -> _;
    }
}
