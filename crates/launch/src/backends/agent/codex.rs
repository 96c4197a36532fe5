//! OpenAI's Codex, through `codex sandbox`.
//!
//! Unlike the agent, that command ignores a `sandbox_mode` in the settings and is read-only, unless
//! some layer has `default_permissions`. So the mode is read here, and passed as an option.

mod contents;

use std::{
    collections::BTreeMap,
    env, fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Deserialize;

use super::{Agent, Common, Invocation, Partial};
use crate::{
    Error, Result, Stage, TargetKind,
    backend::{Backend, Context},
    backends::options,
    process::executor::Executor,
    setup::{OwnFiles, Permissions, SettingsFile, Setup},
};

const TESTED: &str = "0.177";
const MAIN_FILE: &str = "config.toml";
const SYSTEM_FILE: &str = "/etc/codex/config.toml";
/// What the agent picks in a project that the user trusts.
const USUAL_MODE: &str = "workspace-write";
const SCOPE: &str = "This covers the commands that Codex runs in its sandbox. It does not cover those that \
    you approve or that a rule allows, nor its MCP servers.";

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// The permissions profile, such as :workspace [default: the one that your settings select]
    #[arg(long, short = 'P', value_name = "NAME")]
    permission_profile: Option<String>,
    /// Layer $CODEX_HOME/NAME.config.toml on your settings, as Codex does
    #[arg(long, short, value_name = "NAME")]
    profile: Option<String>,
    /// Override a setting, as Codex does. May be repeated
    #[arg(long, short, value_name = "KEY=VALUE")]
    config: Vec<String>,
    /// Enable a feature of Codex's. May be repeated
    #[arg(long, value_name = "FEATURE")]
    enable: Vec<String>,
    /// Disable a feature of Codex's. May be repeated
    #[arg(long, value_name = "FEATURE")]
    disable: Vec<String>,
    #[command(flatten)]
    common: Common,
}

pub(crate) fn parse(words: &[String]) -> Result<Arc<dyn Backend>> {
    let options: Options = options::parse(TargetKind::Codex, words)?;
    let common = options.common.clone();
    super::launcher(options, "codex", TESTED, common)
}

/// The keys of one settings file that select the sandbox.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Layer {
    default_permissions: Option<String>,
    sandbox_mode: Option<String>,
    projects: BTreeMap<PathBuf, Project>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Project {
    trust_level: String,
}

impl Layer {
    fn of(file: &SettingsFile) -> Result<Self> {
        let text = file.text.as_deref().unwrap_or_default();
        toml::from_str(text).map_err(|error| {
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            let line = before.split(|byte| *byte == b'\n').count();
            file.refusal(format!("line {line} is not valid TOML, or has a value of the wrong type"))
        })
    }

    fn selects(&self) -> Option<Permissions> {
        let mode = || self.sandbox_mode.clone().map(Permissions::Mode);
        self.default_permissions.clone().map(Permissions::Profile).or_else(mode)
    }
}

struct Settings {
    /// The one that `harden` revises.
    own: SettingsFile,
    paths: Vec<PathBuf>,
    /// The one that prevails comes first.
    layers: Vec<Layer>,
    /// The files of those layers, in that order.
    files: Vec<SettingsFile>,
}

fn home() -> PathBuf {
    let named = env::var_os("CODEX_HOME").filter(|dir| !dir.is_empty());
    let dir = named.map_or_else(|| super::home().join(".codex"), PathBuf::from);
    std::path::absolute(&dir).unwrap_or(dir)
}

/// The layer that one `--config` makes, if it selects the sandbox.
fn layer_of(option: &str) -> Option<Layer> {
    let (key, value) = option.split_once('=')?;
    let value = Some(value.trim().trim_matches(['"', '\'']).to_owned());
    match key.trim() {
        "sandbox_mode" => Some(Layer { sandbox_mode: value, ..Layer::default() }),
        "default_permissions" => Some(Layer { default_permissions: value, ..Layer::default() }),
        _ => None,
    }
}

impl Options {
    fn settings(&self, executor: Executor) -> Result<Settings> {
        let named = self.profile.iter().map(|name| home().join(format!("{name}.{MAIN_FILE}")));
        let mut paths = Vec::from_iter(named.chain([home().join(MAIN_FILE), SYSTEM_FILE.into()]));
        let read = |paths: &[PathBuf]| -> Result<Vec<_>> {
            paths.iter().map(|path| SettingsFile::read(path, executor)).collect()
        };
        let mut files = read(&paths)?;
        let users = files.iter().map(Layer::of).collect::<Result<Vec<_>>>()?;
        let own = files[0].clone();
        if self.profile.is_some() && own.text.is_none() {
            return Err(own.refusal("there is no such file"));
        }
        let projects = project_files(&users);
        let given =
            Layer { default_permissions: self.permission_profile.clone(), ..Layer::default() };
        let mut layers = vec![given];
        layers.extend(self.config.iter().rev().filter_map(|option| layer_of(option)));
        let of_projects = read(&projects)?;
        layers.extend(of_projects.iter().map(Layer::of).collect::<Result<Vec<_>>>()?);
        layers.extend(users);
        files.splice(..0, of_projects);
        paths.extend(projects.into_iter().filter(|path| path.exists()));
        Ok(Settings { own, paths, layers, files })
    }

    /// Those that do not select the sandbox.
    fn others(&self) -> Vec<String> {
        let config =
            Vec::from_iter(self.config.iter().filter(|it| layer_of(it).is_none()).cloned());
        let all = [
            ("--profile", Vec::from_iter(self.profile.clone())),
            ("--config", config),
            ("--enable", self.enable.clone()),
            ("--disable", self.disable.clone()),
        ];
        let pairs =
            all.into_iter().flat_map(|(name, all)| all.into_iter().map(move |it| (name, it)));
        pairs.flat_map(|(name, value)| [name.into(), value]).collect()
    }
}

/// From the working directory up to the repository's top, if the user trusts that project.
fn project_files(users: &[Layer]) -> Vec<PathBuf> {
    let here = env::current_dir().unwrap_or_default();
    let depth = here.ancestors().position(|dir| dir.join(".git").exists()).unwrap_or(0);
    let dirs = || here.ancestors().take(depth + 1);
    let trust = dirs().find_map(|dir| users.iter().find_map(|layer| layer.projects.get(dir)));
    let is_trusted = trust.is_some_and(|project| project.trust_level == "trusted");
    dirs().filter(|_| is_trusted).map(|dir| dir.join(".codex").join(MAIN_FILE)).collect()
}

/// A `CODEX_HOME` with this file in it, and a symlink to each other entry of the user's.
fn revised_home(stage: &Stage, name: &Path, text: &str) -> io::Result<PathBuf> {
    let dir = stage.private_dir()?;
    fs::write(dir.join(name), text)?;
    for entry in fs::read_dir(home()).into_iter().flatten().flatten() {
        if entry.file_name() != name && entry.file_name() != "tmp" {
            std::os::unix::fs::symlink(entry.path(), dir.join(entry.file_name()))?;
        }
    }
    Ok(dir)
}

impl Agent for Options {
    fn invocation(&self, revised: Option<&str>, context: Context) -> Result<Invocation> {
        let Settings { own, paths, layers, files } = self.settings(context.executor)?;
        let selected = layers.iter().find_map(Layer::selects);
        let texts = files
            .iter()
            .filter_map(|it| revised.filter(|_| it.path == own.path).or(it.text.as_deref()));
        let options = self.config.iter().rev().filter(|it| layer_of(it).is_none());
        let contents = contents::Contents::new(options.map(String::as_str).chain(texts));
        let profile = match &selected {
            _ if revised.is_some() => contents.default_profile(),
            Some(Permissions::Profile(name)) => Some(name.as_str()),
            _ => None,
        };
        let (scripts, proxy) = (contents.scripts(), contents.proxy_lists(profile));
        let arguments = [vec!["sandbox".into()], self.others()].concat();
        let notes = vec![SCOPE.into()];
        let mut invocation = Invocation { arguments, notes, ..Invocation::default() };
        invocation.own = OwnFiles { obeyed: paths, scripts, proxy, ..OwnFiles::default() };
        if let Some(text) = revised {
            let name = Path::new(own.path.file_name().unwrap_or_default());
            let dir = revised_home(context.stage, name, text).map_err(Error::Stage)?;
            invocation.variables.push(("CODEX_HOME", dir));
            return Ok(invocation);
        }
        if selected.is_none() {
            invocation.notes.push(format!(
                "No setting selects a sandbox, so this is Codex's `{USUAL_MODE}`, which it uses in a trusted project."
            ));
        }
        let is_given = self.config.iter().any(|option| layer_of(option).is_some());
        let options = match selected.unwrap_or(Permissions::Mode(USUAL_MODE.into())) {
            Permissions::Mode(mode) => vec!["--config".into(), format!("sandbox_mode={mode:?}")],
            Permissions::Profile(name) if self.permission_profile.is_some() || is_given => {
                vec!["--include-managed-config".into(), "--permission-profile".into(), name]
            }
            Permissions::Profile(_) => Vec::new(),
        };
        invocation.arguments.extend(options);
        Ok(invocation)
    }

    fn setup(&self, partial: Partial, executor: Executor) -> Result<Setup> {
        let Settings { own, layers, .. } = self.settings(executor)?;
        let selected = layers.iter().find_map(Layer::selects);
        let selected = selected.unwrap_or(Permissions::Mode(USUAL_MODE.into()));
        Ok(Setup::Codex(partial.with(own, self.others()), selected))
    }

    fn hint(&self) -> &'static str {
        "see whether `codex sandbox -- true` works with these settings. A profile must let Codex read \
         its own package, beside \":minimal\" = \"read\"; `sandaudit doctor` says what else it needs"
    }
}
