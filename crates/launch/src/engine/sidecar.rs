//! A Docker network with one helper on it, which lasts for the tries of `harden`.

use std::{
    sync::atomic::AtomicBool,
    thread,
    time::{Duration, Instant},
};

use sandaudit_model::secrets::Redactor;

use super::client::{Client, is_absence};
use crate::{
    Engine, Error, Result, Stage, cleanup::journal::Object, process::executor::Executor,
    view::listeners,
};

const TO_LISTEN: Duration = Duration::from_secs(20);
const TO_REMOVE: Duration = Duration::from_secs(20);

/// The network and the container have one name. Both are removed when this is dropped, or else by
/// the next audit.
pub struct Sidecar {
    stage: Stage,
    name: String,
}

impl Sidecar {
    pub fn has_image(image: &str, timeout: Duration, cancel: &AtomicBool) -> bool {
        let redactor = Redactor::default();
        let client = Client::new(Engine::Docker, Executor::new(&redactor, timeout, cancel));
        !client
            .ask("find the image", ["image", "inspect", "--format={{.Id}}", image])
            .is_err_and(|it| is_absence(&it))
    }

    /// Runs the `docker` commands that make both, and waits until the container listens on `port`.
    pub fn start(
        name: &str,
        commands: &[Vec<String>],
        port: u16,
        timeout: Duration,
        cancel: &AtomicBool,
    ) -> Result<Self> {
        let (sidecar, redactor) =
            (Self { stage: Stage::new(&[])?, name: name.into() }, Redactor::default());
        for object in [Object::Container, Object::Network] {
            sidecar.stage.journal.enter(object, Engine::Docker, name);
        }
        let client = Client::new(Engine::Docker, Executor::new(&redactor, timeout, cancel));
        for command in commands {
            client.lingering().ask("start the proxy", command)?;
        }
        let (step, deadline) = ("keep the proxy running", Instant::now() + TO_LISTEN);
        loop {
            let tables = client.lines(step, &["exec", name, "sh", "-c", "cat /proc/net/tcp*"])?;
            if tables
                .iter()
                .filter_map(|line| listeners::parse(line))
                .any(|it| it.address.port() == port)
            {
                return Ok(sidecar);
            }
            if Instant::now() > deadline {
                return Err(Error::Engine {
                    engine: "docker",
                    step,
                    output: format!("nothing listens on port {port}"),
                });
            }
            thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        let (redactor, never) = (Redactor::default(), AtomicBool::new(false));
        let client = Client::new(Engine::Docker, Executor::new(&redactor, TO_REMOVE, &never));
        for object in [Object::Container, Object::Network] {
            if !client.remove(object, &self.name) {
                self.stage.keep();
            }
        }
    }
}
