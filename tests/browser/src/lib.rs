//! Headless Chromium, driven over WebDriver.

use std::process::Command;

use fabricwatch_testkit::{Process, program, wait_for};
use serde_json::{Value, json};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server";

pub struct Browser {
    agent: ureq::Agent,
    /// The URL of the session.
    session: String,
    _driver: Process,
}

impl Browser {
    /// None, and the test is skipped, where Chromium or its driver is not installed.
    pub fn start() -> Option<Self> {
        let (chromium, chromedriver) = (program("chromium")?, program("chromedriver")?);
        let start = || Process::start(Command::new(&chromedriver).arg("--port=0"));
        let mut driver = start();
        let port = wait_for("ChromeDriver to listen", || {
            // It picks a port that is free for IPv6, and gives up if that one is taken for IPv4.
            if driver.log().contains("port not available") {
                driver = start();
            }
            Some(driver.log().split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        });
        // Chromium's sandbox refuses to start as root.
        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let flags: Vec<_> = FLAGS.split(' ').chain(as_root).collect();
        let agent =
            ureq::config::Config::builder().proxy(None).http_status_as_error(false).build().new_agent();
        let mut browser =
            Self { agent, session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let wanted = json!({
            "goog:chromeOptions": {"binary": chromium, "args": flags},
            "goog:loggingPrefs": {"browser": "ALL"},
        });
        let session = browser.send("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.resize(1280, 700);
        Some(browser)
    }

    /// A command fails if the page reloads under it, so it is tried a few times.
    #[track_caller]
    fn send(&self, command: &str, body: Value) -> Value {
        let mut reply = String::new();
        for _ in 0..3 {
            let mut response =
                self.agent.post(format!("{}{command}", self.session)).send(body.to_string()).unwrap();
            reply = response.body_mut().read_to_string().unwrap();
            if response.status().is_success() {
                return serde_json::from_str::<Value>(&reply).unwrap()["value"].take();
            }
        }
        panic!("{command} {body}: {reply}");
    }

    fn devtools(&self, command: &str, parameters: Value) {
        self.send("/goog/cdp/execute", json!({"cmd": command, "params": parameters}));
    }

    pub fn open(&self, url: &str) {
        self.send("/url", json!({"url": url}));
    }

    pub fn resize(&self, width: u32, height: u32) {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    /// `light` or `dark`.
    pub fn prefer(&self, scheme: &str) {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setEmulatedMedia", features);
    }

    /// The value of an expression in the page.
    #[track_caller]
    pub fn value(&self, expression: &str) -> Value {
        self.send("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The value of `expression` for each element `e` that matches.
    #[track_caller]
    pub fn each(&self, selector: &str, expression: &str) -> Vec<String> {
        let all = self
            .value(&format!("[...document.querySelectorAll({selector:?})].map(e => String({expression}))"));
        serde_json::from_value(all).unwrap()
    }

    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        self.each(selector, "e.textContent")
    }

    /// Follows the first link with this text.
    #[track_caller]
    pub fn follow(&self, text: &str) {
        let link = self.each("a", "e.textContent + ' ' + e.href");
        let url = link.iter().find_map(|link| link.strip_prefix(&format!("{text} ")));
        self.open(url.unwrap_or_else(|| panic!("no link is called {text}")));
    }

    /// What the console has shown since the last call, such as failed loads and policy violations.
    pub fn console(&self) -> Value {
        self.send("/se/log", json!({"type": "browser"}))
    }
}

impl Drop for Browser {
    /// Ending the driver alone would leave Chromium running.
    fn drop(&mut self) {
        let _ = self.agent.delete(&self.session).call();
    }
}
