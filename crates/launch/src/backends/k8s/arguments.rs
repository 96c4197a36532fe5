//! `[OPTIONS] POD | KIND/NAME | FILE [[KIND/]NAME]`

use std::{
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
    time::Duration,
};

use super::{files::Files, kind::Kind};
use crate::{Error, Result, TargetKind, backends::options, process::wait::Wait};

const AUDIT_FLAGS: [&str; 3] = ["--all-nodes", "--node-selector", "--parallel"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The namespace [default: the manifest's, or the context's]
    #[arg(long, short)]
    namespace: Option<String>,
    /// The container to audit, in a pod that has several
    #[arg(long, short, value_name = "NAME")]
    container: Option<String>,
    /// A manifest under any name; `-` is standard input
    #[arg(long, short, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    filename: Vec<String>,
    /// kubectl's context
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// kubectl's configuration
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    kubeconfig: Option<String>,
    /// The user for kubectl to impersonate
    #[arg(long = "as", value_name = "USER")]
    impersonated: Option<String>,
    /// Put the new pod on this node
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// A strategic merge patch for the new pod's workload. May be repeated
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    patch: Vec<String>,
    /// Audit a new pod like the running one
    #[arg(long)]
    copy: bool,
    /// Start the probe through the image's entrypoint, which may start the workload itself
    #[arg(long)]
    behind_entrypoint: bool,
    operands: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Arguments {
    pub(super) source: Source,
    /// The options that say which cluster to ask, and as whom.
    pub(super) connection: Vec<String>,
    pub(super) namespace: Option<String>,
    pub(super) container: Option<String>,
    pub(super) node: Option<String>,
    pub(super) patch_files: Vec<PathBuf>,
    /// Strategic merge patches, applied after those in files.
    pub patches: Vec<String>,
    pub(super) is_behind_entrypoint: bool,
    pub(super) files: Files,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Source {
    /// The pod itself is entered.
    Running(String),
    Live(Kind, String),
    /// A manifest, and which of its workloads.
    File(PathBuf, Option<String>),
}

impl Arguments {
    pub(super) fn parse(words: &[String]) -> Result<Self> {
        let name = |word: &'_ String| word.split('=').next().unwrap_or_default().to_owned();
        if let Some(flag) = words.iter().map(name).find(|name| AUDIT_FLAGS.contains(&&**name)) {
            return Err(Error::Usage(format!("put {flag} before `--`")));
        }
        let given: Options = options::parse(TargetKind::K8s, words)?;
        let connection = [
            ("--context", given.context),
            ("--kubeconfig", given.kubeconfig),
            ("--as", given.impersonated),
        ];
        let flag = |(name, value): (&str, Option<String>)| Some(format!("{name}={}", value?));
        let arguments = Self {
            source: Source::parse(given.filename, given.operands, given.copy)?,
            connection: connection.into_iter().filter_map(flag).collect(),
            namespace: given.namespace,
            container: given.container,
            node: given.node,
            patch_files: given.patch.into_iter().map(PathBuf::from).collect(),
            patches: Vec::new(),
            is_behind_entrypoint: given.behind_entrypoint,
            files: Files::default(),
        };
        let needs_copy = arguments.node.is_some()
            || arguments.is_behind_entrypoint
            || !arguments.patch_files.is_empty();
        if arguments.is_running() && needs_copy {
            return Err(usage(
                "takes --node, --patch and --behind-entrypoint only for a new pod: add --copy",
            ));
        }
        Ok(arguments)
    }

    pub fn is_running(&self) -> bool {
        matches!(self.source, Source::Running(_))
    }
}

impl Source {
    fn parse(mut files: Vec<String>, mut operands: Vec<String>, copies: bool) -> Result<Self> {
        if files.is_empty() && operands.first().is_some_and(|word| is_file(word)) {
            files.push(operands.remove(0));
        }
        let (kind, name) = match (files.as_slice(), operands.as_slice()) {
            ([file], [] | [_]) if !operands.iter().any(|word| is_file(word)) => {
                let path = if file == "-" { "/dev/stdin" } else { file };
                return Ok(Self::File(path.into(), operands.pop()));
            }
            ([], [operand]) => operand.split_once('/').unwrap_or(("pod", operand)),
            ([], []) => return Err(usage("needs a pod, a KIND/NAME or a manifest file")),
            _ => return Err(usage("takes one pod, one KIND/NAME or one manifest file")),
        };
        if !name.starts_with(|it: char| it.is_ascii_alphanumeric()) || name.contains('/') {
            return Err(usage(&format!("needs a name after `{}/`", kind.escape_default())));
        }
        let (shown, all) = (kind.escape_default(), Kind::list());
        match Kind::named(kind) {
            Some(Kind::Pod) if !copies => Ok(Self::Running(name.to_owned())),
            Some(kind) => Ok(Self::Live(kind, name.to_owned())),
            None => Err(usage(&format!("does not support the kind `{shown}`; it takes {all}"))),
        }
    }
}

/// A file in the working directory with no such extension could hide the pod of its name.
fn is_file(word: &str) -> bool {
    let extension = Path::new(word).extension().unwrap_or_default().to_ascii_lowercase();
    ["yaml", "yml", "json"].iter().any(|it| extension == *it)
        || word.starts_with(['/', '.'])
        || word.split_once('/').is_some_and(|it| Kind::named(it.0).is_none()) && may_exist(word)
}

/// A path whose `stat` hangs is taken for a file, and reading it then times out.
fn may_exist(word: &str) -> bool {
    let never = AtomicBool::new(false);
    Wait::new(Duration::from_secs(1), &never).on_path(word.as_ref(), Path::exists).unwrap_or(true)
}

fn usage(what: &str) -> Error {
    Error::Usage(format!("`k8s` {what}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(line: &str) -> Result<Source, String> {
        let parsed = Arguments::parse(&shell_words::split(line).unwrap());
        parsed.map(|it| it.source).map_err(|error| error.to_string())
    }

    #[test]
    fn an_operand_is_a_pod_a_workload_or_a_file() {
        let file =
            |path: &str, choice: Option<&str>| Source::File(path.into(), choice.map(Into::into));
        for (line, expected) in [
            ("web-0", Source::Running("web-0".into())),
            ("-n jobs po/web.1", Source::Running("web.1".into())),
            ("web --copy", Source::Live(Kind::Pod, "web".into())),
            ("deploy/web", Source::Live(Kind::Deployment, "web".into())),
            ("cronjobs.batch/nightly", Source::Live(Kind::CronJob, "nightly".into())),
            ("job/run.YAML", file("job/run.YAML", None)),
            ("app.yml job/run", file("app.yml", Some("job/run"))),
            ("-f - run", file("/dev/stdin", Some("run"))),
        ] {
            assert_eq!(source(line), Ok(expected), "{line}");
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (line, words) in [
            ("", "needs a pod"),
            ("a b", "takes one pod"),
            ("a.yaml b.yaml", "takes one pod"),
            ("service/web", "does not support the kind `service`"),
            ("pod/--all", "needs a name"),
            ("web --node n1", "add --copy"),
        ] {
            assert!(source(line).unwrap_err().contains(words), "{line}");
        }
    }
}
