//! Changes as a `devcontainer.json`.
//!
//! The file's keys are turned into the options of `run` that they stand for, and changed as those
//! are. Then each option that went is taken out of its key, and each new one is put into one.

use jsonc_parser::cst::CstObject;
use sandaudit_catalogue::Dialect;
use sandaudit_launch::{
    RunLine, RunOption, Target, TargetKind,
    setup::{DevSetup, Revision},
};
use sandaudit_model::Resource;
use serde_json::Value;

use super::{Revisable, Revised, json, shown};
use crate::{Change, Configuration, EngineSetup, Fix, Ids, Mount, Storage};

const LISTS: [(&str, &str); 3] =
    [("mounts", "--mount"), ("capAdd", "--cap-add"), ("securityOpt", "--security-opt")];
const VARIABLES: [&str; 2] = ["containerEnv", "remoteEnv"];

/// Where an option is written.
enum Origin {
    /// These entries of a list.
    List(&'static str, std::ops::Range<usize>),
    Variable(&'static str, String),
    Key(&'static str),
    Workspace,
}

pub(super) struct DevContainer {
    setup: DevSetup,
    engine: EngineSetup,
    origins: Vec<(Origin, Vec<RunOption>)>,
}

fn option(name: &str, value: impl ToString) -> RunOption {
    RunOption { name: name.into(), value: Some(value.to_string()) }
}

/// `None` unless these are whole options.
fn run_line(words: &[Value]) -> Option<RunLine> {
    let words = words.iter().filter_map(Value::as_str).chain(["image"]).map(String::from);
    let line = Target::new(TargetKind::Docker, words.collect()).ok()?.run_line()?;
    (!line.has_command).then_some(line)
}

/// An entry of `mounts` is the value of `--mount`, or its fields.
fn text_of(entry: &Value) -> String {
    let field = |key: &str| Some(format!("{key}={}", entry[key].as_str()?));
    let fields = || Vec::from_iter(["type", "source", "target"].into_iter().filter_map(field));
    entry.as_str().map_or_else(|| fields().join(","), String::from)
}

impl DevContainer {
    pub fn new(setup: DevSetup) -> Option<Self> {
        let file = &setup.resolved;
        let list = |key: &str| file[key].as_array().map(Vec::as_slice).unwrap_or_default();
        let mut origins = Vec::new();
        origins
            .extend(setup.mount.iter().map(|it| (Origin::Workspace, vec![option("--mount", it)])));
        for (key, name) in LISTS {
            let entries = list(key).iter().enumerate();
            origins.extend(
                entries.map(|(at, it)| {
                    (Origin::List(key, at..at + 1), vec![option(name, text_of(it))])
                }),
            );
        }
        for key in VARIABLES {
            for (name, value) in file[key].as_object().into_iter().flatten() {
                let pair = format!("{name}={}", value.as_str().unwrap_or_default());
                origins.push((Origin::Variable(key, name.clone()), vec![option("--env", pair)]));
            }
        }
        if file["privileged"] == true {
            let privileged = RunOption { name: "--privileged".into(), value: None };
            origins.push((Origin::Key("privileged"), vec![privileged]));
        }
        let (words, mut at) = (list("runArgs"), 0);
        while at < words.len() {
            let parse = |end: usize| Some((end, run_line(words.get(at..end)?)?.options));
            let (end, options) =
                parse(at + 1).or_else(|| parse(at + 2)).unwrap_or((at + 1, Vec::new()));
            origins.push((Origin::List("runArgs", at..end), options));
            at = end;
        }
        let mut line = run_line(&[])?;
        line.engine = setup.engine;
        line.options = origins.iter().flat_map(|(_, options)| options.clone()).collect();
        Some(Self { setup, engine: EngineSetup(line), origins })
    }

    fn take_out(root: &CstObject, origin: &Origin) {
        match origin {
            Origin::List(key, range) => {
                let entries = root.array_value(key).map(|list| list.elements()).unwrap_or_default();
                entries.into_iter().take(range.end).skip(range.start).for_each(|it| it.remove());
            }
            Origin::Variable(key, name) => {
                root.object_value(key).iter().for_each(|table| json::remove(table, name));
            }
            Origin::Key(key) => json::remove(root, key),
            Origin::Workspace => json::set(root, "workspaceMount", ""),
        }
    }

    fn put_in(&self, root: &CstObject, option: &RunOption) {
        let value = option.value.as_deref().unwrap_or_default();
        let mount = EngineSetup::mount_of(option).filter(|_| !value.contains('"'));
        match (option.name.as_str(), mount) {
            ("--user", _) => {
                ["containerUser", "remoteUser"]
                    .into_iter()
                    .for_each(|key| json::set(root, key, value));
                json::set(root, "updateRemoteUserUID", false);
            }
            ("--env", _) if let Some((name, value)) = value.split_once('=') => {
                json::set(&root.object_value_or_set("containerEnv"), name, value);
            }
            (
                "--mount" | "--volume",
                Some(Mount { storage: Storage::Host(source), target, read_only }),
            ) if !format!("{}{}", source.display(), target.display()).contains(',') => {
                let source = portable(&source, &self.setup.workspace, "localWorkspaceFolder");
                let target = portable(&target, &self.setup.folder, "containerWorkspaceFolder");
                let mode = if read_only { ",readonly" } else { "" };
                let entry = format!("type=bind,source={source},target={target}{mode}");
                json::append(&root.array_value_or_set("mounts"), entry.into());
            }
            ("--tmpfs", Some(Mount { target, .. })) => {
                let modes = value.split_once(':').map(|it| it.1).unwrap_or_default();
                let target = portable(&target, &self.setup.folder, "containerWorkspaceFolder");
                json::append(
                    &root.array_value_or_set("runArgs"),
                    format!("--tmpfs={target}:{modes}").into(),
                );
            }
            _ => {
                let list = root.array_value_or_set("runArgs");
                option.words().into_iter().for_each(|word| json::append(&list, word.into()));
            }
        }
    }
}

/// Spells a path in the workspace by a variable, so that the file serves in any checkout.
fn portable(path: &std::path::Path, workspace: &std::path::Path, variable: &str) -> String {
    match path.strip_prefix(workspace) {
        Ok(below) => format!("${{{variable}}}/{}", below.display()).trim_end_matches('/').into(),
        Err(_) => path.display().to_string(),
    }
}

impl Configuration for DevContainer {
    fn mounts(&self) -> Vec<Mount> {
        self.engine.mounts()
    }

    fn limit(&self, resource: Resource) -> Option<u64> {
        self.engine.limit(resource)
    }

    fn variables(&self) -> Vec<(String, String)> {
        self.engine.variables()
    }

    fn fix(&self, changes: &[Change], user: Option<Ids>) -> Fix {
        let text = self.setup.file.text.as_deref().unwrap_or_default();
        let mut options = match self.engine.fix(changes, user) {
            Fix::Arguments(line) => line.options,
            Fix::Override(_) => Vec::new(),
        };
        // The CLI would fill in a variable in a name that the sandbox has chosen.
        options
            .retain(|it| self.engine.0.options.contains(it) || !it.words().concat().contains("${"));
        let text = json::edit(text, |root| {
            // From the last, so that the entries of a list keep their places.
            for (origin, own) in self.origins.iter().rev() {
                match own.iter().all(|it| options.contains(it)) {
                    true => own.iter().for_each(|kept| {
                        options.iter().position(|it| it == kept).map(|at| options.remove(at));
                    }),
                    false => Self::take_out(root, origin),
                }
            }
            options.iter().for_each(|option| self.put_in(root, option));
        });
        super::parts::fix_of(text, Vec::new())
    }

    fn revisable(&self) -> Option<&dyn Revisable> {
        Some(self)
    }
}

impl Revisable for DevContainer {
    fn dialect(&self) -> Dialect {
        Dialect::DevContainer
    }

    fn revised(&self, revision: &Revision) -> Revised {
        shown::file(&self.setup.file, &revision.settings, json::parse)
    }

    fn has_rules(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use sandaudit_launch::{Engine, setup::SettingsFile};

    use super::*;

    #[test]
    fn each_change_goes_to_its_own_key_and_the_rest_stays() {
        let text = "{\r\n  // why\r\n  \"runArgs\": [\"--net\", \"host\", \"-it\", \"--pid=host\"],\r\n  \
            \"mounts\": [{\"type\": \"bind\", \"source\": \"/a\", \"target\": \"/a\"}],\r\n  \
            \"remoteEnv\": {\"A\": \"1\", \"TOKEN\": \"2\"},\r\n}\r\n";
        let setup = DevSetup {
            file: SettingsFile { path: "devcontainer.json".into(), text: Some(text.into()) },
            engine: Engine::Docker,
            resolved: json::parse(text).unwrap(),
            workspace: "/h/p".into(),
            folder: "/w".into(),
            mount: Some("type=bind,source=/h/p,target=/w".into()),
        };
        let changes = [
            Change::NoNetwork,
            Change::Unset("TOKEN".into()),
            Change::Unmount("/a".into()),
            Change::MountPart { target: "/w/.git".into(), writable: false },
            Change::CoverFile("/w/${localEnv:HOME}".into()),
        ];
        let fix = DevContainer::new(setup).unwrap().fix(&changes, None);
        let new = crate::revised::revision(&fix).unwrap().settings;
        assert!(
            new.starts_with("{\r\n  // why\r\n") && !new.replace("\r\n", "").contains('\n'),
            "{new}"
        );
        let pin = "type=bind,source=${localWorkspaceFolder}/.git,target=${containerWorkspaceFolder}/.git,readonly";
        let expected = serde_json::json!({
            "runArgs": ["-it", "--pid=host", "--network=none"],
            "mounts": [pin],
            "remoteEnv": {"A": "1"},
        });
        assert_eq!(json::parse(&new).unwrap(), expected);
    }
}
