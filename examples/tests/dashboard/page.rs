//! The page, in a real browser.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;

use crate::{MARKUP, Open, assert_says, browser::Browser, open_shop};

#[test]
fn the_page_follows_a_job_from_its_start_to_its_end() {
    let Open { running, feeder, switches, address } = open_shop();
    let mut browser = Browser::open(&address);
    assert_eq!(
        browser.texts(".node .name", |names| !names.is_empty()),
        ["orders", "check", "price", "sold", "rejects"]
    );
    assert_says(
        &browser.texts("#graph", |_| true)[0],
        &["shuffle", "fields(self)", "dead letters", "at least once"],
    );
    browser.texts("#verdict", |verdict| verdict == ["Keeping up"]);
    assert_eq!(browser.texts("[data-name=check] .rate", |_| true), ["0/s"]);

    [MARKUP.to_owned(), format!("bad {MARKUP}")]
        .into_iter()
        .try_for_each(|item| feeder.send(item))
        .unwrap();
    feeder.flush().unwrap();
    switches.slow.store(true, Relaxed);
    let feeding =
        std::thread::spawn(move || (0..).try_for_each(|n| feeder.send(format!("item {}", n % 50))));
    browser.texts("[data-name=check] .rate", |rates| rates != ["0/s"]);
    browser.texts(".bottleneck .name", |names| names == ["price"]);
    browser.says("#verdict", &["price is the bottleneck", "orders has had 1 given up"]);
    assert_says(
        &browser.texts("#failures", |failures| failures != ["None"])[0],
        &["check error", &format!("{MARKUP} is not for sale")],
    );

    browser.look_up(MARKUP);
    assert_eq!(browser.texts("#found", |found| found != [""]), [format!("{MARKUP}\n1")]);
    assert_eq!(
        browser.evaluate("[document.images.length, document.title]"),
        json!([0, "Shop · Stormglass"])
    );
    browser.screenshot("shop");

    switches.slow.store(false, Relaxed);
    running.stop().unwrap();
    assert!(feeding.join().unwrap().is_err());
    browser.texts("#verdict", |verdict| verdict[0].starts_with("The job has gone away"));
}
