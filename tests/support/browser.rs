//! Headless Chromium, driven through WebDriver. It can reach nothing but 127.0.0.1.

use std::path::Path;
use std::process::Stdio;

use base64::Engine;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const HOME: &str = "\u{e011}";
pub const RIGHT: &str = "\u{e014}";

fn button(action: &str) -> Value {
    json!({"type": action, "button": 0})
}

pub struct Browser {
    driver: Child,
    session: String,
    client: reqwest::Client,
    _home: TempDir,
}

impl Browser {
    pub async fn start() -> Browser {
        let home = TempDir::new().unwrap();
        let mut driver = Command::new("chromedriver");
        driver.arg("--port=0").env("HOME", home.path()).env("TMPDIR", home.path());
        driver.stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        let mut driver = driver.spawn().expect("tests/run installs chromedriver");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines();
        let port = loop {
            let line = lines.next_line().await.unwrap().expect("chromedriver ended");
            if let Some((_, port)) = line.split_once("successfully on port ") {
                break port.trim_end_matches('.').to_owned();
            }
        };
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let session = format!("http://127.0.0.1:{port}/session");
        let mut browser = Browser { driver, session, client, _home: home };
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--hide-scrollbars",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // Chromium will not start its own sandbox as root.
        args.extend(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let options = json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let wanted = json!({"capabilities": {"alwaysMatch": options}});
        let made = browser.post("", wanted).await;
        browser.session += &format!("/{}", made["sessionId"].as_str().unwrap());
        browser.resize(1200, 800).await;
        browser
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        let answer =
            self.client.post(format!("{}{path}", self.session)).json(&body).send().await.unwrap();
        let (status, mut answer) = (answer.status(), answer.json::<Value>().await.unwrap());
        assert!(status.is_success(), "{path} {body}: {}", answer["value"]["message"]);
        answer["value"].take()
    }

    async fn devtools(&self, command: &str, params: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": params})).await
    }

    pub async fn resize(&self, width: u32, height: u32) {
        let screen =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen).await;
    }

    pub async fn prefer_dark(&self) {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
        self.devtools("Emulation.setEmulatedMedia", features).await;
    }

    /// The page's own scripts, that is; [`Browser::eval`] still works.
    pub async fn disable_scripts(&self) {
        self.devtools("Emulation.setScriptExecutionDisabled", json!({"value": true})).await;
    }

    /// `cookie` is `NAME=VALUE`, for the site that is open.
    pub async fn set_cookie(&self, cookie: &str) {
        let (name, value) = cookie.split_once('=').unwrap();
        self.post(
            "/cookie",
            json!({"cookie": {"name": name, "value": value, "path": "/", "secure": true}}),
        )
        .await;
    }

    pub async fn forget_cookies(&self) {
        self.devtools("Network.clearBrowserCookies", json!({})).await;
    }

    pub async fn open(&self, url: &str) {
        self.post("/url", json!({"url": url})).await;
        self.check_console().await;
    }

    /// Fails if, since the last look, a script has thrown or a page's policy has blocked anything.
    async fn check_console(&self) {
        let log = self.post("/se/log", json!({"type": "browser"})).await;
        let faults = log.as_array().unwrap().iter().filter(|entry| entry["source"] != "network");
        assert_eq!(Vec::from_iter(faults), [&Value::Null; 0]);
    }

    pub async fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
            .await
    }

    async fn string(&self, expression: &str) -> String {
        self.eval(expression).await.as_str().unwrap_or_default().to_owned()
    }

    pub async fn url(&self) -> String {
        self.string("location.href").await
    }

    pub async fn text(&self) -> String {
        self.string("document.body?.innerText").await
    }

    /// How many matching elements take up room on the page.
    pub async fn count(&self, selector: &str) -> u64 {
        let shown =
            "e => { const box = e.getBoundingClientRect(); return box.width + box.height > 0 }";
        let count = format!("[...document.querySelectorAll({selector:?})].filter({shown}).length");
        self.eval(&count).await.as_u64().unwrap()
    }

    pub async fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard =
            json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.post("/actions", json!({"actions": [keyboard]})).await;
    }

    /// Moves a `mouse` or a `touch` through shares of an element's width, at its middle height.
    /// With `is_pressed`, it presses at the first and lets go at the last.
    pub async fn point(&self, kind: &str, selector: &str, shares: &[f64], is_pressed: bool) {
        let mut actions = self.moves(selector, shares).await;
        if is_pressed {
            actions.insert(1, button("pointerDown"));
            actions.push(button("pointerUp"));
        }
        self.act(kind, actions).await;
    }

    pub async fn press_on(&self, selector: &str) {
        self.act(
            "mouse",
            [self.moves(selector, &[0.5]).await, vec![button("pointerDown")]].concat(),
        )
        .await;
    }

    pub async fn let_go(&self) {
        self.act("mouse", vec![button("pointerUp")]).await;
    }

    async fn moves(&self, selector: &str, shares: &[f64]) -> Vec<Value> {
        let place = "e => { e.scrollIntoView({block: 'center'}); return e.getBoundingClientRect().toJSON() }";
        let place = self.eval(&format!("({place})(document.querySelector({selector:?}))")).await;
        let [left, width, top, height] =
            ["left", "width", "top", "height"].map(|key| place[key].as_f64().unwrap());
        let y = (top + height / 2.0).round();
        shares
            .iter()
            .map(
                |share| json!({"type": "pointerMove", "x": (left + width * share).round(), "y": y}),
            )
            .collect()
    }

    async fn act(&self, kind: &str, actions: Vec<Value>) {
        let pointer = json!({"type": "pointer", "id": kind, "parameters": {"pointerType": kind}, "actions": actions});
        self.post("/actions", json!({"actions": [pointer]})).await;
    }

    /// The text of each matching element, with its white space folded.
    pub async fn texts(&self, selector: &str) -> Vec<String> {
        let text = r"e => (e.innerText ?? e.textContent).replace(/\s+/g, ' ').trim()";
        let texts =
            self.eval(&format!("[...document.querySelectorAll({selector:?})].map({text})")).await;
        serde_json::from_value(texts).unwrap()
    }

    /// Presses Tab until the focus is on a link, button or field with `words` in it or its label.
    pub async fn tab_to(&self, words: &str) {
        let focused = "(e => e.matches('a, button, input, select, summary') && (e.ariaLabel ?? (e.closest('label') ?? e).textContent))(document.activeElement)";
        for _ in 0..200 {
            self.press(TAB).await;
            if self.string(focused).await.contains(words) {
                return;
            }
        }
        panic!("the keyboard never reached {words:?} in:\n{}", self.text().await);
    }

    /// Presses Enter, and waits for the page that this leads to.
    pub async fn enter(&self) {
        self.eval("window.left = true").await;
        self.press(ENTER).await;
        for _ in 0..3000 {
            if self.eval("!window.left && document.readyState == 'complete'").await == true {
                return self.check_console().await;
            }
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        panic!("Enter led nowhere from {}", self.url().await);
    }

    pub async fn follow(&self, words: &str) {
        self.tab_to(words).await;
        self.enter().await;
    }

    /// Fails if the page needs scrolling sideways or loaded anything from elsewhere, and leaves a
    /// picture of it in `screenshots/` under Cargo's folder for tests.
    pub async fn inspect(&self, name: &str) {
        let page = self
            .eval("(e => [e.scrollWidth, e.clientWidth, e.scrollHeight])(document.documentElement)")
            .await;
        let clip = json!({"x": 0, "y": 0, "width": page[0], "height": page[2], "scale": 1});
        let shot = self
            .devtools(
                "Page.captureScreenshot",
                json!({"clip": clip, "captureBeyondViewport": true}),
            )
            .await;
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
        let png = base64::prelude::BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap();
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join(format!("{name}.png")), png).unwrap();

        assert_eq!(page[0], page[1], "{name} is wider than the screen");
        let foreign = "performance.getEntriesByType('resource').map(r => r.name).filter(n => !n.startsWith(location.origin))";
        assert_eq!(self.eval(foreign).await, json!([]), "{name}");
        self.check_console().await;
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // The driver leads a process group of its own, which Chromium is in.
        if let Some(driver) = self.driver.id() {
            _ = killpg(Pid::from_raw(driver as i32), Signal::SIGKILL);
        }
    }
}
