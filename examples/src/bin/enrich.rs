//! Looks up each payment's customer in a table that changes, and holds their spending against limits
//! that change too.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use serde::{Deserialize, Serialize};
use stormglass::prelude::*;

/// Prints the payments that take a customer over the limit of their tier
#[derive(clap::Args)]
struct Args {
    /// A folder with customers.csv, changes.csv, limits.csv and payments.csv
    folder: PathBuf,
    /// Keep reading as the files grow, until Ctrl-C
    #[arg(long)]
    follow: bool,
    /// Append the alerts to this file
    #[arg(long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
struct Customer {
    id: u64,
    name: String,
    tier: String,
}

/// Without a tier, the customer has left.
#[derive(Serialize, Deserialize)]
struct Change {
    time: Time,
    id: u64,
    name: String,
    tier: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Limit {
    time: Time,
    tier: String,
    limit: Decimal,
}

#[derive(Serialize, Deserialize)]
struct Payment {
    time: Time,
    customer: u64,
    amount: Decimal,
}

#[derive(Serialize, Deserialize)]
struct Alert {
    time: Time,
    name: String,
    spent: Decimal,
    limit: Decimal,
}

#[derive(Default)]
struct Spending;

impl Broadcast for Spending {
    type In = (Payment, Customer);
    type Value = Decimal;
    type Out = Alert;
    type Change = Limit;
    type Shared = BTreeMap<String, Decimal>;

    fn change(limits: &mut Self::Shared, Limit { tier, limit, .. }: Limit) {
        limits.insert(tier, limit);
    }

    fn update(
        &mut self,
        (payment, Customer { name, tier, .. }): Self::In,
        limits: &Self::Shared,
        spent: &mut Slot<Decimal>,
        out: &mut impl Emit<Alert>,
    ) -> Result<()> {
        let spent = spent.or_default();
        *spent = spent.saturating_add(payment.amount);
        if let Some(&limit) = limits.get(&tier).filter(|limit| *spent > **limit) {
            out.emit(Alert { time: payment.time, name, spent: *spent, limit });
        }
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once | at_least_once | at_most_once)]
    #[distributed]
    topology Enrich(args: Args) {
        #[first]
        spout customers: Csv<Customer> = Csv::new([args.folder.join("customers.csv")])?;
        #[event_time(time, idle = "1m")]
        spout changes: Csv<Change> = Csv::new([args.folder.join("changes.csv")])?.follow(args.follow);
        #[event_time(time, idle = "1m")]
        spout limits: Csv<Limit> = Csv::new([args.folder.join("limits.csv")])?.follow(args.follow);
        #[event_time(time, lag = "1m")]
        spout payments: Csv<Payment> = Csv::new([args.folder.join("payments.csv")])?.follow(args.follow);

        bolt edits(change: Change) -> Side<Customer, u64> {
            emit!(match change.tier {
                Some(tier) => Side::Left(Customer { id: change.id, name: change.name, tier }),
                None => Side::Right(change.id),
            });
        }
        state table: Opaque<u64, TableJoin<Payment, Customer, u64>>;
        /// What each customer has spent since their last day without a payment.
        #[expire("1d")]
        state spent: Opaque<u64, Spending>;
        bolt unknown(payment: Payment) -> String {
            emit!(format!("no customer {} is known for {}", payment.customer, payment.time));
        }
        sink alerts: CsvSink<Alert> = CsvSink::file(&args.output)?;
        sink notes: LineSink<String> = LineSink::stderr();
        sink report: LineSink<BadRow> = LineSink::stderr();

        customers.Good -> table.Update by fields(id);
        changes.Good -> edits;
        edits.Left -> table.Update by fields(id);
        edits.Right -> table.Delete by fields(self);
        payments.Good -> table.Tuple by fields(customer);
        table.Found -> spent by fields(1.id) -> alerts;
        limits.Good -> spent by all;

        table.Missing -> unknown -> notes;
        table.Late -> unknown;
        customers.Bad -> report;
        changes.Bad -> report;
        limits.Bad -> report;
        payments.Bad -> report;
    }
}

fn main() -> ExitCode {
    Enrich::main(|_| Ok(()))
}
