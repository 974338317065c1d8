//! Headless Chromium, driven over WebDriver.

use std::fs::{self, File};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Http, Process, tool, wait_for, wait_until};

pub(crate) struct Browser {
    _driver: Process,
    http: Http,
    session: String,
    _profile: TempDir,
}

impl Browser {
    /// Skips the test where there is no browser.
    pub(crate) fn start() -> Option<Self> {
        let (chromium, chromedriver) = (tool("chromium")?, tool("chromedriver")?);
        let profile = TempDir::new().unwrap();
        let log = profile.path().join("driver.log");
        let mut driver = Command::new(chromedriver);
        let driver = Process::spawn(driver.arg("--port=0").stdout(File::create(&log).unwrap()));
        let port: u16 = wait_for("chromedriver", || {
            let log = fs::read_to_string(&log).unwrap();
            log.split_once("successfully on port ")?.1.split_once('.')?.0.parse().ok()
        });

        let own_profile = format!("--user-data-dir={}", profile.path().join("profile").display());
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP weir.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--no-proxy-server",
            &own_profile,
        ];
        if rustix::process::geteuid().is_root() {
            args.push("--no-sandbox");
        }
        let http = Http::new(&format!("127.0.0.1:{port}"));
        let session = "/session".to_owned();
        let mut browser = Self { _driver: driver, http, session, _profile: profile };
        let wanted = json!({
            "goog:chromeOptions": {"binary": chromium, "args": args},
            "acceptInsecureCerts": true,
            "goog:loggingPrefs": {"browser": "ALL"},
        });
        let session = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session = format!("/session/{}", session["sessionId"].as_str().unwrap());
        Some(browser)
    }

    pub(crate) fn open(&self, url: &str) {
        self.call("/url", json!({ "url": url }));
    }

    /// The value of a JavaScript expression, once it has settled.
    #[track_caller]
    pub(crate) fn eval(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Waits until an element shows `text` to a reader.
    #[track_caller]
    pub(crate) fn wait_for_text(&self, selector: &str, text: &str) {
        let shown = format!(
            "[...document.querySelectorAll('{selector}')]
                .filter((node) => node.checkVisibility()).map((node) => node.innerText).join()"
        );
        wait_until(&format!("`{text}` in `{selector}`"), || {
            self.eval(&shown).as_str().unwrap().contains(text)
        });
    }

    /// What the page has complained of, refusals by its security policy included.
    pub(crate) fn console(&self) -> Value {
        self.call("/se/log", json!({"type": "browser"}))
    }

    pub(crate) fn emulate(&self, scheme: &str, width: u32) {
        let scheme = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setEmulatedMedia", scheme);
        let screen =
            json!({"width": width, "height": 600, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setScrollbarsHidden", json!({"hidden": true}));
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    /// Saves the whole page in the folder that `WEIR_SCREENSHOTS` names, if it is set.
    pub(crate) fn screenshot(&self, name: &str) {
        let Some(folder) = std::env::var_os("WEIR_SCREENSHOTS") else { return };
        let shot = self.devtools("Page.captureScreenshot", json!({"captureBeyondViewport": true}));
        let png = BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap();
        fs::write(std::path::Path::new(&folder).join(format!("{name}.png")), png).unwrap();
    }

    fn devtools(&self, command: &str, params: Value) -> Value {
        self.call("/goog/cdp/execute", json!({"cmd": command, "params": params}))
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        self.http.post(&format!("{}{path}", self.session), body).ok()["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Ending the session is what ends the browser.
        let _ = self.http.send("DELETE", &self.session, "");
    }
}
