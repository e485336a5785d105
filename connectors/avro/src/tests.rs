//! What the tests with a real registry leave out: a login, references and defaults.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use serde_json::{Value, json};

use crate::{Decoder, Encoder};

/// A registry that wants the password `a/b+c`, with an order that refers to a buyer.
fn registry() -> String {
    let buyer = json!({ "type": "record", "name": "Buyer", "fields": [{ "name": "name", "type": "string" }] });
    let order = json!({ "type": "record", "name": "Order", "fields": [
        { "name": "buyer", "type": "Buyer" },
        { "name": "weight", "type": "double" },
        { "name": "seal", "type": "bytes", "default": "\u{ff}" },
        { "name": "fee", "type": { "type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2 }, "default": "\u{1}\u{0}" },
    ] });
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request = String::from_iter(
                BufReader::new(&stream)
                    .lines()
                    .map_while(|line| line.ok().filter(|it| !it.is_empty())),
            );
            let (status, body) = match request.split(' ').nth(1).unwrap() {
                _ if !request.contains("Basic bWU6YS9iK2M=") => (401, Value::Null),
                "/subjects/the%20buyer/versions/2" => (200, json!({ "schema": buyer.to_string() })),
                _ => (
                    200,
                    json!({ "id": 7, "schema": order.to_string(), "references": [{ "subject": "the buyer", "version": 2 }] }),
                ),
            };
            write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{body}").unwrap();
        }
    });
    address
}

#[test]
fn a_record_has_the_bytes_that_the_specification_gives() {
    let url = format!("http://me:a%2Fb+c@{}", registry());
    let encoder = Encoder::new(&url, "orders-value").unwrap();
    let bytes = encoder.encode(&json!({ "buyer": { "name": "Jo" }, "weight": 2 })).unwrap();
    assert_eq!(bytes, b"\0\0\0\0\x07\x04Jo\0\0\0\0\0\0\0\x40\x02\xff\x04\x01\0");

    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Order {
        buyer: Value,
        seal: Vec<u8>,
        fee: stormglass_core::Decimal,
    }
    let order =
        Order { buyer: json!({ "name": "Jo" }), seal: vec![255], fee: "2.56".parse().unwrap() };
    assert_eq!(Decoder::new(&url).unwrap().decode(&bytes), Ok(Ok(order)));
    let rounded = encoder.encode(&json!({ "buyer": { "name": "" }, "weight": (1_u64 << 53) + 1 }));
    assert!(rounded.unwrap_err().to_string().contains("`weight`: the type Double cannot hold"));
}

#[test]
fn a_wrong_login_or_address_stops_the_run_and_shows_no_password() {
    for (url, cause) in [
        (format!("http://me:hunter2@{}", registry()), "401"),
        ("me:hunter2@registry:8081".into(), "no URL"),
    ] {
        let error = Encoder::new(&url, "orders-value").unwrap_err();
        assert!(
            error.is_permanent()
                && error.to_string().contains(cause)
                && !error.to_string().contains("hunter2"),
            "{error}"
        );
    }
}
