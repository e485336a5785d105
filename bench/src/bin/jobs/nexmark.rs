//! Nexmark's queries 3, 5 and 8.

use stormglass::prelude::*;
use stormglass_bench::events::partitions;
use stormglass_bench::nexmark::{
    Auction, Bid, Event, Hottest, Person, Seller, Selling, new_user_line,
};

use crate::Args;

#[derive(Default)]
struct JoinSellers;

impl Keyed for JoinSellers {
    type In = Selling;
    type Value = Seller;
    type Out = String;

    fn update(
        &mut self,
        selling: Selling,
        seller: &mut Slot<Seller>,
        out: &mut impl Emit<String>,
    ) -> Result<()> {
        seller.or_default().join(selling, |line| out.emit(line));
        Ok(())
    }
}

#[derive(Default)]
struct MostBids;

impl Aggregate for MostBids {
    type In = Window<u64, u64>;
    type Value = Hottest;

    fn init(&self, bids: &Window<u64, u64>) -> Hottest {
        Hottest::of([(bids.key, bids.value)])
    }

    fn combine(&self, hottest: &mut Hottest, other: Hottest) {
        hottest.merge(other);
    }
}

topology! {
    #[semantics(exactly_once | at_most_once)]
    pub topology Q3(args: Args) {
        spout events: JsonLines<Event> = JsonLines::new(partitions(&args.input))?;
        bolt local(event: Event) -> Selling {
            if let Some(selling) = event.selling().filter(Selling::is_local) {
                emit!(selling);
            }
        }
        state sellers: Opaque<u64, JoinSellers>;
        sink output: LineSink<String> = LineSink::stdout();

        events.Good -> local;
        events.Bad -> _;
        local.Person -> sellers.Person by fields(id) -> output;
        local.Auction -> sellers.Auction by fields(seller);
    }

    #[semantics(exactly_once | at_most_once)]
    pub topology Q5(args: Args) {
        spout events: JsonLines<Event> = JsonLines::new(partitions(&args.input))?;
        #[event_time(date_time)]
        bolt bids(event: Event) -> Bid {
            if let Some(bid) = event.bid() {
                emit!(bid);
            }
        }
        #[window("10s", every = "2s")]
        state counts: Opaque<u64, Count>;
        #[window("2s")]
        state hottest: Opaque<(), MostBids>;
        bolt lines(window: Window<(), Hottest>) -> String {
            for line in window.value.lines(window.end.as_millis() as u64) {
                emit!(line);
            }
        }
        sink output: LineSink<String> = LineSink::stdout();

        events.Good -> bids -> counts by fields(auction) -> hottest by global -> lines -> output;
        events.Bad -> _;
        counts.Late -> _;
        hottest.Late -> _;
    }

    #[semantics(exactly_once | at_most_once)]
    pub topology Q8(args: Args) {
        spout events: JsonLines<Event> = JsonLines::new(partitions(&args.input))?;
        #[event_time(date_time)]
        bolt selling(event: Event) -> Selling {
            if let Some(selling) = event.selling() {
                emit!(selling);
            }
        }
        #[window("10s")]
        state join: Opaque<u64, Join<Person, Auction>>;
        bolt lines(window: Window<u64, Joined<Person, Auction>>) -> String {
            if let Some((person, _)) = window.value.inner().next() {
                emit!(new_user_line(window.start.as_millis() as u64, person.id, &person.name));
            }
        }
        sink output: LineSink<String> = LineSink::stdout();

        events.Good -> selling;
        events.Bad -> _;
        selling.Person -> join.Left by fields(id) -> lines -> output;
        selling.Auction -> join.Right by fields(seller);
        join.Late -> _;
    }
}
