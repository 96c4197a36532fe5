//! Headless Chromium, driven over its DevTools pipe.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::fs::MetadataExt,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: [&str; 8] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
];
const TIMEOUT: Duration = Duration::from_secs(90);

pub struct Browser {
    child: Child,
    messages: Receiver<Value>,
    events: Vec<Value>,
    session: Option<Value>,
    last_id: u64,
    dir: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let dir = TempDir::new().unwrap();
        let is_root = dir.path().metadata().unwrap().uid() == 0;
        // Chromium wants its pipe on descriptors 3 and 4, which a shell arranges without `unsafe`.
        let mut child = Command::new("sh")
            .args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"])
            .args(FLAGS)
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", dir.path().join("profile").display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (sender, messages) = mpsc::channel();
        let frames = BufReader::new(child.stdout.take().unwrap()).split(0).map_while(Result::ok);
        let mut parsed = frames.map(|frame| serde_json::from_slice(&frame).unwrap());
        thread::spawn(move || parsed.all(|message| sender.send(message).is_ok()));
        let mut browser =
            Self { child, messages, events: Vec::new(), session: None, last_id: 0, dir };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let wanted = json!({ "targetId": target["targetId"], "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", wanted)["sessionId"].take());
        for method in ["Page.enable", "Network.enable"] {
            browser.call(method, json!({}));
        }
        browser
    }

    pub fn open(&mut self, page: &str) {
        let path = self.dir.path().join(format!("{}.html", self.last_id));
        fs::write(&path, page).unwrap();
        self.events.clear();
        self.call("Page.navigate", json!({ "url": format!("file://{}", path.display()) }));
        while self.count_events("Page.loadEventFired") == 0 {
            let event = self.receive();
            self.events.push(event);
        }
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let mut answer = self
            .call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }));
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// Since the page was opened.
    pub fn count_events(&self, method: &str) -> usize {
        self.events.iter().filter(|event| event["method"] == method).count()
    }

    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({ "id": self.last_id, "method": method, "params": parameters });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        write!(self.child.stdin.as_ref().unwrap(), "{request}\0")
            .expect("chromium is on PATH and starts");
        loop {
            let mut message = self.receive();
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn receive(&self) -> Value {
        self.messages.recv_timeout(TIMEOUT).expect("chromium is on PATH and answers")
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium leaves when its pipe closes, and takes its helpers with it.
        drop(self.child.stdin.take());
        while self.messages.recv_timeout(Duration::from_secs(10)).is_ok() {}
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
