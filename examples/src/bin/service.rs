//! A topology inside an async program, which feeds it sales and asks it for totals by country.
//!
//! Each line of stdin is `sale CUSTOMER CENTS` or `total COUNTRY`.

use std::{
    io::{Write, stdin, stdout},
    time::Duration,
};

use stormglass::prelude::*;

#[derive(Clone)]
struct Sale {
    customer: String,
    cents: u32,
}

struct Located {
    country: &'static str,
    cents: u64,
}

/// Stands in for the async client of a database or a web service.
async fn country_of(customer: &str) -> Result<&'static str> {
    tokio::time::sleep(Duration::from_millis(20)).await;
    Ok(match customer {
        "ada" | "alan" => "GB",
        "grace" => "US",
        "niels" | "sophus" => "NO",
        _ => "unknown",
    })
}

#[derive(Default)]
struct Locate;

impl AsyncBolt for Locate {
    type In = Sale;
    type Out = Located;

    async fn execute(&self, sale: Sale) -> Result<Vec<Located>> {
        Ok(vec![Located { country: country_of(&sale.customer).await?, cents: sale.cents.into() }])
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Sales(input: Channel<Sale>) {
        spout sales: Channel<Sale> = Channel::clone(&input);
        #[concurrency(64, timeout = "5s")]
        bolt locate: Locate;
        state totals: Opaque<String, (Count, Sum<Located, cents: u64>)>;

        sales -> locate -> totals by fields(country);
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (feeder, input) = channel(1000);
    let running = Sales::start(input, Options::new())?;
    for (number, line) in (1..).zip(stdin().lines()) {
        match Vec::from_iter(line?.split_whitespace())[..] {
            [] => {}
            ["sale", customer, cents] if let Ok(cents) = cents.parse() => {
                feeder.send_async(Sale { customer: customer.into(), cents }).await?;
            }
            ["total", country] => {
                // A query sees what has committed, so this waits for the sales before it.
                feeder.flush_async().await?;
                let (sales, cents) = running.totals.get_async(country).await?.unwrap_or_default();
                let written = writeln!(stdout(), "{country}: {sales} sold for {cents} cents");
                written.map_err(|error| Error::from(error).context("cannot write stdout"))?;
            }
            _ => eprintln!("line {number}: write `sale CUSTOMER CENTS` or `total COUNTRY`"),
        }
    }
    let done = running.stop_async().await?;
    eprintln!("looked up {} customers", done.counters("locate").unwrap_or_default().executed);
    Ok(())
}
