//! Asks the engine about its OCI runtime. Only a name and a version are read.

use std::{
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use serde::Deserialize;

use crate::{
    Component, Engine, Error, Installed, Launch, Outside,
    session::{Event, Session},
    target::Way,
};

const PATIENCE: Duration = Duration::from_secs(20);
/// These share no code with runc. A name that is not known may be a wrapper or a fork of it.
const OTHER_RUNTIMES: [&str; 5] = ["crun", "kata", "krun", "runsc", "youki"];

#[derive(Deserialize)]
struct Program {
    #[serde(alias = "Name")]
    name: String,
    #[serde(alias = "Version")]
    version: String,
}

/// The question about the runtime, if it could be put before the launch.
#[derive(Default)]
pub struct RuntimeInquiry(Option<Session>);

impl Launch<'_> {
    /// Docker takes long to answer, and can do so while the container starts.
    pub fn inquire_about_runtime(&self) -> RuntimeInquiry {
        let Way::Container(Engine::Docker, arguments) = &self.target.way else {
            return RuntimeInquiry::default();
        };
        let may_be_runc = arguments.value(&["--runtime"]).and_then(other_runtime).is_none();
        RuntimeInquiry(may_be_runc.then(|| ask(&mut question(Engine::Docker, None)).ok()).flatten())
    }

    /// Adds runc to the outside view's components. An engine that does not say is no error.
    pub fn read_runtime(&self, outside: &mut Outside) -> Result<(), Error> {
        self.read_runtime_from(RuntimeInquiry::default(), outside)
    }

    pub fn read_runtime_from(
        &self,
        inquiry: RuntimeInquiry,
        outside: &mut Outside,
    ) -> Result<(), Error> {
        if let Some(program) = &outside.runtime_program {
            let printed = self.printed_by(ask(Command::new(program).arg("--version"))?)?;
            let runc = by_version("", &String::from_utf8_lossy(&printed));
            outside.components.extend(runc.map(|it| (Component::Runc, it)));
        }
        let name = outside.engine.as_ref().and_then(|view| view.runtime.as_deref());
        let (engine, asked) = match &self.target.way {
            Way::Container(engine, arguments) => (Some(*engine), arguments.value(&["--runtime"])),
            Way::Running(running) => (running.engine, name),
            other => (other.creator(), None),
        };
        let (Some(engine), Some(name)) = (engine, name) else { return Ok(()) };
        let mut runc = other_runtime(name);
        if runc.is_none() {
            let session = inquiry.0.map_or_else(|| ask(&mut question(engine, asked)), Ok)?;
            runc = described(name, &self.printed_by(session)?);
        }
        outside.components.extend(runc.map(|it| (Component::Runc, it)));
        Ok(())
    }

    fn printed_by(&self, mut session: Session) -> Result<Vec<u8>, Error> {
        let mut printed = Vec::new();
        let deadline = Instant::now() + PATIENCE.min(self.timeout);
        while let Event::Line(line) = session.next(deadline, self.cancel)? {
            printed.extend(line);
        }
        Ok(printed)
    }
}

fn question(engine: Engine, runtime: Option<&str>) -> Command {
    let mut command = Command::new(engine.program());
    match engine {
        Engine::Docker => command.args(["version", "--format={{json .Server.Components}}"]),
        Engine::Podman => command
            .args(runtime.map(|it| format!("--runtime={it}")))
            .args(["info", "--format=[{{json .Host.OCIRuntime}}]"]),
    };
    command
}

fn ask(command: &mut Command) -> Result<Session, Error> {
    Session::start(command.stdin(Stdio::null()).stderr(Stdio::null()).process_group(0))
}

/// An engine names a runtime by a word, a path, or a shim such as `io.containerd.runsc.v1`.
fn short_name(name: &str) -> &str {
    let file = name.rsplit('/').next().unwrap_or(name);
    file.strip_prefix("io.containerd.").and_then(|shim| shim.split('.').next()).unwrap_or(file)
}

fn other_runtime(name: &str) -> Option<Installed> {
    let first_word = short_name(name).split('-').next()?;
    OTHER_RUNTIMES.contains(&first_word).then(|| Installed::ReplacedBy(first_word.to_owned()))
}

/// An engine describes only its default runtime, which may not be the container's.
fn described(name: &str, json: &[u8]) -> Option<Installed> {
    let programs: Vec<Program> = serde_json::from_slice(json).ok()?;
    let program = programs.iter().find(|it| short_name(&it.name) == short_name(name))?;
    by_version(short_name(name), &program.version)
}

/// Podman passes on what `--version` prints, and Docker only the number.
pub(crate) fn by_version(name: &str, version: &str) -> Option<Installed> {
    let line = version.lines().next()?;
    let (maker, number) = line.split_once(" version ").unwrap_or((name, line));
    match maker {
        "runc" => Some(Installed::Version(number.trim().to_owned())),
        _ => other_runtime(maker),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_containers_own_runtime_counts() {
        let docker = br#"[{"Name": "Engine", "Version": "26.1.5"},
            {"Name": "runc", "Version": "1.1.5+ds1", "Details": {"GitCommit": "abc"}}]"#;
        let version = Some(Installed::Version("1.1.5+ds1".into()));
        assert_eq!(described("runc", docker), version);
        assert_eq!(described("io.containerd.runc.v2", docker), version);
        assert_eq!(described("nvidia", docker), None);
        assert_eq!(described("runc", b"null"), None);
        let podman = br#"[{"name": "own", "version": "runc version 1.1.5+ds1\nspec: 1.0.2"}]"#;
        assert_eq!(described("/usr/bin/own", podman), version);
    }

    #[test]
    fn other_runtimes_are_not_runc_and_a_fork_is_not_known() {
        let replaced = |by: &str| Some(Installed::ReplacedBy(by.into()));
        assert_eq!(other_runtime("/usr/bin/crun"), replaced("crun"));
        assert_eq!(other_runtime("runsc-kvm"), replaced("runsc"));
        assert_eq!(other_runtime("io.containerd.kata.v2"), replaced("kata"));
        assert_eq!(other_runtime("sysbox-runc"), None);
        let renamed = br#"[{"name": "runc", "version": "crun version 1.8.1"}]"#;
        assert_eq!(described("runc", renamed), replaced("crun"));
    }
}
