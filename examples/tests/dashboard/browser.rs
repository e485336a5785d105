//! Headless Chromium, driven by the DevTools protocol over its stdin and stdout.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use stormglass_rig::eventually;
use tempfile::TempDir;

const FLAGS: &str = "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run \
                     --disable-background-networking --disable-component-update --disable-sync \
                     --disable-dev-shm-usage --remote-debugging-pipe";

pub struct Browser {
    child: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    _profile: TempDir,
}

impl Browser {
    pub fn open(address: &str) -> Self {
        let profile = TempDir::new().unwrap();
        let script =
            format!(r#"exec chromium {FLAGS} --user-data-dir="$0" 3<&0 4>&1 >/dev/null 2>&1"#);
        let mut command = Command::new("sh");
        command
            .args(["-c", &script])
            .arg(profile.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Self { child, answers, session: None, calls: 0, _profile: profile };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attached = browser.call(
            "Target.attachToTarget",
            json!({ "targetId": target["targetId"], "flatten": true }),
        );
        browser.session = Some(attached["sessionId"].clone());
        browser.set_width(1200);
        browser.go_to(address);
        browser
    }

    pub fn set_width(&mut self, width: u32) {
        self.call(
            "Emulation.setDeviceMetricsOverride",
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false }),
        );
    }

    /// The text of the first that `selector` matches, once it holds all of `parts`.
    #[track_caller]
    pub fn says(&mut self, selector: &str, parts: &[&str]) -> String {
        self.texts(selector, |texts| {
            texts.first().is_some_and(|text| parts.iter().all(|part| text.contains(part)))
        })
        .remove(0)
    }

    pub fn look_up(&mut self, key: &str) {
        self.evaluate(&format!(
            "document.getElementById('key').value = {}; document.querySelector('button').click()",
            json!(key)
        ));
    }

    pub fn go_to(&mut self, address: &str) {
        self.call("Page.navigate", json!({ "url": format!("http://{address}/") }));
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut message = json!({ "id": self.calls, "method": method, "params": params });
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        write!(self.child.stdin.as_ref().unwrap(), "{message}\0").expect("chromium is installed");
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            let answer: Value =
                serde_json::from_slice(bytes.split_last().expect("chromium runs").1).unwrap();
            if answer["id"] == self.calls {
                return answer["result"].clone();
            }
        }
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        self.call("Runtime.evaluate", json!({ "expression": script, "returnByValue": true }))["result"]["value"].clone()
    }

    /// The text of all that `selector` matches, once `holds` accepts it.
    #[track_caller]
    pub fn texts(&mut self, selector: &str, holds: impl Fn(&[String]) -> bool) -> Vec<String> {
        let script =
            format!("[...document.querySelectorAll({})].map(e => e.textContent)", json!(selector));
        let mut last = Vec::new();
        eventually(selector, || {
            serde_json::from_value::<Vec<String>>(self.evaluate(&script))
                .ok()
                .inspect(|texts| {
                    if last != *texts {
                        eprintln!("{selector}: {texts:?}");
                        last.clone_from(texts);
                    }
                })
                .filter(|texts| holds(texts))
        })
    }

    /// Saves the page in light and dark, if `STORMGLASS_SCREENSHOTS` names a folder.
    pub fn screenshot(&mut self, name: &str) {
        let Ok(folder) = std::env::var("STORMGLASS_SCREENSHOTS") else { return };
        for scheme in ["light", "dark"] {
            self.call(
                "Emulation.setEmulatedMedia",
                json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
            );
            let clip = json!({ "x": 0, "y": 0, "width": 1200, "height": self.evaluate("document.body.scrollHeight"), "scale": 1 });
            let shot = self.call(
                "Page.captureScreenshot",
                json!({ "captureBeyondViewport": true, "clip": clip }),
            );
            let png = BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap();
            std::fs::write(format!("{folder}/{name}-{scheme}.png"), png).unwrap();
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}
