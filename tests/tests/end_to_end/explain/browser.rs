//! Drives Chromium with real keys and clicks, through the DevTools protocol on a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use objwright_tests::with_time_limit;
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    sent: u64,
    has_loaded: bool,
    _profile: TempDir,
}

impl Browser {
    /// Opens the file at 1,280 by 900 pixels.
    pub fn open(page: &Path) -> Browser {
        let profile = tempfile::tempdir().unwrap();
        let mut chromium = Command::new("sh");
        chromium.args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"]);
        chromium.args(["--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic", "--no-first-run"]);
        chromium.args(["--disable-background-networking", "--disable-component-update", "--disable-sync"]);
        chromium.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-smooth-scrolling"]);
        // As root it will not start with its sandbox.
        chromium.args((page.metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        chromium.arg(format!("--user-data-dir={}", profile.path().display()));
        let mut process = with_time_limit(&chromium, 600).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Browser { process, answers, session: None, sent: 0, has_loaded: false, _profile: profile };

        let target = browser.send("Target.createTarget", json!({ "url": "about:blank" }));
        let session = browser.send("Target.attachToTarget", json!({ "targetId": target["targetId"], "flatten": true }));
        browser.session = Some(session["sessionId"].clone());
        browser.send("Page.enable", json!({}));
        browser.send("Runtime.enable", json!({}));
        browser.send("Page.addScriptToEvaluateOnNewDocument", json!({ "source": include_str!("probe.js") }));
        browser.resize(1280, 900);
        browser.load("Page.navigate", json!({ "url": format!("file://{}", page.display()) }));
        browser
    }

    /// Any exception in the page fails the test.
    fn receive(&mut self) -> Value {
        let mut bytes: Vec<u8> = Vec::new();
        self.answers.read_until(0, &mut bytes).unwrap();
        assert_eq!(bytes.pop(), Some(0), "Chromium ended, or is not installed");
        let message: Value = serde_json::from_slice(&bytes).unwrap();
        assert_ne!(message["method"], "Runtime.exceptionThrown", "{message}");
        self.has_loaded |= message["method"] == "Page.loadEventFired";
        message
    }

    pub fn send(&mut self, method: &str, parameters: Value) -> Value {
        self.sent += 1;
        let mut request = json!({ "id": self.sent, "method": method, "params": parameters });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        self.process.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut message = self.receive();
            if message["id"] == self.sent {
                assert!(message["error"].is_null(), "{request}: {message}");
                return message["result"].take();
            }
        }
    }

    fn load(&mut self, method: &str, parameters: Value) {
        self.has_loaded = false;
        self.send(method, parameters);
        while !self.has_loaded {
            self.receive();
        }
    }

    pub fn reload(&mut self) {
        self.load("Page.reload", json!({}));
    }

    pub fn back(&mut self) {
        self.get("new Promise((done) => { addEventListener('popstate', () => done()); history.back(); })");
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.send("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// The value of an expression once the page has drawn what came before. It may use what `probe.js` defines.
    #[track_caller]
    pub fn get(&mut self, expression: &str) -> Value {
        let script = format!("see.settled().then(() => ({expression}))");
        let request = json!({ "expression": script, "awaitPromise": true, "returnByValue": true });
        let mut answer = self.send("Runtime.evaluate", request);
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {}", answer["exceptionDetails"]["exception"]);
        answer["result"]["value"].take()
    }

    #[track_caller]
    pub fn text(&mut self, expression: &str) -> String {
        self.get(expression).as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn number(&mut self, expression: &str) -> f64 {
        self.get(expression).as_f64().unwrap()
    }

    #[track_caller]
    pub fn texts(&mut self, expression: &str) -> Vec<String> {
        serde_json::from_value(self.get(expression)).unwrap()
    }

    fn mouse(&mut self, kind: &str, [x, y]: [f64; 2]) {
        self.send(
            "Input.dispatchMouseEvent",
            json!({ "type": kind, "x": x, "y": y, "button": "left", "buttons": u8::from(kind != "mouseReleased"), "clickCount": 1 }),
        );
    }

    /// Presses the mouse on the element that `expression` gives, and lets go `distance` pixels to the right.
    #[track_caller]
    pub fn drag(&mut self, expression: &str, distance: f64) {
        let [x, y]: [f64; 2] = serde_json::from_value(self.get(&format!("see.point({expression})"))).unwrap();
        self.mouse("mousePressed", [x, y]);
        if distance != 0.0 {
            self.mouse("mouseMoved", [x + distance / 2.0, y]);
            self.mouse("mouseMoved", [x + distance, y]);
        }
        self.mouse("mouseReleased", [x + distance, y]);
    }

    #[track_caller]
    pub fn click(&mut self, expression: &str) {
        self.drag(expression, 0.0);
    }

    /// Each is a character or the name of a key.
    pub fn press(&mut self, keys: &[&str]) {
        for &key in keys {
            let (code, text) = match key {
                "Tab" => (9, ""),
                "Enter" => (13, "\r"),
                _ => (0, if key.len() == 1 { key } else { "" }),
            };
            let event = |kind: &str| json!({ "type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code });
            self.send("Input.dispatchKeyEvent", event("keyDown"));
            self.send("Input.dispatchKeyEvent", event("keyUp"));
        }
    }

    /// Presses the key that leads to a field, types in place of what it holds, and presses Enter.
    pub fn enter(&mut self, key: &str, text: &str) {
        self.press(&[key]);
        self.send("Input.insertText", json!({ "text": text }));
        self.press(&["Enter", "Escape"]);
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe is closed.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = std::io::copy(&mut self.answers, &mut std::io::sink());
        let _ = self.process.wait();
    }
}
