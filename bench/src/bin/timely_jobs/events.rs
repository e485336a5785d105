//! Yahoo's job and Nexmark's queries. Each worker parses and filters one partition. An epoch is a
//! span of event time, and the frontier closes it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use serde::de::DeserializeOwned;
use stormglass_bench::events::{PARTITIONS, WINDOW_MS, for_each_event, span};
use stormglass_bench::nexmark::{
    Event, Hottest, NewUsers, SLIDE_MS, SLIDES_PER_WINDOW, Seller, Selling,
};
use stormglass_bench::yahoo::{self, Campaigns};
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::{ParallelizationContract, Pipeline};
use timely::dataflow::operators::{Operator, Probe};
use timely::worker::Worker;
use uuid::Uuid;

use crate::exchange::{Batches, Feeder, MESSAGE_TUPLES, exchange, hash};

type Tuples<'scope, T> = Stream<'scope, u64, Vec<T>>;

/// Feeds a dataflow with the epoch and the tuple that `pick` makes of each event, and gives the lines
/// that come out on this worker.
fn run<E: DeserializeOwned, T: Clone + 'static>(
    worker: &mut Worker,
    folder: &Path,
    pick: impl Fn(E) -> Option<(u64, T)>,
    dataflow: impl for<'scope> FnOnce(Tuples<'scope, T>) -> Tuples<'scope, String>,
) -> Result<Vec<String>> {
    ensure!(worker.peers() == PARTITIONS, "this job needs a worker for each of its partitions");
    let lines = Rc::new(RefCell::new(Vec::new()));
    let mut feeder = Feeder::new();
    worker.dataflow(|scope| {
        let (lines, output) = (Rc::clone(&lines), dataflow(feeder.input.to_stream(scope)));
        let kept = output.unary::<Batches<()>, _, _, _>(Pipeline, "keep", |_, _| {
            move |input, _| input.for_each(|_, batch| lines.borrow_mut().append(batch))
        });
        kept.probe_with(&feeder.probe);
    });

    let mut tuples = Vec::new();
    for_each_event(folder, worker.index(), |event| {
        let Some((epoch, tuple)) = pick(event) else { return };
        if epoch > *feeder.input.time() || tuples.len() == MESSAGE_TUPLES {
            feeder.send(worker, &mut tuples, epoch);
        }
        tuples.push(tuple);
    })?;
    feeder.input.send_batch(&mut tuples);
    feeder.finish(worker);
    Ok(lines.take())
}

/// Folds each epoch's tuples into an `S`. Once the epoch is complete, it emits what `close` makes of
/// that in each of `epochs` epochs from this one on.
fn by_epoch<'scope, T: Clone + 'static, S: Default + 'static, O: Clone + 'static>(
    tuples: Tuples<'scope, T>,
    pact: impl ParallelizationContract<u64, Vec<T>>,
    add: impl Fn(&mut S, T) + 'static,
    close: impl Fn(u64, S) -> Vec<O> + 'static,
    epochs: u64,
) -> Tuples<'scope, O> {
    tuples.unary_frontier::<Batches<O>, _, _, _>(pact, "by epoch", |_, _| {
        let mut open = BTreeMap::new();
        move |(input, frontier), output| {
            input.for_each(|stamp, tuples| {
                let epoch = stamp.retain_least(output.output_index()).expect("a tuple has a time");
                let (_, state) = open.entry(*epoch.time()).or_insert((epoch, S::default()));
                tuples.drain(..).for_each(|tuple| add(state, tuple));
            });
            while let Some(first) = open.first_entry().filter(|e| !frontier.less_equal(e.key())) {
                let (epoch, (capability, state)) = first.remove_entry();
                let mut results = close(epoch, state);
                for later in epoch + 1..epoch + epochs {
                    output
                        .session(&capability.delayed(&later))
                        .give_container(&mut results.clone());
                }
                output.session(&capability).give_container(&mut results);
            }
        }
    })
}

fn count<K: Hash + Eq>(counts: &mut HashMap<K, u64>, key: K) {
    *counts.entry(key).or_default() += 1;
}

pub fn yahoo(worker: &mut Worker, folder: &Path) -> Result<Vec<String>> {
    let campaigns = Campaigns::load(folder)?;
    let view = |event| campaigns.view(&event).map(|v| (span(v.time, WINDOW_MS), v.campaign));
    run(worker, folder, view, |views| {
        let lines = |window, counts: HashMap<Uuid, u64>| {
            let line = |(campaign, views)| yahoo::line(window * WINDOW_MS, campaign, views);
            counts.into_iter().map(line).collect()
        };
        by_epoch(views, exchange(|campaign: &Uuid| hash(campaign)), count, lines, 1)
    })
}

fn in_window(selling: Selling) -> (u64, Selling) {
    (span(selling.time(), WINDOW_MS), selling)
}

fn seller_hash(selling: &Selling) -> u64 {
    hash(selling.seller())
}

pub fn q3(worker: &mut Worker, folder: &Path) -> Result<Vec<String>> {
    let local = |event: Event| event.selling().filter(Selling::is_local).map(in_window);
    run(worker, folder, local, |local| {
        local.unary::<Batches<String>, _, _, _>(exchange(seller_hash), "join", |_, _| {
            let mut sellers = HashMap::<u64, Seller>::default();
            move |input, output| {
                input.for_each(|epoch, local| {
                    let mut lines = output.session(&epoch);
                    for selling in local.drain(..) {
                        let seller = sellers.entry(selling.seller()).or_default();
                        seller.join(selling, |line| lines.give(line));
                    }
                });
            }
        })
    })
}

/// Bids are counted by slide, and a slide's counts go to each of the windows that hold it.
pub fn q5(worker: &mut Worker, folder: &Path) -> Result<Vec<String>> {
    let bid = |event: Event| event.bid().map(|bid| (span(bid.date_time, SLIDE_MS), bid.auction));
    run(worker, folder, bid, |bids| {
        let by_auction = exchange(|auction: &u64| hash(auction));
        let slides = by_epoch(
            bids,
            by_auction,
            count,
            |_, counts| Vec::from_iter(counts),
            SLIDES_PER_WINDOW,
        );
        let sum = |totals: &mut HashMap<u64, u64>, (auction, bids): (u64, u64)| {
            *totals.entry(auction).or_default() += bids;
        };
        let hottest = by_epoch(slides, Pipeline, sum, |_, totals| vec![Hottest::of(totals)], 1);
        let lines = |slide, hottest: Hottest| hottest.lines((slide + 1) * SLIDE_MS).collect();
        by_epoch(hottest, exchange(|_: &Hottest| 0), Hottest::merge, lines, 1)
    })
}

pub fn q8(worker: &mut Worker, folder: &Path) -> Result<Vec<String>> {
    let selling = |event: Event| event.selling().map(in_window);
    run(worker, folder, selling, |selling| {
        let lines = |window, users: NewUsers| users.lines(window * WINDOW_MS).collect();
        by_epoch(selling, exchange(seller_hash), NewUsers::add, lines, 1)
    })
}
