//! A project as Compose resolves it. Only the fields named here are read, and the text is never
//! shown or saved: it holds every secret of the project's.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use sandaudit_model::{Resource as Limited, secrets::Redactor};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::client::Compose;
use crate::{Error, Result, engine::client::Client, process::session::Session};

const STEP: &str = "read the compose file";
pub(super) const UNSET: &str = "The Compose files use variables that are not set here, so what they would hold \
                     was not audited. `docker compose config` shows which.";
/// Compose's complaints of these kinds name keys and files. Others may quote a value.
const PLAIN_COMPLAINTS: [&str; 6] = [
    "yaml: line",
    "validating ",
    "no such service",
    "refers to undefined",
    "depends on undefined",
    "not found: stat",
];

/// One service, with every file merged and every variable filled in. Its strings are as a compose
/// file has them, with `$$` for `$`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServiceView {
    pub name: String,
    /// The names of the settings that it has.
    pub keys: BTreeSet<String>,
    /// In the long syntax: `type`, `source`, `target`, `read_only` and each type's options.
    pub volumes: Vec<Value>,
    /// Each is `PATH[:OPTIONS]`.
    pub tmpfs: Vec<String>,
    pub working_dir: Option<String>,
    pub user: Option<String>,
    pub ipc: Option<String>,
    pub cgroup: Option<String>,
    pub security_opt: Vec<String>,
    /// The names of its environment variables, with those of its `env_file`.
    pub variables: Vec<String>,
    /// On memory, CPU and processes, as Compose spells them.
    pub limits: BTreeMap<Limited, String>,
    /// The variables whose values are a path or a Unix socket's address, with those values.
    #[doc(hidden)]
    pub addresses: Vec<(String, String)>,
    #[doc(hidden)]
    pub devices: Vec<Value>,
    /// Whether `deploy` reserves any, such as GPUs.
    #[doc(hidden)]
    pub reserves_devices: bool,
    #[doc(hidden)]
    pub runtime: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Project {
    pub name: String,
    services: BTreeMap<String, Definition>,
    pub networks: BTreeMap<String, Resource>,
    pub volumes: BTreeMap<String, Resource>,
    /// The files use a variable that is not set.
    #[serde(skip)]
    pub has_blanks: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Resource {
    pub name: String,
    pub external: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Definition {
    pub image: Option<String>,
    pub entrypoint: Option<Vec<IgnoredAny>>,
    pub ports: Vec<IgnoredAny>,
    pub networks: BTreeMap<String, Option<Attachment>>,
    pub depends_on: BTreeMap<String, Value>,
    pub post_start: Vec<IgnoredAny>,
    pub tty: bool,
    pub restart: Option<String>,
    pub models: BTreeMap<String, IgnoredAny>,
    #[serde(skip)]
    keys: BTreeSet<String>,
    volumes: Vec<Value>,
    tmpfs: Vec<String>,
    working_dir: Option<String>,
    user: Option<String>,
    security_opt: Vec<String>,
    ipc: Option<String>,
    cgroup: Option<String>,
    cpu_quota: Option<f64>,
    cpu_period: Option<f64>,
    mem_limit: Value,
    cpus: Value,
    pids_limit: Value,
    deploy: Value,
    devices: Vec<Value>,
    runtime: Option<String>,
    /// The values serve to hide them in what the container prints, and to find sockets.
    pub environment: BTreeMap<String, Option<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Attachment {
    pub mac_address: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Keys {
    services: BTreeMap<String, BTreeMap<String, IgnoredAny>>,
}

impl Compose<'_> {
    pub(super) fn project(&self) -> Result<(Project, Definition)> {
        let name = &self.arguments.service;
        let mut project = self.configuration(None)?;
        if !project.services.contains_key(name) {
            // Naming a service turns its profile on.
            match self.configuration(Some(name)) {
                Ok(more) => {
                    project.services.extend(more.services);
                    project.networks.extend(more.networks);
                    project.volumes.extend(more.volumes);
                }
                Err(Error::Engine { output, .. }) if output.contains("no such service") => {}
                Err(error) => return Err(error),
            }
        }
        let Some(definition) = project.services.remove(name) else {
            let others = project.services.into_keys().collect::<Vec<_>>().join(", ");
            let name = self.client.redactor.name(name);
            return Err(Error::Usage(format!(
                "the project has no service `{name}`; it has {others}"
            )));
        };
        Ok((project, definition))
    }

    fn configuration(&self, service: Option<&str>) -> Result<Project> {
        let mut command = self.command();
        command.args(["config", "--format=json"]).args(service);
        let mut session = Session::start(&mut command)?;
        let json = self.client.finish(STEP, &mut session).map_err(|error| match error {
            Error::Engine { output, .. } => {
                let is_plain = |line: &&str| PLAIN_COMPLAINTS.iter().any(|it| line.contains(it));
                let output = output.lines().filter(is_plain).collect::<Vec<_>>().join("\n");
                Error::Engine { engine: "Compose", step: STEP, output }
            }
            other => other,
        })?;
        let mut project: Project = self.client.read(STEP, &json)?;
        project.has_blanks = session.has_said("variable is not set");
        let Keys { services } = self.client.read(STEP, &json)?;
        for (definition, keys) in project.services.values_mut().zip(services.into_values()) {
            definition.keys = keys.into_keys().collect();
        }
        Ok(project)
    }
}

impl Project {
    /// The services that have a running container.
    pub fn running(&self, client: Client) -> Result<Vec<String>> {
        let filter = format!("--filter=label=com.docker.compose.project={}", self.name);
        let question = ["ps", &filter, r#"--format={{.Label "com.docker.compose.service"}}"#];
        client.lines("list the project's containers", &question)
    }

    /// The other services that share a network with this one, and that stay up.
    pub fn beside(&self, own: &Definition) -> Vec<String> {
        let awaited = self.services.values().chain([own]).flat_map(|it| &it.depends_on);
        let one_shot =
            awaited.filter(|(_, how)| how["condition"] == "service_completed_successfully");
        let one_shot = BTreeSet::from_iter(one_shot.map(|(name, _)| name));
        let shares =
            |other: &Definition| other.networks.keys().any(|it| own.networks.contains_key(it));
        let others =
            self.services.iter().filter(move |(name, it)| shares(it) && !one_shot.contains(name));
        others.map(|(name, _)| name.clone()).collect()
    }
}

impl Definition {
    /// As a compose file has it.
    pub fn image_name(&self, project: &Project, service: &str) -> String {
        self.image.clone().unwrap_or_else(|| format!("{}-{service}", project.name))
    }

    /// An image that is missing is an error either way.
    pub fn has_entrypoint(&self, client: Client, image: &str) -> Result<bool> {
        let of_image = client.image_has_entrypoint(&literal(image))?;
        Ok(self.entrypoint.as_ref().map_or(of_image, |words| !words.is_empty()))
    }

    pub fn service(&self, name: &str) -> ServiceView {
        ServiceView {
            name: name.to_owned(),
            keys: self.keys.clone(),
            volumes: self.volumes.clone(),
            tmpfs: self.tmpfs.clone(),
            working_dir: self.working_dir.clone(),
            user: self.user.clone(),
            ipc: self.ipc.clone(),
            cgroup: self.cgroup.clone(),
            security_opt: self.security_opt.clone(),
            variables: self.environment.keys().cloned().collect(),
            limits: self.limits(),
            addresses: self.addresses(),
            devices: self.devices.clone(),
            reserves_devices: !self.deploy["resources"]["reservations"]["devices"].is_null(),
            runtime: self.runtime.clone(),
        }
    }

    fn addresses(&self) -> Vec<(String, String)> {
        let set = self.environment.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let named = set.filter(|(_, value)| value.starts_with('/') || value.starts_with("unix:"));
        named.map(|(name, value)| (name.clone(), literal(value))).collect()
    }

    fn limits(&self) -> BTreeMap<Limited, String> {
        let deployed = &self.deploy["resources"]["limits"];
        let settings = [
            (Limited::Memory, [&self.mem_limit, &deployed["memory"]]),
            (Limited::Cpu, [&self.cpus, &deployed["cpus"]]),
            (Limited::Processes, [&self.pids_limit, &deployed["pids"]]),
        ];
        let spelt = |(resource, values): (Limited, [&Value; 2])| {
            let value = values.into_iter().find(|value| !value.is_null())?;
            Some((resource, value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
        };
        let by_quota = self.cpu_quota.map(|quota| quota / self.cpu_period.unwrap_or(100_000.0));
        let by_quota = by_quota.map(|cores| (Limited::Cpu, cores.to_string()));
        by_quota.into_iter().chain(settings.into_iter().filter_map(spelt)).collect()
    }

    pub fn redactor(&self) -> Redactor {
        let set = self
            .environment
            .iter()
            .filter_map(|(name, value)| Some((name.clone(), literal(value.as_ref()?))));
        Redactor::knowing(set, &[])
    }
}

impl ServiceView {
    /// The host's paths that are mounted, each with its path inside.
    pub(crate) fn binds(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        let path = |value: &Value| value.as_str().map(|it| PathBuf::from(literal(it)));
        let binds = self.volumes.iter().filter(|it| it["type"] == "bind");
        binds.filter_map(move |it| path(&it["source"]).zip(path(&it["target"])))
    }

    /// The directories that the engine will make on the host: sources that are missing, and mount
    /// points inside other mounts. The deepest come first.
    pub(super) fn missing_dirs(&self, client: Client) -> Result<Vec<PathBuf>> {
        let tmpfs = self.tmpfs.iter().filter_map(|it| it.split(':').next());
        let points = self
            .volumes
            .iter()
            .filter_map(|it| it["target"].as_str())
            .chain(tmpfs)
            .chain(self.working_dir.as_deref());
        let nested = points.flat_map(|point| {
            self.binds().filter_map(move |(source, top)| {
                Some(source.join(Path::new(&literal(point)).strip_prefix(top).ok()?))
            })
        });
        let missing_above = |path: &Path| {
            let is_missing = |it: &&Path| {
                it.symlink_metadata().is_err_and(|it| it.kind() == std::io::ErrorKind::NotFound)
            };
            path.ancestors().take_while(is_missing).map(Path::to_owned).collect::<Vec<_>>()
        };
        let mut missing = Vec::new();
        for path in nested {
            missing.extend(client.on_path(&path, missing_above)?);
        }
        missing.sort_by(|one, other| other.cmp(one));
        Ok(missing)
    }
}

pub(super) fn literal(text: &str) -> String {
    text.replace("$$", "$")
}
