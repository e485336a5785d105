//! What all three stores must do alike.

use std::{net::TcpListener, thread};

use stormglass::store::{self, conformance};
use stormglass_rig::{Fault, Kind, Proxy, STORES, free_port, on_each};

use crate::{assert_stops, batch, census, claim, claimed, keys, retried};

#[test]
fn conforms() {
    on_each(&STORES, |server| conformance::check(|| store::open(&server.url())).unwrap());
}

#[test]
fn topologies_share_a_server() {
    on_each(&STORES, |server| {
        let long = "é".repeat(200);
        let names = ["Job", "job", "Job 'x\"", &format!("{long}a"), &format!("{long}b")];
        let mut stores = names.map(|name| claim(&server.url(), name).unwrap().0);
        for (store, txid) in stores.iter_mut().zip(1..) {
            store.write(&batch(0..10, txid), Some(&txid.to_string())).unwrap();
        }
        for (name, txid) in names.into_iter().zip(1..) {
            let (mut store, head) = claim(&server.url(), name).unwrap();
            assert_eq!((head, census(&mut store)), (Some(txid.to_string()), Ok(vec![(txid, 10)])));
        }
    });
}

#[test]
fn a_connection_cut_anywhere_in_a_write_is_an_outage() {
    on_each(&STORES, |server| {
        let proxy = Proxy::to(server.port);
        let mut store = claimed(&server.kind.url(proxy.port));
        for step in 0..=20 {
            // The table grows, so that Memcached is also cut while it splits leaves.
            let (txid, count) = (step as u64 + 2, 500 + 300 * step);
            let before = batch(0..count - 300, 1);
            retried(|| store.write(&before, Some("1"))).unwrap();
            let (bytes, _) = proxy.measure(|| store.write(&before, Some("1")).unwrap());
            proxy.plan(Fault::Cut, bytes * step / 20);
            let mut write = || store.write(&batch(0..count, txid), Some(&txid.to_string()));
            let error = write().unwrap_err();
            assert!(error.is_unavailable(), "{error}");
            if store.is_atomic() {
                assert_eq!(census(&mut store).unwrap().len(), 1);
            }
            retried(|| store.write(&batch(0..count, txid), Some(&txid.to_string()))).unwrap();
            assert_eq!(census(&mut store).unwrap(), [(txid, count)]);
        }
        assert_eq!(claim(&server.url(), "Job").unwrap().1.as_deref(), Some("22"));
    });
}

#[test]
fn a_process_that_freezes_anywhere_in_a_write_cannot_overwrite_its_successor() {
    on_each(&STORES, |server| {
        let proxy = Proxy::to(server.port);
        for step in 0..=20 {
            let mut frozen = claimed(&server.kind.url(proxy.port));
            frozen.write(&batch(0..200, 1), Some("1")).unwrap();
            let (bytes, _) = proxy.measure(|| frozen.write(&batch(0..200, 1), Some("1")).unwrap());
            // Memcached's names vary in length, and its last command only tidies up.
            let margin = if server.kind == Kind::Memcached { 100 } else { 1 };
            proxy.plan(Fault::Hold, (bytes - margin) * step / 20);
            let write =
                thread::spawn(move || retried(|| frozen.write(&batch(0..200, 2), Some("2"))));
            proxy.wait_for_hold();

            let (mut successor, head) = claim(&server.url(), "Job").unwrap();
            let seen = census(&mut successor).unwrap();
            proxy.release();
            assert_stops(write.join().unwrap(), "taken over");
            assert_eq!(census(&mut successor).unwrap(), seen);
            assert!(!successor.is_atomic() || seen == [(1, 200)], "{seen:?}");
            assert_eq!(
                [head, claim(&server.url(), "Job").unwrap().1],
                [Some("1".into()), Some("1".into())]
            );
        }
    });
}

#[test]
fn a_silent_server_is_an_outage_and_the_late_write_is_harmless() {
    on_each(&STORES, |server| {
        let proxy = Proxy::to(server.port);
        let mut store = claimed(&server.kind.url(proxy.port));
        store.write(&batch(0..200, 1), Some("1")).unwrap();
        let (bytes, _) = proxy.measure(|| store.write(&batch(0..200, 1), Some("1")).unwrap());
        proxy.plan(Fault::Hold, bytes / 2);
        let error = store.write(&batch(0..200, 2), Some("2")).unwrap_err();
        assert!(error.is_unavailable() && error.to_string().contains("no answer"), "{error}");
        store.write(&batch(0..200, 2), Some("2")).unwrap();
        store.write(&batch(0..200, 3), Some("3")).unwrap();
        proxy.release();
        let (mut store, head) = claim(&server.url(), "Job").unwrap();
        assert_eq!((head.as_deref(), census(&mut store)), (Some("3"), Ok(vec![(3, 200)])));
    });
}

#[test]
fn a_crash_of_the_server_pauses_the_job() {
    on_each(&[Kind::Redis, Kind::Postgres], |server| {
        let mut store = claimed(&server.url());
        store.write(&batch(0..100, 1), Some("1")).unwrap();
        server.run("kill");
        for _ in 0..2 {
            assert!(store.get("counts", &keys(0..1)).unwrap_err().is_unavailable());
            assert!(store.write(&batch(50..150, 2), Some("2")).unwrap_err().is_unavailable());
        }
        server.run("start");
        store.write(&batch(50..150, 2), Some("2")).unwrap();
        server.run("restart");
        assert_eq!(retried(|| census(&mut store)).unwrap(), [(1, 50), (2, 100)]);
    });
}

#[test]
fn a_server_that_comes_back_empty_stops_the_job() {
    on_each(&STORES, |server| {
        let mut store = claimed(&server.url());
        store.write(&batch(0..100, 1), Some("1")).unwrap();
        server.run("stop");
        server.run("clean");
        server.run("start");
        assert_stops(retried(|| store.get("counts", &keys(0..1))), "lost data");
        assert_stops(store.write(&batch(0..100, 2), Some("2")), "lost data");
    });
}

#[test]
fn round_trips_do_not_grow_with_keys() {
    on_each(&STORES, |server| {
        let proxy = Proxy::to(server.port);
        let mut store = claimed(&server.kind.url(proxy.port));
        store.write(&batch(0..20_000, 1), Some("1")).unwrap();
        let (_, round_trips) = proxy.measure(|| {
            assert!(store.get("counts", &keys(0..20_000)).unwrap().iter().all(Option::is_some));
            store.write(&batch(0..20_000, 2), Some("2")).unwrap();
        });
        assert!(round_trips < 100, "{round_trips}");
    });
}

#[test]
fn a_wrong_address_is_named() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent_port = silent.local_addr().unwrap().port();
    let mut urls = vec![(format!("rediss://127.0.0.1:{silent_port}"), "no answer within 5 s")];
    for kind in STORES {
        urls.push((kind.url(free_port()), "refused"));
        urls.push((kind.url(silent_port), "no answer within 5 s"));
    }
    thread::scope(|scope| {
        for (url, cause) in &urls {
            scope.spawn(move || {
                let outcome = claim(url, "Job").map(drop);
                assert_stops(outcome.clone(), url);
                assert_stops(outcome, cause);
            });
        }
    });
}

#[test]
fn a_malformed_url_keeps_its_password_secret() {
    for (url, cause) in [
        ("redis://:secret/secret@127.0.0.1", "%2F"),
        ("postgres://me:secret@secret@127.0.0.1", "%40"),
        ("postgres://127.0.0.1?password=a&secret=b", "malformed"),
        ("postgres://me:secret@127.0.0.1?sslmode=yes", "sslmode"),
        ("redis://:secret@127.0.0.1/one", "database number"),
        ("memcache://me:secret@127.0.0.1:port", "port"),
    ] {
        assert_stops(store::open(url), cause);
    }
}

#[test]
fn no_part_of_a_url_is_ignored() {
    for (url, cause) in [
        ("redis://127.0.0.1?db=2", "takes no `?` or `#`"),
        ("redis://127.0.0.1?password=secret", "takes no `?` or `#`"),
        ("rediss://127.0.0.1#insecure", "takes no `?` or `#`"),
        ("memcache://127.0.0.1?timeout=1", "takes no `?` or `#`"),
        ("memcache://127.0.0.1/eu#2", "takes no `?` or `#`"),
        ("postgres://me@127.0.0.1?application_name=job", "`application_name`"),
        ("postgres://me@127.0.0.1?sslcert=me.crt", "`sslcert`"),
    ] {
        assert_stops(store::open(url), cause);
    }
}
