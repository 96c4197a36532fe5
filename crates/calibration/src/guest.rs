//! What the calibration does in the VM.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use sandaudit_lab::{Engine, Host, Lab, Target, tools, world};
use sandaudit_report::Report;

use crate::{Configuration, checks, guarded, scripts};

const IMAGE: &str = "lab/calibration";

/// The proof that a lab is a VM.
pub(crate) struct Guest {
    id: String,
}

impl Guest {
    pub fn of(lab: &Lab) -> Result<Self> {
        let id = lab.guest_id().with_context(|| {
            format!("calibration runs only in its own VM, and this is the {} lab", lab.kind())
        })?;
        Ok(Self { id: id.to_owned() })
    }

    pub fn prepare(&self, lab: &Lab, configurations: &[Configuration]) -> Result<()> {
        let mut prepare = self.script(lab, include_str!("../scripts/prepare.sh"));
        prepare.arg(include_str!("../profiles/apparmor"));
        prepare.arg(include_str!("../profiles/seccomp.json"));
        tools::run("install the profiles", &mut prepare)?;

        for engine in [Engine::Docker, Engine::Podman] {
            if configurations.iter().any(|config| config.engine() == engine) {
                import(lab, engine)?;
            }
        }
        Ok(())
    }

    pub fn behind_firewall<T>(
        &self,
        lab: &mut Lab,
        configuration: &Configuration,
        body: impl FnOnce(&mut Lab) -> Result<T>,
    ) -> Result<T> {
        let edit = |lab: &Lab, verb| {
            configuration.firewall.iter().try_for_each(|rule| {
                let script = format!("iptables {verb} {rule} && ip6tables {verb} {rule}");
                tools::run("change the firewall", &mut self.script(lab, &script)).map(drop)
            })
        };
        edit(lab, "--insert")?;
        let result = body(lab);
        edit(lab, "--delete")?;
        result
    }

    pub fn audit(&self, lab: &Lab, configuration: &Configuration) -> Result<Report> {
        let only: Vec<&str> = checks().map(|id| id.as_str()).collect();
        let mut audit = lab.command("sandaudit");
        audit.args(["audit", &configuration.target.to_string(), "--format", "json"]);
        audit.args(["--witness", &world::WITNESS_V4.to_string(), "--only", &only.join(",")]);
        // An emulated machine on a busy host can take longer than the default allows.
        audit.args(["--timeout", "900"]);
        audit.arg("--").args(configuration.options()).arg(IMAGE);
        let output = audit.output().context("could not start the audit")?;
        Report::from_json(&String::from_utf8_lossy(&output.stdout)).with_context(|| {
            format!("the audit made no report\n{}", String::from_utf8_lossy(&output.stderr).trim())
        })
    }

    /// Does the real thing in a new container, and returns what it and its launcher printed.
    pub fn act(&self, lab: &Lab, configuration: &Configuration) -> Result<String> {
        let mut launch = self.script(lab, include_str!("../scripts/launch.sh"));
        launch.args([&configuration.engine().to_string(), "run", "--rm", "--interactive"]);
        if configuration.target == Target::Gvisor {
            launch.args(["--runtime", "runsc", "--env", &format!("VOUCHED_GUEST={}", self.id)]);
        }
        launch.args(configuration.options()).arg(IMAGE);
        launch.args(guarded(&scripts::in_container()?, &self.id));
        let output = tools::run("run the container", &mut launch)?;
        Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
    }

    fn script(&self, lab: &Lab, script: &str) -> Command {
        let [program, arguments @ ..] = guarded(script, &self.id);
        let mut command = lab.command(program);
        command.args(arguments);
        command
    }
}

fn import(lab: &Lab, engine: Engine) -> Result<()> {
    let mut build = lab.enter().host(Host::Laptop).command("bash");
    build.args(["-c", &scripts::image()?]).stdout(Stdio::piped());
    let mut build = build.spawn().context("could not start to build the image")?;
    let archive = build.stdout.take().context("the image's build has no output")?;
    let mut import = lab.command(engine.to_string());
    import.args(["import", "--change", &format!("ENV PATH={}", world::PATH), "-", IMAGE]);
    let imported = tools::run(&format!("import {IMAGE} into {engine}"), import.stdin(archive));
    // With the pipe closed, a build that nobody reads ends too.
    drop(import);
    let built = build.wait()?;
    imported?;
    ensure!(built.success(), "could not build {IMAGE} ({built})");
    Ok(())
}
