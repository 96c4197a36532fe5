//! Finds the user's workload. `kubectl` reads the YAML, so it means what it would in `apply`.

use std::{
    collections::BTreeMap,
    io::Read,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use sandaudit_model::secrets::Redactor;
use serde_json::Value;
use strum::{IntoEnumIterator, VariantNames};

use super::{
    arguments::{Arguments, Source},
    items,
    kubectl::{Caller, ClusterFault, first, objects},
    text,
};
use crate::Error;

const LARGEST_FILE: u64 = 16 << 20;
const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumIter, strum::VariantNames)]
pub(super) enum Kind {
    Pod,
    Job,
    CronJob,
    Deployment,
    ReplicaSet,
    DaemonSet,
    StatefulSet,
}

impl Kind {
    /// In any spelling that `kubectl` takes.
    pub fn named(word: &str) -> Option<Self> {
        let word = word.split('.').next()?.to_lowercase();
        Self::iter().find(|kind| {
            let name = kind.to_string().to_lowercase();
            word == name || word == name + "s" || word == kind.facts().0
        })
    }

    pub fn list() -> String {
        Self::VARIANTS.join(", ")
    }

    /// Its short name, its API group, and the way to its pod's template.
    fn facts(self) -> (&'static str, &'static str, &'static [&'static str]) {
        let template = &["spec", "template"];
        match self {
            Self::Pod => ("po", "", &[]),
            Self::Job => ("job", "batch", template),
            Self::CronJob => ("cj", "batch", &["spec", "jobTemplate", "spec", "template"]),
            Self::Deployment => ("deploy", "apps", template),
            Self::ReplicaSet => ("rs", "apps", template),
            Self::DaemonSet => ("ds", "apps", template),
            Self::StatefulSet => ("sts", "apps", template),
        }
    }

    /// Others' kinds may have the same names.
    fn of(object: &Value) -> Option<Self> {
        let group = text(&object["apiVersion"]).rsplit_once('/').map_or("", |it| it.0);
        Self::iter().find(|it| object["kind"] == it.to_string() && it.facts().1 == group)
    }
}

/// The workload that a `k8s` target names, with its patches applied.
#[derive(Clone)]
#[non_exhaustive]
pub struct WorkloadView {
    /// Such as `Deployment`.
    pub kind: String,
    pub name: String,
    pub namespace: String,
    /// The one that is audited.
    pub container: String,
    /// The keys that lead to the pod's template. A Pod has none.
    pub template_path: Vec<String>,
    pub labels: BTreeMap<String, String>,
    /// The pod's whole specification, with any secrets that its variables hold.
    pub spec: Value,
    pub(super) annotations: BTreeMap<String, String>,
    /// The rest of the manifest, each as `kind/name`.
    pub(super) others: Vec<String>,
    /// The pod as the cluster has it, if it is one.
    pub(super) status: Value,
    pub(super) uid: String,
}

impl WorkloadView {
    pub(super) fn find(arguments: &Arguments, caller: Caller) -> Result<Self, Error> {
        let fetch = |kind: Kind, name: &str| {
            let resource = format!("{kind}.{}", kind.facts().1).to_lowercase();
            let step = "read the workload";
            first(step, caller.get(step, &[resource.trim_end_matches('.'), name])?)
        };
        let (mut object, others) = match &arguments.source {
            Source::Running(name) => (fetch(Kind::Pod, name)?, Vec::new()),
            Source::Live(kind, name) => (fetch(*kind, name)?, Vec::new()),
            Source::File(path, choice) => choose(
                path,
                parse(path, arguments.files.read(path, caller)?, caller)?,
                choice.as_deref(),
            )?,
        };
        let files = arguments.patch_files.iter().map(|path| arguments.files.read(path, caller));
        for patch in files.chain(arguments.patches.iter().map(|it| Ok(it.clone().into_bytes()))) {
            object = patched(&object, &patch?, caller)?;
        }
        Self::of(&object, others, arguments)
    }

    pub(super) fn of(
        object: &Value,
        others: Vec<String>,
        arguments: &Arguments,
    ) -> Result<Self, Error> {
        let kind =
            Kind::of(object).ok_or_else(|| usage(format!("{} is no workload", title(object))))?;
        let template = kind.facts().2.iter().fold(object, |value, key| &value[key]);
        let map = |key| {
            let map = template["metadata"][key].as_object().into_iter().flatten();
            let pair = |(name, value): (&String, &Value)| match value {
                Value::String(value) => Ok((name.clone(), value.clone())),
                _ => Err(usage(format!("in {key}, the value of `{name}` needs quotes"))),
            };
            map.map(pair).collect::<Result<BTreeMap<_, _>, _>>()
        };
        let (labels, annotations) = (map("labels")?, map("annotations")?);
        if items(&object["spec"]["volumeClaimTemplates"]).next().is_some() {
            let title = title(object);
            return Err(usage(format!(
                "each pod of {title} has volumes of its own: name one of its pods"
            )));
        }
        let names: Vec<&str> =
            items(&template["spec"]["containers"]).map(|it| text(&it["name"])).collect();
        let default = annotations.get(DEFAULT_CONTAINER).filter(|it| names.contains(&it.as_str()));
        let wanted = arguments.container.as_ref().or(default).map(String::as_str);
        let Some(container) =
            names.iter().find(|name| !name.is_empty() && wanted.is_none_or(|it| it == **name))
        else {
            return Err(usage(match wanted {
                Some(name) => format!(
                    "{} has no container `{name}`, only {}",
                    title(object),
                    names.join(", ")
                ),
                None => format!("{} has no container with a name", title(object)),
            }));
        };
        let namespace = match (text(&object["metadata"]["namespace"]), &arguments.namespace) {
            (own, Some(asked)) if !own.is_empty() && own != asked => {
                return Err(usage(format!("the manifest's namespace is `{own}`, not `{asked}`")));
            }
            (own, asked) => asked.as_deref().unwrap_or(own),
        };
        Ok(Self {
            kind: kind.to_string(),
            name: name(object).to_owned(),
            namespace: namespace.to_owned(),
            container: (*container).to_owned(),
            template_path: kind.facts().2.iter().map(ToString::to_string).collect(),
            spec: template["spec"].clone(),
            status: object["status"].clone(),
            uid: text(&object["metadata"]["uid"]).to_owned(),
            labels,
            annotations,
            others,
        })
    }

    pub(super) fn title(&self) -> String {
        format!("{}/{}", self.kind.to_lowercase(), self.name)
    }

    pub(super) fn secrets(&self) -> Redactor {
        let containers = items(&self.spec["containers"]).chain(items(&self.spec["initContainers"]));
        let variables = containers.flat_map(|it| items(&it["env"]));
        Redactor::knowing(
            variables.map(|it| (text(&it["name"]).into(), text(&it["value"]).into())),
            &[],
        )
        .showing([self.name.as_str()])
    }
}

/// The files that a target and its copies have read. A pipe can be read only once.
#[derive(Clone, Default)]
pub(super) struct Files(Arc<Mutex<BTreeMap<PathBuf, Vec<u8>>>>);

impl Files {
    fn read(&self, path: &Path, caller: Caller) -> Result<Vec<u8>, Error> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(path) {
            known.insert(path.to_owned(), caller.executor.on_path(path, read)??);
        }
        Ok(known[path].clone())
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let (mut bytes, shown) = (Vec::new(), path.display());
    let read =
        std::fs::File::open(path).and_then(|it| it.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    match read.map_err(|error| usage(format!("could not read {shown}: {error}")))? as u64 {
        0 => Err(usage(format!("{shown} is empty"))),
        1..=LARGEST_FILE => Ok(bytes),
        _ => Err(usage(format!("{shown} is larger than the limit of {} MiB", LARGEST_FILE >> 20))),
    }
}

fn parse(path: &Path, text: Vec<u8>, caller: Caller) -> Result<Vec<Value>, Error> {
    let (step, words) =
        ("read it", ["patch", "--local", "--output=json", "--type=merge", "--patch={}"]);
    let printed = caller.feed(step, &words, text);
    objects(step, &printed.map_err(|error| bad_input(&path.display().to_string(), error))?)
}

fn patched(object: &Value, patch: &[u8], caller: Caller) -> Result<Value, Error> {
    // On the command line, others could read it.
    let file =
        tempfile::NamedTempFile::new().and_then(|it| std::fs::write(&it, patch).map(|()| it));
    let file = file.map_err(Error::Stage)?;
    let (step, option) = ("apply it", format!("--patch-file={}", file.path().display()));
    let words = ["patch", "--local", "--output=json", "--type=strategic", &option];
    let printed = caller.feed(step, &words, object.to_string().into_bytes());
    first(step, objects(step, &printed.map_err(|error| bad_input("the patch", error))?)?)
}

/// `kubectl` quotes a whole document that it cannot decode.
fn bad_input(name: &str, error: Error) -> Error {
    if ClusterFault::of(&error).is_none() {
        return error;
    }
    let message = error.to_string();
    let cause = [" in '", "map[", "{\""]
        .iter()
        .fold(&*message, |it, mark| it.split(mark).next().unwrap_or(it));
    usage(format!(
        "{name}: {}",
        cause.replace("error parsing STDIN: ", "").trim_end_matches([' ', ':'])
    ))
}

/// The workload, and the titles of the rest.
fn choose(
    path: &Path,
    mut all: Vec<Value>,
    choice: Option<&str>,
) -> Result<(Value, Vec<String>), Error> {
    let is_chosen = |object: &Value| match choice.map(|it| it.split_once('/').ok_or(it)) {
        Some(Ok((kind, wanted))) => Kind::named(kind) == Kind::of(object) && wanted == name(object),
        Some(Err(wanted)) => wanted == name(object),
        None => true,
    };
    let workloads = all.iter().enumerate().filter(|it| Kind::of(it.1).is_some());
    let titles = workloads.clone().map(|it| title(it.1)).collect::<Vec<_>>().join(", ");
    let chosen: Vec<usize> = workloads.filter(|it| is_chosen(it.1)).map(|it| it.0).collect();
    let path = path.display();
    match chosen[..] {
        [index] => Ok((all.remove(index), all.iter().map(title).collect())),
        _ if titles.is_empty() => {
            Err(usage(format!("{path} holds no workload: none of {}", Kind::list())))
        }
        _ => Err(usage(format!("{path} holds {titles}: name one of them after it"))),
    }
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or(text(&object["metadata"]["generateName"]))
}

fn title(object: &Value) -> String {
    format!("{}/{}", text(&object["kind"]).to_lowercase(), name(object))
}

fn usage(message: String) -> Error {
    Error::Usage(message.chars().filter(|it| !it.is_control()).collect())
}
