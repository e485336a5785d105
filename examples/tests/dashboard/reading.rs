//! The page stays readable: on a phone, by keyboard, and when its job restarts or stops.

use serde_json::json;
use stormglass::prelude::*;
use stormglass_rig::Process;

use crate::{Counting, browser::Browser, get};

/// The least contrast of any text with its panel, after the opacity of all around it.
const CONTRAST: &str = r"Math.min(...[...document.querySelectorAll('td, th, li, h2')].map((element) => {
    const parts = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map((part) => part / 255);
    const light = (rgb) => rgb.reduce((sum, c, i) => sum + [0.2126, 0.7152, 0.0722][i] * ((c + 0.055) / 1.055) ** 2.4, 0.05);
    let opacity = 1;
    for (let at = element; at; at = at.parentElement) opacity *= getComputedStyle(at).opacity;
    const panel = parts(getComputedStyle(element.closest('section')).backgroundColor);
    const [a, b] = [panel, parts(getComputedStyle(element).color).map((c, i) => c * opacity + panel[i] * (1 - opacity))].map(light);
    return Math.max(a / b, b / a);
}))";

fn await_refresh(page: &mut Browser) {
    let before = page.texts("#facts", |_| true);
    page.texts("#facts", |facts| facts != before);
}

#[test]
fn a_restart_refreshes_a_lookup_and_another_token_asks_to_sign_in() {
    let job = Counting::new("a a\n");
    let start = |token| Process::start(job.command().env("STORMGLASS_DASHBOARD_TOKEN", token));
    let first = start("the-first-token-of-two");
    get(&job.address, "/healthz");
    let mut page = Browser::open(&format!("me:the-first-token-of-two@{}", job.address));
    page.says("#verdict", &["Keeping up"]);
    page.look_up("a");
    page.says("#found", &["a\n2"]);

    first.kill();
    page.says("#verdict", &["gone away", "These figures are from"]);
    assert_eq!(page.evaluate("document.title"), "Stopped · WordCount · Stormglass");
    assert!(page.evaluate(CONTRAST).as_f64().unwrap() >= 4.5);

    std::fs::write(job.input.path(), "a a a\n").unwrap();
    let second = start("the-first-token-of-two");
    page.says("#found", &["a\n3"]);
    assert_eq!(page.evaluate("document.title"), "WordCount · Stormglass");

    second.kill();
    let _third = start("quite-another-token");
    page.says("#verdict", &["sign in again"]);
    page.says("#sign-in:not([hidden])", &["Sign in"]);
}

#[test]
fn on_a_phone_names_stay_and_tasks_open_by_touch_and_keyboard() {
    let job = Counting::new("a a\n");
    let _process = job.start();
    let mut page = job.page();
    page.set_width(375);
    page.says("#nodes", &["counts"]);
    let place = "document.querySelector('summary').scrollIntoView({ block: 'center', inline: 'end' });
        [document.querySelector('td'), document.querySelector('summary')].map((it) => it.getBoundingClientRect()).flatMap((it) => [it.x, it.y])";
    let [name_x, _, x, y]: [f64; 4] = serde_json::from_value(page.evaluate(place)).unwrap();
    assert!(
        page.evaluate("document.getElementById('scroller').scrollLeft").as_f64().unwrap() > 200.0
            && name_x > 0.0,
        "{name_x}"
    );
    assert_eq!(page.evaluate("document.documentElement.scrollWidth <= 375"), true);

    page.call("Emulation.setTouchEmulationEnabled", json!({ "enabled": true }));
    page.call(
        "Input.dispatchTouchEvent",
        json!({ "type": "touchStart", "touchPoints": [{ "x": x + 8.0, "y": y + 8.0 }] }),
    );
    page.call("Input.dispatchTouchEvent", json!({ "type": "touchEnd", "touchPoints": [] }));
    page.says("tr:first-child details[open]", &["task 0: ", "task 1: ", "busy"]);

    page.evaluate("document.querySelectorAll('summary')[1].focus()");
    await_refresh(&mut page);
    page.call(
        "Input.dispatchKeyEvent",
        json!({ "type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13 }),
    );
    page.texts("details[open]", |open| open.len() == 2);

    page.evaluate("getSelection().selectAllChildren(document.querySelector('td'))");
    await_refresh(&mut page);
    assert_eq!(
        page.evaluate(
            "[String(getSelection()), document.querySelectorAll('details[open]').length]"
        ),
        json!(["lines", 2])
    );
}

enum Step {
    Again(u64),
    Done(u64),
}

topology! {
    #[semantics(at_least_once)]
    topology Halving(input: Channel<u64>) {
        spout numbers: Channel<u64> = Channel::clone(&input);
        bolt halve(number: u64) -> u64 {
            emit!(number / 2);
        }
        bolt check(number: u64) -> Step {
            emit!(if number > 9 { Step::Again(number) } else { Step::Done(number) });
        }
        state ends: Opaque<u64, Count>;
        state steps: Opaque<u64, Count>;

        numbers -> halve by shuffle -> check by shuffle;
        #[feedback]
        check.Again -> halve by shuffle;
        check.Done -> ends by fields(self);
        halve -> steps by fields(self);
    }
}

#[test]
fn no_label_covers_another_or_a_node_in_a_graph_with_feedback() {
    let (_feeder, input) = channel(10);
    let running = Halving::start(input, Options::new().dashboard("127.0.0.1:0")).unwrap();
    let mut page = Browser::open(&running.dashboard_address().unwrap().to_string());
    let overlaps = "(() => {
        const boxes = [...document.querySelectorAll('.edge-label, .node .box')].map((it) => it.getBoundingClientRect());
        const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
        return [boxes.length, boxes.filter((a) => boxes.some((b) => a !== b && overlap(a, b))).length];
    })()";
    for width in [1200, 375] {
        page.set_width(width);
        page.says("#graph", &["feedback"]);
        await_refresh(&mut page);
        page.screenshot(&format!("feedback-{width}"));
        assert_eq!(page.evaluate(overlaps), json!([10, 0]), "{width}");
    }
}
