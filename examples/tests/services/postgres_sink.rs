//! What the PostgreSQL sink refuses, and how it meets a table that is not as it left it.

use serde::{Deserialize, Serialize};
use stormglass::{Resuming, prelude::*};
use stormglass_rig::{Kind, Server, assert_says, free_port};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Order {
    order_id: u64,
    price: Decimal,
    note: Option<String>,
    at: Time,
    share: f64,
}

fn sink(server: &Server, table: &str) -> PostgresSink<Order> {
    PostgresSink::new(&server.url(), table).unwrap()
}

fn publish(
    sink: &mut PostgresSink<Order>,
    txid: u64,
    orders: impl IntoIterator<Item = Order>,
) -> Option<String> {
    orders.into_iter().for_each(|order| sink.write(order).unwrap());
    let batch = sink.prepare(txid).unwrap().unwrap();
    let (stored, mark) = (serde_json::to_string(&batch).unwrap(), sink.mark(&batch));
    (0..2).for_each(|_| sink.publish(serde_json::from_str(&stored).unwrap()).unwrap());
    mark
}

#[track_caller]
fn assert_stops<T>(outcome: Result<T>, words: &[&str]) {
    let error = outcome.err().expect("it succeeded");
    assert!(error.is_permanent(), "{error}");
    assert_says(&error.to_string(), words);
}

#[test]
fn a_table_that_does_not_fit_is_refused_by_column_before_any_tuple() {
    let server = Server::start(Kind::Postgres);
    server.sql("create table wrong (orderId integer, price float8, note text not null, share float8 generated always as (1) stored, owner text not null)");
    let misfits = [
        "`wrong` of postgres://",
        "`orderid` is integer, but the field is u64",
        "`price` is double precision",
        "`note` is NOT NULL, but",
        "`at` is missing; add it as timestamptz",
        "`share` is generated",
        "`owner` is NOT NULL without a default",
    ];
    assert_stops(sink(&server, "wrong").prepare(1), &misfits);

    sink(&server, "keyless").prepare(1).unwrap();
    assert_stops(
        sink(&server, "keyless").upsert(["orderId"]).unwrap().prepare(1),
        &["\"orderId\"", "no unique"],
    );
    assert_stops(sink(&server, "keyless").upsert(["note"]), &["`note` is an `Option`"]);
    assert_stops(sink(&server, "keyless").upsert(["id"]), &["`id` is no field of `Order`"]);
    assert!(
        !PostgresSink::<Order>::new("host=db password=hunter2", "orders")
            .unwrap_err()
            .to_string()
            .contains("hunter2")
    );
    server.sql("create role guest login");
    assert_stops(
        PostgresSink::<Order>::new(&server.url().replace("postgres@", "guest@"), "keyless")
            .unwrap()
            .prepare(1),
        &["permission denied"],
    );
    let nobody = Kind::Postgres.url(free_port()).replace('@', ":hunter2@");
    assert_stops(
        PostgresSink::<Order>::new(&nobody, "orders").unwrap().prepare(1),
        &[":***@", "cannot connect"],
    );
}

#[test]
fn a_value_that_its_column_would_change_fails_alone_and_before_the_commit() {
    let server = Server::start(Kind::Postgres);
    let table = "odd\"; name";
    server.sql(r#"create table "odd""; name" (n serial, orderId bigint, price numeric(5, 2), note varchar(2), at timestamptz(3), share float8)"#);
    let (mut sink, good) = (
        sink(&server, table),
        Order {
            price: Decimal::new(-999_990, 3),
            note: Some("雨雨".into()),
            share: f64::NEG_INFINITY,
            ..Order::default()
        },
    );
    sink.write(Order { share: f64::NAN, ..Order::default() }).unwrap();
    for (order, column) in [
        (Order { order_id: 1 << 63, ..good.clone() }, "`orderid` is bigint"),
        (Order { price: Decimal::new(1005, 3), ..good.clone() }, "`price` is numeric(5,2)"),
        (Order { price: 1000.into(), ..good.clone() }, "`price`"),
        (Order { note: Some("abc".into()), ..good.clone() }, "`note`"),
        (Order { note: Some("\0".into()), ..good.clone() }, "`note`"),
        (Order { at: Time::from_micros(1), ..good.clone() }, "`at`"),
    ] {
        assert_stops(sink.write(order), &[column, "cannot hold"]);
    }
    publish(&mut sink, 1, [good]);
    assert_eq!(
        server.sql(r#"table "odd""; name""#),
        "1|0|0.00||1970-01-01 00:00:00+00|NaN\n2|0|-999.99|雨雨|1970-01-01 00:00:00+00|-Infinity"
    );
}

#[test]
fn the_last_row_of_a_key_wins_in_a_batch_of_many_statements() {
    let server = Server::start(Kind::Postgres);
    let orders = (0..3000).map(|nth| Order {
        order_id: nth % 7,
        price: nth.into(),
        note: Some("x".repeat(nth as usize * 7919 % 4000)),
        ..Order::default()
    });
    publish(&mut sink(&server, "excluded").upsert(["orderId"]).unwrap(), 1, orders);
    assert_eq!(server.sql("select count(*), min(price), max(price) from excluded"), "7|2993|2999");
}

#[test]
fn an_outage_is_waited_out_and_a_lost_table_or_store_is_noticed() {
    let server = Server::start(Kind::Postgres);
    let compare = |table, mark: &Option<String>| {
        sink(&server, table).disagreement(&Resuming::new("Job.orders", mark.clone())).unwrap()
    };
    let mut first = sink(&server, "orders");
    assert_eq!(first.disagreement(&Resuming::new("Job.orders", None)).unwrap(), None);
    let older = publish(&mut first, 1, [Order::default()]);
    server.run("stop");
    assert!(sink(&server, "orders").prepare(1).unwrap_err().is_unavailable());
    server.run("start");
    assert!(
        first
            .disagreement(&Resuming::new("Job.orders", older.clone()))
            .unwrap_err()
            .is_unavailable()
    );
    let newer = publish(&mut first, 2, [Order::default()]);
    assert_eq!(
        (
            compare("orders", &newer),
            compare("other", &newer),
            server.sql("select count(*) from orders")
        ),
        (None, None, "2".into())
    );
    assert_says(&compare("orders", &older).unwrap(), &["is 2/", "the store's is 1/"]);
    assert_says(&compare("orders", &None).unwrap(), &["the store's is none"]);
    server.sql("drop table orders");
    assert_says(&compare("orders", &newer).unwrap(), &["is none"]);
}
