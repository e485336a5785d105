//! Nexmark's queries 3, 5 and 8.

use stormglass::prelude::*;
use stormglass_bench::events::partitions;
use stormglass_bench::nexmark::{
    Auction, Bid, Event, Hottest, Person, Seller, Selling, new_user_line,
};

use crate::Args;

fn local(event: Event) -> Option<Selling> {
    event.selling().filter(Selling::is_local)
}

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

fn hot_lines(window: Window<(), Hottest>) -> impl Iterator<Item = String> {
    window.value.lines(window.end.as_millis() as u64)
}

type Joins = Window<u64, Joined<Person, Auction>>;

fn new_user(window: Joins) -> Option<String> {
    let (person, _) = window.value.inner().next()?;
    Some(new_user_line(window.start.as_millis() as u64, person.id, &person.name))
}

macro_rules! nexmark {
    ($($semantics:ident),*) => {$(pub mod $semantics {
        use super::*;

        topology! {
            #[semantics($semantics)]
            pub topology Q3(args: Args) {
                spout events: JsonLines<Event> = JsonLines::new(partitions(&args.input))?;
                bolt local: FlatMap<Event, Selling> = FlatMap::new(local);
                state sellers: Opaque<u64, JoinSellers>;
                sink output: LineSink<String> = LineSink::stdout();

                events.Good -> local;
                events.Bad -> _;
                local.Person -> sellers.Person by fields(id);
                local.Auction -> sellers.Auction by fields(seller);
                sellers -> output;
            }

            #[semantics($semantics)]
            pub topology Q5(args: Args) {
                spout events: JsonLines<Event> = JsonLines::new(partitions(&args.input))?;
                #[event_time(date_time)]
                bolt bids: FlatMap<Event, Bid> = FlatMap::new(Event::bid);
                #[window("10s", every = "2s")]
                state counts: Opaque<u64, Count>;
                #[window("2s")]
                state hottest: Opaque<(), MostBids>;
                bolt lines: FlatMap<Window<(), Hottest>, String> = FlatMap::new(hot_lines);
                sink output: LineSink<String> = LineSink::stdout();

                events.Good -> bids;
                events.Bad -> _;
                bids -> counts by fields(auction);
                counts -> hottest by global;
                counts.Late -> _;
                hottest -> lines;
                hottest.Late -> _;
                lines -> output;
            }

            #[semantics($semantics)]
            pub topology Q8(args: Args) {
                spout events: JsonLines<Event> = JsonLines::new(partitions(&args.input))?;
                #[event_time(date_time)]
                bolt selling: FlatMap<Event, Selling> = FlatMap::new(Event::selling);
                #[window("10s")]
                state join: Opaque<u64, Join<Person, Auction>>;
                bolt lines: FlatMap<Joins, String> = FlatMap::new(new_user);
                sink output: LineSink<String> = LineSink::stdout();

                events.Good -> selling;
                events.Bad -> _;
                selling.Person -> join.Left by fields(id);
                selling.Auction -> join.Right by fields(seller);
                join -> lines;
                join.Late -> _;
                lines -> output;
            }
        }
    })*};
}

nexmark!(at_most_once, exactly_once);
