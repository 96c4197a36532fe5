//! A reference sandbox, as described by a file in `testbeds/`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use strum::{Display, EnumString};

use crate::programs::{self, Program};
use crate::{Engine, Host, Image, Kind, Lab, Setup, User, snapshot, tools, world};
pub use crate::{needs::Need, variable::Variable};

/// What an `exec` target's arguments call the probe.
const PLACEHOLDER: &str = "{probe}";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Testbed {
    /// The file's name, without its extension.
    #[serde(skip)]
    pub name: String,
    pub description: String,
    pub lab: Kind,
    /// The Debian lab implies [`Need::Root`].
    #[serde(default)]
    pub needs: Vec<Need>,
    /// Loaded into the engine, or unpacked.
    pub image: Option<Image>,
    /// Needed only where the target and the user do not imply it.
    pub engine: Option<Engine>,
    /// The directory to unpack the image into.
    pub unpack: Option<String>,
    /// Who runs the audit.
    #[serde(default)]
    pub user: User,
    /// Where the audit runs, if not where the lab's commands do.
    pub host: Option<Host>,
    /// Variables that the audit gets on top of the lab's. A `DOCKER_HOST` of
    /// [`world::ROOTLESS_DOCKER`] starts that daemon in place of root's.
    #[serde(default)]
    pub environment: BTreeMap<String, String>,
    /// Files of `tests/fixtures/` to install as programs.
    #[serde(default)]
    pub fixtures: Vec<String>,
    /// Files of `testbeds/` to put in the working directory, for the set-up script and the audit.
    #[serde(default)]
    pub files: Vec<String>,
    /// The start of a command that runs `sandaudit`, for example on a terminal.
    #[serde(default)]
    pub launcher: Vec<String>,
    /// A shell script that root runs in the lab, once the image is there.
    pub setup: Option<String>,
    pub target: Target,
    /// The target's arguments: what follows `--`.
    #[serde(default)]
    pub arguments: Vec<String>,
    /// More flags for `sandaudit audit`.
    #[serde(default)]
    pub flags: Vec<String>,
    /// What this testbed settles itself, so that the checks that vary with it are in its snapshot.
    #[serde(default)]
    pub pinned: Vec<Variable>,
    /// Further checks that depend on the machine here, and so stay out of the snapshot.
    #[serde(default)]
    pub unpinned: Vec<String>,
    /// The configuration scenarios that the report must flag, and no other.
    pub scenarios: Option<Vec<String>>,
    /// The target's arguments with those scenarios put right. The report must then flag none.
    pub fixed_arguments: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Target {
    Local,
    Docker,
    Podman,
    Gvisor,
    Exec,
    /// The virtual machine itself, audited from the laptop.
    Ssh,
    K8s,
    Codex,
    Srt,
    Devcontainer,
    Runner,
    Wasi,
    Jupyter,
    Mcp,
}

impl Target {
    /// Whether [`Testbed::launch_command`] runs a program in the sandbox itself.
    pub fn takes_any_program(self) -> bool {
        use Target::*;
        !matches!(self, Ssh | K8s | Devcontainer | Runner | Wasi | Jupyter | Mcp)
    }
}

impl Testbed {
    pub fn folder() -> PathBuf {
        programs::workspace().join("testbeds")
    }

    /// Every testbed, in order of name.
    pub fn all() -> Result<Vec<Self>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(Self::folder()).context("could not list the testbeds")? {
            let file = entry?.file_name();
            names.extend(file.to_string_lossy().strip_suffix(".toml").map(str::to_owned));
        }
        names.sort();
        names.iter().map(|name| Self::load(name)).collect()
    }

    pub fn load(name: &str) -> Result<Self> {
        let path = Self::folder().join(format!("{name}.toml"));
        let load = || Self::parse(name, &fs::read_to_string(&path)?);
        load().with_context(|| format!("could not load {}", path.display()))
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let testbed = Self { name: name.to_owned(), ..toml::from_str(text)? };
        let uses_debian = testbed.setup.is_some()
            || !testbed.fixtures.is_empty()
            || testbed.image.is_some()
            || testbed.engine().is_some()
            || testbed.user == User::Admin;
        ensure!(
            testbed.lab != Kind::Bare || !uses_debian,
            "the bare lab has no shell, image, engine or second user"
        );
        ensure!(testbed.unpack.is_none() || testbed.image.is_some(), "`unpack` needs an `image`");
        ensure!(testbed.target != Target::Ssh || testbed.lab == Kind::Vm, "`ssh` needs the vm lab");
        ensure!(
            testbed.target != Target::K8s || testbed.lab == Kind::Cluster,
            "`k8s` needs the cluster lab"
        );
        ensure!(
            testbed.host != Some(Host::Guest) || testbed.lab.has_guest(),
            "the {} lab has no guest",
            testbed.lab
        );
        let all_arguments =
            testbed.arguments.iter().chain(testbed.fixed_arguments.iter().flatten());
        if let Some(word) = all_arguments.into_iter().find(|word| weakens_the_kernel(word)) {
            ensure!(testbed.lab == Kind::Vm, "`{word}` may run only in the vm lab");
        }
        Ok(testbed)
    }

    /// Everything that it needs of the machine, stated or implied.
    pub fn all_needs(&self) -> impl Iterator<Item = Need> {
        let implied: &[Need] = match self.lab {
            Kind::Bare => &[],
            Kind::Debian => &[Need::Root],
            Kind::Vm => &[Need::Root, Need::Amd64],
            Kind::Cluster => &[Need::Root, Need::Amd64, Need::Kubernetes],
        };
        implied.iter().copied().chain(self.needs.iter().copied())
    }

    /// Audits the testbed in a lab of its own, and returns the JSON report.
    pub fn run(&self) -> Result<String> {
        self.audit(&self.start(Setup::Full)?)
    }

    /// Starts a lab and prepares it for this testbed.
    pub fn start(&self, setup: Setup) -> Result<Lab> {
        let start = || {
            self.all_needs().try_for_each(Need::check)?;
            let mut lab = Lab::start_with(self.lab, setup)?;
            self.prepare(&mut lab)?;
            anyhow::Ok(lab)
        };
        start().with_context(|| format!("could not start the testbed {}", self.name))
    }

    /// Audits the testbed in a prepared lab, and returns the JSON report.
    pub fn audit(&self, lab: &Lab) -> Result<String> {
        let output = self.audit_command(lab, &["--format", "json"]).output()?;
        ensure!(
            matches!(output.status.code(), Some(0 | 1 | 3)),
            "the audit of {} made no report ({})\n{}",
            self.name,
            output.status,
            String::from_utf8_lossy(&output.stderr).trim()
        );
        String::from_utf8(output.stdout).context("the report is not UTF-8")
    }

    /// `sandaudit audit` for this testbed, with more flags.
    pub fn audit_command(&self, lab: &Lab, flags: &[&str]) -> Command {
        let mut command = self.command(lab, &Program::Product.to_string());
        command.args(["audit", &self.target.to_string(), "--testbed", &self.name]);
        command.args(["--witness", &world::WITNESS_V4.to_string()]).args(flags).args(&self.flags);
        if self.lab.has_guest() {
            // Under emulation an empty container alone takes 7 s, and many times that on a busy machine.
            command.arg("--timeout=900");
        }
        if !self.arguments.is_empty() {
            command.arg("--").args(&self.arguments);
        }
        command
    }

    /// Runs a static program of the lab's in the probe's place, without the product. Where only
    /// the product can start one, that is the place that the audit starts from.
    pub fn launch_command(&self, lab: &Lab, program: &str) -> Command {
        let engine = match self.target {
            Target::Local
            | Target::Ssh
            | Target::K8s
            | Target::Devcontainer
            | Target::Runner
            | Target::Wasi
            | Target::Jupyter
            | Target::Mcp => {
                return self.command(lab, program);
            }
            Target::Codex | Target::Srt => {
                let mut command = self.command(lab, &self.target.to_string());
                command
                    .args((self.target == Target::Codex).then_some("sandbox"))
                    .args(["--", program]);
                return command;
            }
            Target::Exec => return self.wrapper_command(lab, program),
            Target::Docker | Target::Gvisor => "docker",
            Target::Podman => "podman",
        };
        let mut command = self.command(lab, engine);
        command.args(["run", "--rm", "--volume", &format!("{program}:/program:ro")]);
        if self.target == Target::Gvisor {
            command.args(["--runtime", "runsc"]);
        }
        command.args(&self.arguments).arg("/program");
        command
    }

    /// The text of this testbed's snapshot, from its JSON report.
    pub fn snapshot(&self, report: &str) -> Result<String> {
        let by_guest = Variable::settled_by_guest().filter(|_| self.lab.has_guest());
        let settled = Vec::from_iter(by_guest.chain(self.pinned.iter().copied()));
        let varying = Variable::unsettled_checks(&settled).map(str::to_owned);
        snapshot::render(report, &varying.chain(self.unpinned.clone()).collect::<Vec<_>>())
    }

    /// How a JSON report's scenarios, and those of the fixed twin, differ from what the file says.
    pub fn scenario_differences(&self, lab: &Lab, report: &str) -> Result<Vec<String>> {
        let mut differences = Vec::new();
        let mut compare = |subject: &str, expected: &[String], report: &str| {
            let found = snapshot::present_scenarios(report)?;
            if BTreeSet::from_iter(&found) != BTreeSet::from_iter(expected) {
                differences.push(format!("{subject} is flagged for {found:?}, not {expected:?}"));
            }
            anyhow::Ok(())
        };
        if let Some(expected) = &self.scenarios {
            compare("it", expected, report)?;
        }
        if let Some(arguments) = self.fixed_arguments.clone() {
            compare("its fixed twin", &[], &Self { arguments, ..self.clone() }.audit(lab)?)?;
        }
        Ok(differences)
    }

    /// Makes a running lab ready for this testbed. Those with a guest can share one.
    pub fn prepare(&self, lab: &mut Lab) -> Result<()> {
        if self.environment.get("DOCKER_HOST").is_some_and(|host| host == world::ROOTLESS_DOCKER) {
            lab.start_rootless_docker()?;
        }
        match (self.engine(), self.image) {
            (Some(engine), Some(image)) => lab.load_image(engine, image)?,
            (Some(engine), None) => lab.start_engine(engine)?,
            (None, _) => {}
        }
        if let (Some(image), Some(directory)) = (self.image, &self.unpack) {
            lab.unpack_image(image, directory)?;
        }
        for need in &self.needs {
            match need {
                Need::Agents => lab.install_agents()?,
                Need::Apptainer => lab.install_apptainer()?,
                Need::Javascript => lab.install_javascript()?,
                Need::Wasm => lab.install_wasm()?,
                Need::Notebooks => lab.install_notebooks()?,
                _ => {}
            }
        }
        self.fixtures.iter().try_for_each(|name| lab.install_fixture(name))?;
        for name in &self.files {
            let path = Self::folder().join(name);
            let contents =
                fs::read(&path).with_context(|| format!("could not read {}", path.display()))?;
            lab.write(name, &contents)?;
            self.host.map_or(Ok(()), |host| lab.enter().host(host).write(name, &contents))?;
        }
        if let Some(script) = &self.setup {
            tools::run("run the set-up script", &mut lab.enter().script(script))?;
        }
        Ok(())
    }

    fn engine(&self) -> Option<Engine> {
        self.engine.or(match (self.target, self.user) {
            (Target::Docker | Target::Gvisor | Target::Devcontainer, _) => Some(Engine::Docker),
            (Target::Podman, User::Root) => Some(Engine::Podman),
            (Target::Podman, User::Admin) => Some(Engine::RootlessPodman),
            _ => None,
        })
    }

    fn wrapper_command(&self, lab: &Lab, program: &str) -> Command {
        let mut words = self.arguments.iter().map(|word| word.replace(PLACEHOLDER, program));
        let mut command = self.command(lab, &words.next().unwrap_or_default());
        command.args(words);
        if !self.arguments.iter().any(|word| word.contains(PLACEHOLDER)) {
            command.arg(program);
        }
        command
    }

    fn command(&self, lab: &Lab, program: &str) -> Command {
        let mut words = self.launcher.iter().map(String::as_str).chain([program]);
        let host = self.host.or((self.target == Target::Ssh).then_some(Host::Laptop));
        let entry = host.map_or(lab.enter(), |host| lab.enter().host(host));
        let mut command = entry.user(self.user).command(words.next().unwrap_or(program));
        command.args(words).envs(&self.environment);
        command
    }
}

/// Outside the virtual machine, the kernel is that of whoever runs the tests.
fn weakens_the_kernel(argument: &str) -> bool {
    let name = argument.split('=').next().unwrap_or_default();
    ["--privileged", "--cap-add", "--device"].contains(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINIMAL: &str = "description = 'A test.'\nlab = 'bare'\ntarget = 'local'\n";

    #[test]
    fn every_testbed_loads() {
        assert!(!Testbed::all().unwrap().is_empty());
    }

    #[test]
    fn unknown_keys_and_impossible_testbeds_are_refused() {
        assert!(Testbed::parse("test", MINIMAL).is_ok());
        for line in [
            "argumnets = []",
            "setup = 'true'",
            "user = 'admin'",
            "host = 'guest'",
            "unpack = '/srv'",
            "arguments = ['--cap-add=SYS_ADMIN']",
        ] {
            assert!(Testbed::parse("test", &format!("{MINIMAL}{line}")).is_err(), "{line}");
        }
    }
}
