//! Joins orders with their payments, and alerts on those that are unpaid after a timeout.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use serde::{Deserialize, Serialize};
use stormglass::prelude::*;

/// Prints each order as paid or unpaid, and each payment that came too late or for no order as stray
#[derive(clap::Args)]
struct Args {
    /// CSV with the columns time,order,customer
    orders: PathBuf,
    /// JSON Lines with the fields time, order and method
    payments: PathBuf,
    /// How long an order may wait for its payment
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    #[arg(default_value = "15m")]
    timeout: Duration,
    /// Keep reading as the files grow, until Ctrl-C
    #[arg(long)]
    follow: bool,
    /// Append the outcomes to this file
    #[arg(long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Order {
    time: Time,
    order: u64,
    customer: String,
}

#[derive(Serialize, Deserialize)]
struct Payment {
    time: Time,
    order: u64,
    method: String,
}

#[derive(Serialize, Deserialize)]
enum Event {
    Order(Order),
    Payment(Payment),
}

/// Order, status, customer and method.
type Outcome = (u64, &'static str, Option<String>, Option<String>);

/// Gathers the events of an order, and settles them a timeout after the first.
struct Settle {
    timeout: Duration,
}

impl Keyed for Settle {
    type In = Event;
    type Value = (Vec<Order>, Vec<Payment>);
    type Out = Outcome;

    fn update(
        &mut self,
        event: Event,
        slot: &mut Slot<'_, Self::Value>,
        _: &mut impl Emit<Outcome>,
    ) -> Result<()> {
        match event {
            Event::Order(order) => slot.or_default().0.push(order),
            Event::Payment(payment) => slot.or_default().1.push(payment),
        }
        if slot.timer().is_none() {
            slot.set_timer_in(self.timeout);
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        slot: &mut Slot<'_, Self::Value>,
        out: &mut impl Emit<Outcome>,
    ) -> Result<()> {
        let deadline = slot.time();
        let (orders, payments) = slot.remove().unwrap_or_default();
        let mut payments = payments.into_iter().peekable();
        for Order { order, customer, .. } in orders {
            out.emit(match payments.next_if(|payment| payment.time < deadline) {
                Some(payment) => (order, "paid", Some(customer), Some(payment.method)),
                None => (order, "unpaid", Some(customer), None),
            });
        }
        payments.for_each(|stray| out.emit((stray.order, "stray", None, Some(stray.method))));
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Orders(args: Args) {
        #[event_time(time, lag = "1m", idle = "30s")]
        spout orders: Csv<Order> = Csv::new([&args.orders])?.follow(args.follow);
        #[event_time(time, lag = "1m", idle = "30s")]
        spout payments: JsonLines<Payment> = JsonLines::new([&args.payments])?.follow(args.follow);
        state open: Opaque<u64, Settle> = Settle { timeout: args.timeout };
        sink output: CsvSink<Outcome> =
            CsvSink::file(&args.output)?.header(["order", "status", "customer", "method"]);
        sink report: LineSink<BadRow> = LineSink::stderr();

        orders.Good -> open.Order by fields(order) -> output;
        payments.Good -> open.Payment by fields(order);
        orders.Bad -> report;
        payments.Bad -> report;
    }
}

fn main() -> ExitCode {
    Orders::main(|_| Ok(()))
}
