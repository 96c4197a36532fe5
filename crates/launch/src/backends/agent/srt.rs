//! Anthropic's sandbox runtime, `srt`.

use std::{path::PathBuf, sync::Arc};

use serde_json::Value;

use super::{Agent, Common, Invocation, Partial};
use crate::{
    Error, Result, TargetKind,
    backend::{Backend, Context},
    backends::options,
    process::executor::Executor,
    setup::{OwnFiles, ProxyLists, SRT_SOCKETS, SettingsFile, Setup},
};

const TESTED: &str = "0.0.84";
/// Under `network`.
const ALLOWLISTS: [&str; 3] = ["allowedDomains", "allowRead", "allowWrite"];
/// It runs these before the sandbox is closed.
const PROGRAMS: [&str; 4] = ["/bwrapPath", "/socatPath", "/ripgrep/command", "/seccomp/applyPath"];

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// The settings file [default: ~/.srt-settings.json]
    #[arg(long, short, value_name = "FILE")]
    settings: Option<String>,
    #[command(flatten)]
    common: Common,
}

pub(crate) fn parse(words: &[String]) -> Result<Arc<dyn Backend>> {
    let options: Options = options::parse(TargetKind::Srt, words)?;
    let common = options.common.clone();
    super::launcher(options, "srt", TESTED, common)
}

impl Options {
    /// Refuses what srt would refuse, in words that quote nothing.
    fn file(&self, executor: Executor) -> Result<SettingsFile> {
        let usual = || super::home().join(".srt-settings.json");
        let path = self.settings.as_ref().map_or_else(usual, PathBuf::from);
        let file = SettingsFile::read(&path, executor)?;
        match file.text.as_deref().map(serde_json::from_str::<serde_json::Value>) {
            None if self.settings.is_some() => Err(file.refusal("there is no such file")),
            Some(Err(error)) => Err(file.refusal(format!(
                "{error}. srt takes only plain JSON: no comments, trailing commas or byte order mark"
            ))),
            _ => Ok(file),
        }
    }

    fn naming(path: Option<String>) -> Vec<String> {
        path.into_iter().flat_map(|path| ["--settings".into(), path]).collect()
    }
}

/// Says so if the settings hide srt's own proxy, which then looks as if it were down.
fn hidden_proxy(settings: &Value) -> Option<String> {
    let list = |key: &str| {
        settings["filesystem"][key].as_array().into_iter().flatten().filter_map(Value::as_str)
    };
    let sockets = std::env::temp_dir().join(SRT_SOCKETS);
    let covers = |entry: &str| sockets.starts_with(entry.trim_end_matches("/**"));
    (list("denyRead").any(covers) && !list("allowRead").any(covers)).then(|| {
        format!(
            "filesystem.denyRead hides the socket of srt's own proxy, so that gives no answer. Add {sockets:?} \
             to filesystem.allowRead."
        )
    })
}

/// The strings in a list. An entry may also be an object with one or several under `path`.
fn entries(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(all) => all.iter().flat_map(entries).collect(),
        Value::Object(_) => entries(&value["path"]),
        _ => Vec::new(),
    }
}

fn own_files(path: PathBuf, settings: &Value) -> OwnFiles {
    let network = &settings["network"];
    let listed = |key: &'static str| {
        entries(&network[key]).into_iter().map(move |entry| (entry, format!("network.{key}")))
    };
    let programs = PROGRAMS.iter().filter_map(|key| settings.pointer(key)?.as_str());
    OwnFiles {
        obeyed: vec![path],
        scripts: programs.filter(|it| it.contains('/')).map(PathBuf::from).collect(),
        proxy: ProxyLists {
            allowed: ALLOWLISTS.into_iter().flat_map(listed).collect(),
            denied: entries(&network["deniedDomains"]),
        },
        ..OwnFiles::default()
    }
}

impl Agent for Options {
    fn invocation(&self, revised: Option<&str>, context: Context) -> Result<Invocation> {
        let file = self.file(context.executor)?;
        let copy = revised.map(|text| context.stage.private_copy(text)).transpose();
        let copy = copy.map_err(Error::Stage)?.map(|path| path.to_string_lossy().into_owned());
        let is_default = file.text.is_none() && copy.is_none();
        let note = format!("There is no {}, so srt used its defaults.", file.path.display());
        let text = revised.or(file.text.as_deref()).unwrap_or_default();
        let settings = serde_json::from_str(text).unwrap_or_default();
        let hidden = hidden_proxy(&settings);
        Ok(Invocation {
            arguments: Self::naming(copy.or(self.settings.clone())),
            own: own_files(file.path, &settings),
            notes: is_default.then_some(note).into_iter().chain(hidden).collect(),
            ..Invocation::default()
        })
    }

    fn setup(&self, partial: Partial, executor: Executor) -> Result<Setup> {
        Ok(Setup::Srt(partial.with(self.file(executor)?, Self::naming(self.settings.clone()))))
    }

    fn hint(&self) -> &'static str {
        "see whether `srt true` works with these settings. srt must be able to read its own package, \
         so list that under filesystem.allowRead if denyRead covers it; `sandaudit doctor` says what \
         else it needs"
    }
}
