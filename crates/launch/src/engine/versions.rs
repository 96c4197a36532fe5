//! Asks for the versions of the OCI runtime, containerd and the NVIDIA Container Toolkit.

use std::{
    collections::BTreeMap,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use serde::Deserialize;

use super::client::Client;
use crate::{
    Component, Engine, Installed, Outside, Result,
    process::{
        executor::Executor,
        session::{Event, Session},
    },
    view::engine::short_name,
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

/// Starts the question to the engine. `runtime` is the one that the container was given.
pub(crate) fn ask(engine: Engine, runtime: Option<&str>) -> Result<Session> {
    let mut command = Command::new(engine.program());
    start(match engine {
        Engine::Docker => command.args(["version", "--format={{json .Server.Components}}"]),
        Engine::Podman => command
            .args(runtime.map(|name| format!("--runtime={name}")))
            .args(["info", "--format=[{{json .Host.OCIRuntime}}]"]),
    })
}

/// Adds the engine's answer to the outside view. An engine that does not say is no error.
pub(crate) fn read(
    client: Client,
    runtime: Option<&str>,
    asked: Option<Session>,
    outside: &mut Outside,
) -> Result<()> {
    read_programs(*client, outside)?;
    let Some(name) = outside.engine.as_ref().and_then(|view| view.runtime.as_deref()) else {
        return Ok(());
    };
    let session = asked.map_or_else(|| ask(client.engine, runtime), Ok)?;
    outside.components.extend(described(name, &printed_by(session, *client)?));
    if client.engine == Engine::Podman {
        outside.components.insert(Component::Containerd, Installed::ReplacedBy("Podman".into()));
    }
    Ok(())
}

/// Adds the versions of this machine's programs that are known to have set the sandbox up.
pub(crate) fn read_programs(executor: Executor, outside: &mut Outside) -> Result<()> {
    // A program that cannot be started prints nothing.
    let version_of = |program: &Path| match start(Command::new(program).arg("--version")) {
        Ok(session) => {
            printed_by(session, executor).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        }
        Err(_) => Ok(String::new()),
    };
    if let Some(program) = &outside.runtime_program {
        outside.components.extend(components("", &version_of(program)?));
    }
    // This machine's toolkit says nothing of a sandbox on another.
    if outside.uses_nvidia()
        && outside.process.is_some()
        && let Some((_, number)) = maker_and_number("", &version_of("nvidia-ctk".as_ref())?)
    {
        outside.components.insert(Component::NvidiaToolkit, Installed::Version(number.into()));
    }
    Ok(())
}

fn printed_by(mut session: Session, executor: Executor) -> Result<Vec<u8>> {
    let (mut printed, deadline) = (Vec::new(), Instant::now() + PATIENCE.min(executor.timeout));
    while let Event::Line(line) = session.next(deadline, executor.cancel)? {
        printed.extend(line);
    }
    Ok(printed)
}

fn start(command: &mut Command) -> Result<Session> {
    Session::start(command.stdin(Stdio::null()).stderr(Stdio::null()).process_group(0))
}

fn other_runtime(name: &str) -> Option<Installed> {
    let first_word = short_name(name).split('-').next()?;
    OTHER_RUNTIMES.contains(&first_word).then(|| Installed::ReplacedBy(first_word.to_owned()))
}

/// An engine describes only its default runtime, which may not be the container's.
fn described(name: &str, json: &[u8]) -> BTreeMap<Component, Installed> {
    let programs: Vec<Program> = serde_json::from_slice(json).unwrap_or_default();
    let version = |name| {
        let program = programs.iter().find(|program| short_name(&program.name) == name);
        program.map(|program| program.version.clone())
    };
    let name = short_name(name);
    let mut found = components(name, &version(name).unwrap_or_default());
    // The name outranks the version: krun prints that of crun.
    found.extend(other_runtime(name).map(|other| (Component::Runc, other)));
    found.extend(version("containerd").map(|it| (Component::Containerd, Installed::Version(it))));
    found
}

/// The entries for a runtime that gives this version.
fn components(name: &str, version: &str) -> BTreeMap<Component, Installed> {
    let own = maker_and_number(name, version).and_then(|(maker, number)| {
        let component = match maker {
            "crun" => Component::Crun,
            "youki" => Component::Youki,
            _ => return None,
        };
        Some((component, Installed::Version(number.to_owned())))
    });
    by_version(name, version).map(|runc| (Component::Runc, runc)).into_iter().chain(own).collect()
}

/// The entry for runc.
pub(crate) fn by_version(name: &str, version: &str) -> Option<Installed> {
    match maker_and_number(name, version)? {
        ("runc", number) => Some(Installed::Version(number.to_owned())),
        (maker, _) => other_runtime(maker),
    }
}

/// Podman passes on what `--version` prints, and Docker only the number.
fn maker_and_number<'a>(name: &'a str, version: &'a str) -> Option<(&'a str, &'a str)> {
    let line = version.lines().next()?;
    let named = line.split_once(" version ").or_else(|| line.split_once(" version: "));
    let (maker, number) = named.unwrap_or((name, line));
    Some((maker, number.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(name: &str, json: &str) -> Vec<String> {
        let show = |(component, installed)| match installed {
            Installed::Version(version) => format!("{component} {version}"),
            Installed::ReplacedBy(other) => format!("{other} for {component}"),
        };
        described(name, json.as_bytes()).into_iter().map(show).collect()
    }

    #[test]
    fn only_the_containers_own_runtime_counts() {
        let docker = r#"[{"Name": "Engine", "Version": "26.1.5"},
            {"Name": "containerd", "Version": "v2.1.0"},
            {"Name": "runc", "Version": "1.1.5+ds1", "Details": {"GitCommit": "abc"}}]"#;
        for name in ["runc", "io.containerd.runc.v2"] {
            assert_eq!(listed(name, docker), ["runc 1.1.5+ds1", "containerd v2.1.0"]);
        }
        assert_eq!(listed("nvidia", docker), ["containerd v2.1.0"]);
        assert_eq!(listed("crun", docker), ["crun for runc", "containerd v2.1.0"]);
        assert_eq!(listed("runc", "null"), [""; 0]);
    }

    #[test]
    fn a_runtime_is_known_by_what_it_prints_and_a_fork_is_not_known() {
        for (name, printed, expected) in [
            ("/usr/bin/own", r"runc version 1.1.5\nspec: 1.0.2", &["runc 1.1.5"][..]),
            ("runc", "crun version 1.8.1", &["crun for runc", "crun 1.8.1"]),
            ("youki", "youki version: 0.7.0", &["youki for runc", "youki 0.7.0"]),
            ("krun", "crun version 1.30", &["krun for runc", "crun 1.30"]),
            ("runsc-kvm", "", &["runsc for runc"]),
            ("io.containerd.kata.v2", "", &["kata for runc"]),
            ("sysbox-runc", "0.6.4", &[]),
        ] {
            let json = format!(r#"[{{"name": "{name}", "version": "{printed}"}}]"#);
            assert_eq!(listed(name, &json), expected);
        }
    }
}
