//! A `devcontainer.json`, and the copy of it that an audit starts a container from.

use std::{
    io,
    path::{Path, PathBuf},
};

use sandaudit_model::secrets::Redactor;
use serde_json::{Map, Value};

use crate::{
    Error, Result, Stage,
    configuration::scrubbed,
    process::executor::Executor,
    setup::{OwnFiles, SettingsFile, scripts},
};

const USUAL_PLACES: [&str; 2] = [".devcontainer/devcontainer.json", ".devcontainer.json"];
const ALONE: &str =
    "    depends_on: !reset []\n    ports: !reset []\n    container_name: !reset null\n";
const ON_HOST: &str = "initializeCommand";
const INSIDE: [&str; 5] = [
    "onCreateCommand",
    "updateContentCommand",
    "postCreateCommand",
    "postStartCommand",
    "postAttachCommand",
];

pub(super) struct File {
    pub settings: SettingsFile,
    keys: Map<String, Value>,
}

impl File {
    /// `revised` is taken for the file's text.
    pub fn read(
        workspace: &Path,
        named: Option<&Path>,
        revised: Option<&str>,
        executor: Executor,
    ) -> Result<Self> {
        let path = named.map_or_else(|| find(workspace), |path| Ok(path.into()))?;
        let path = std::path::absolute(&path).unwrap_or(path);
        let settings = SettingsFile::read(&path, executor)?;
        let text = revised.or(settings.text.as_deref());
        let text = text.ok_or_else(|| settings.refusal("there is no such file"))?;
        let keys =
            jsonc_parser::parse_to_serde_value(text, &Default::default()).map_err(|error| {
                settings
                    .refusal(format!("line {} is not valid in a JSON object", error.line_display()))
            })?;
        Ok(Self { settings, keys })
    }

    pub fn has(&self, key: &str) -> bool {
        self.keys.get(key).is_some_and(|value| !value.is_null())
    }

    /// How the CLI enters the container, which the engine does not know.
    pub fn entry_settings(&self) -> Value {
        let keys = ["remoteUser", "remoteEnv", "userEnvProbe"];
        let own = self.keys.clone().into_iter().filter(|(key, _)| keys.contains(&key.as_str()));
        scrubbed(&Map::from_iter(own).into())
    }

    pub fn uses_compose(&self) -> bool {
        self.has("dockerComposeFile")
    }

    /// What the user must know before anything is started.
    pub fn announcements(&self, runs_commands: bool, redactor: &Redactor) -> Vec<String> {
        let on_host = self.keys.get(ON_HOST).filter(|_| self.has(ON_HOST)).map(|command| {
            let shown = redactor.text(&scripts::line_of(command));
            let fate = if runs_commands { "is about to run" } else { "was not run, and would run" };
            format!("The file's {ON_HOST} {fate} on this machine, outside the container: {shown}")
        });
        let inside = Vec::from_iter(INSIDE.into_iter().filter(|key| self.has(key))).join(", ");
        let skipped = (!runs_commands && !inside.is_empty()).then(|| {
            format!(
                "The file's {inside} did not run, since that may change your workspace. If it sets up a \
                 firewall or fetches credentials, pass --run-commands, or --running for the container that you use."
            )
        });
        let alone = self.uses_compose().then(|| {
            "Compose starts only the dev container's service, and one whose network or volumes it names. \
             To have the others beside it, pass --running."
                .to_owned()
        });
        on_host.into_iter().chain(skipped).chain(alone).collect()
    }

    pub fn own_files(&self, workspace: &Path) -> OwnFiles {
        let root = Value::Object(self.keys.clone());
        let filled =
            |text: &str| text.replace("${localWorkspaceFolder}", &workspace.to_string_lossy());
        let mut scripts = scripts::run_by(&filled(&scripts::line_of(&root[ON_HOST])), workspace);
        let dir = self.settings.path.parent().unwrap_or(workspace);
        let named = [&root["build"]["dockerfile"], &root["dockerFile"], &root["dockerComposeFile"]];
        scripts.extend(named.into_iter().flat_map(strings).map(|it| dir.join(filled(it))));
        let words = Vec::from_iter(strings(&root["runArgs"]).flat_map(|it| it.splitn(2, '=')));
        let env_files = words.windows(2).filter(|pair| pair[0] == "--env-file");
        scripts.extend(env_files.map(|pair| workspace.join(filled(pair[1]))));
        let set_by = |key: &'static str| {
            let names = root[key].as_object().into_iter().flat_map(Map::keys);
            names.map(move |name| (name.clone(), key))
        };
        OwnFiles {
            obeyed: vec![self.settings.path.clone()],
            scripts,
            variables: set_by("containerEnv").chain(set_by("remoteEnv")).collect(),
            ..OwnFiles::default()
        }
    }

    /// Writes the copy. Its container takes `name`, and none of the user's.
    pub fn for_audit(&self, name: &str, runs_commands: bool, stage: &Stage) -> io::Result<PathBuf> {
        let mut keys = self.keys.clone();
        if !runs_commands {
            keys.remove(ON_HOST);
        }
        let (key, more) = match self.keys.get("service").filter(|_| self.uses_compose()) {
            // A second database could be started on the user's own data.
            Some(service) => {
                keys.insert("runServices".into(), Value::Array(vec![service.clone()]));
                let alone = format!("services:\n  {service}:\n{ALONE}");
                ("dockerComposeFile", stage.private_copy(&alone)?.to_string_lossy().into_owned())
            }
            // Of two names, the engines take the last.
            None => ("runArgs", format!("--name={name}")),
        };
        let mut list = match keys.remove(key) {
            Some(Value::Array(list)) => list,
            other => other.into_iter().filter(|value| !value.is_null()).collect(),
        };
        list.push(more.into());
        keys.insert(key.into(), list.into());
        stage.private_copy(&Value::Object(keys).to_string())
    }
}

fn find(workspace: &Path) -> Result<PathBuf> {
    let usual = USUAL_PLACES.into_iter().map(|name| workspace.join(name)).find(|it| it.exists());
    let entries = workspace.join(".devcontainer").read_dir().into_iter().flatten().flatten();
    let others = entries.map(|entry| entry.path().join("devcontainer.json"));
    let others = Vec::from_iter(others.filter(|path| path.exists()));
    let dir = workspace.display();
    match (usual, &others[..]) {
        (Some(path), _) => Ok(path),
        (None, [only]) => Ok(only.clone()),
        (None, []) => Err(Error::Usage(format!(
            "{dir} has no {}: name the workspace, or the file with --config",
            USUAL_PLACES.join(" or ")
        ))),
        _ => Err(Error::Usage(format!("{dir} has several dev containers: name one with --config"))),
    }
}

/// A string, or those in a list.
fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str)
}
