//! A Storm at-least-once topology, ported: a queue spout with ack and fail, a flaky bolt with a
//! named stream, a bolt that buffers until a tick, and dead letters.
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use stormglass::prelude::*;

const PAYMENTS: u64 = 200;
const MALFORMED: u64 = 13; // fails for good
const CURSED: u64 = 77; // fails on every try

#[derive(Clone, Debug)]
struct Payment {
    id: u64,
    cents: u64,
    tries: u32,
}

/// What the spout was told.
type Acks = Arc<Mutex<Vec<u64>>>;

#[derive(Default)]
struct Queue {
    next: u64,
    pending: HashMap<u64, Payment>,
    acks: Acks,
}

impl Spout for Queue {
    type Id = u64;
    type Out = Payment;

    fn next(&mut self, out: &mut SpoutOutput<u64, Payment>) -> Result<Next> {
        if self.next == PAYMENTS {
            return Ok(Next::Exhausted);
        }
        let payment = Payment { id: self.next, cents: self.next * 100, tries: 0 };
        self.next += 1;
        self.pending.insert(payment.id, payment.clone());
        out.emit(payment.id, payment);
        Ok(Next::More)
    }

    fn ack(&mut self, id: u64) {
        self.pending.remove(&id);
        self.acks.lock().unwrap().push(id);
    }

    fn fail(&mut self, id: u64, _: &Failure, out: &mut SpoutOutput<u64, Payment>) -> Result<()> {
        let payment = self.pending.get_mut(&id).expect("a failed payment is pending");
        payment.tries += 1;
        out.emit(id, payment.clone());
        Ok(())
    }
}

enum Screened {
    Clear(Payment),
    Review(u64),
}

/// Calls a flaky fraud service.
#[derive(Default)]
struct Screen;

impl Bolt for Screen {
    type In = Payment;
    type Out = Screened;

    fn execute(&mut self, payment: Payment, out: &mut impl Emit<Screened>) -> Result<()> {
        match payment.id {
            MALFORMED => return Err(Error::permanent("no such currency")),
            CURSED => return Err(Error::new("the service answered 500")),
            id if id % 10 == 0 && payment.tries == 0 => return Err(Error::new("connection reset")),
            id if payment.cents >= 19_000 => out.emit(Screened::Review(id)),
            _ => out.emit(Screened::Clear(payment)),
        }
        Ok(())
    }
}

/// Settles payments 32 at a time, or at a tick.
#[derive(Default)]
struct Settle(Vec<(u64, Held)>);

impl Bolt for Settle {
    type In = Payment;
    type Out = Vec<u64>;

    fn execute(&mut self, payment: Payment, out: &mut impl Emit<Vec<u64>>) -> Result<()> {
        self.0.push((payment.id, out.hold()));
        if self.0.len() >= 32 { self.flush(out) } else { Ok(()) }
    }

    fn tick(&mut self, out: &mut impl Emit<Vec<u64>>) -> Result<()> {
        self.flush(out)
    }

    fn flush(&mut self, out: &mut impl Emit<Vec<u64>>) -> Result<()> {
        let (ids, held): (Vec<_>, Vec<_>) = self.0.drain(..).unzip();
        if !ids.is_empty() {
            out.emit_anchored(&held, ids);
        }
        held.into_iter().for_each(Held::ack);
        Ok(())
    }
}

topology! {
    #[semantics(at_least_once, timeout = "5s", max_pending = 100, retries = 3)]
    topology Payments(acks: Acks) {
        spout queue: Queue = Queue { acks: Acks::clone(&acks), ..Queue::default() };
        #[parallelism(3)]
        bolt screen: Screen;
        #[tick("100ms")]
        bolt settle: Settle;
        bolt each: FlatMap<Vec<u64>, u64> = FlatMap::new(|ids| ids);
        state settled: NonTransactional<u64, Count>;
        state review: NonTransactional<u64, Count>;
        state dead: NonTransactional<u64, Count>;

        queue -> screen by shuffle;
        screen.Clear -> settle by fields(id);
        screen.Review -> review by fields(self);
        settle -> each;
        each -> settled by fields(self);
        #[dead_letters]
        queue -> dead by fields(tuple.id);
    }
}

#[test]
fn runs() -> Result<()> {
    let acks = Acks::default();
    let done = Payments::run(acks.clone(), Options::new().workers(2))?;
    let key = |entry: Result<(u64, u64)>| entry.unwrap().0;
    let settled: BTreeSet<_> = done.settled.iter().map(key).collect();
    let review: BTreeSet<_> = done.review.iter().map(key).collect();
    let dead: BTreeSet<_> = done.dead.iter().map(key).collect();
    let mut acks = acks.lock().unwrap().clone();
    acks.sort();

    assert_eq!(dead, BTreeSet::from([MALFORMED, CURSED]));
    assert_eq!(review, (190..PAYMENTS).collect());
    assert_eq!(settled, (0..190).filter(|id| !dead.contains(id)).collect());
    assert_eq!(acks, Vec::from_iter(0..PAYMENTS), "one ack each, also for a dead letter");
    Ok(())
}
