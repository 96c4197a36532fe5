//! Finds the user's workload. `kubectl` reads the YAML, so it means what it would in `apply`.

use std::{collections::BTreeMap, path::Path};

use sandaudit_model::secrets::Redactor;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;

use super::{
    api::objects,
    arguments::{Arguments, Source},
    files::usage,
    kind::Kind,
    kubectl::{Client, ClusterFault, first, parse_objects},
};
use crate::{Error, Result};

const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

/// A field of a manifest that the API server has yet to validate. One of the wrong type reads as
/// empty and hides none of the others. The server then refuses the pod, and names the field.
#[derive(Default)]
pub(super) struct Lenient<T>(T);

impl<'de, T: DeserializeOwned + Default> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        Value::deserialize(field).map(|value| Self(lenient(&value)))
    }
}

fn lenient<T: DeserializeOwned + Default>(value: &Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

type Text = Lenient<String>;
type List<T> = Lenient<Vec<Lenient<T>>>;

objects! {
    struct Header { api_version: Text, kind: Text, metadata: Lenient<Names>, spec: Lenient<Claims> }
    struct Names { name: Lenient<Option<String>>, generate_name: Text, namespace: Text }
    struct Claims { volume_claim_templates: Vec<IgnoredAny> }
    struct Containers { containers: List<Container>, init_containers: List<Container> }
    struct Container { name: Text, env: List<Variable> }
    struct Variable { name: Text, value: Text }
}

impl Header {
    fn workload_kind(&self) -> Option<Kind> {
        Kind::of(&self.api_version.0, &self.kind.0)
    }

    fn name(&self) -> &str {
        let Names { name, generate_name, .. } = &self.metadata.0;
        name.0.as_ref().unwrap_or(&generate_name.0)
    }

    fn title(&self) -> String {
        format!("{}/{}", self.kind.0.to_lowercase(), self.name())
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
    /// The whole workload.
    pub(super) object: Value,
}

impl WorkloadView {
    pub(super) fn find(arguments: &Arguments, client: Client) -> Result<Self> {
        let fetch = |kind: Kind, name: &str| {
            let resource = format!("{kind}.{}", kind.facts().1).to_lowercase();
            client.get_one("read the workload", &[resource.trim_end_matches('.'), name])
        };
        let read = |path: &Path| arguments.files.read(path, client.executor);
        let (mut object, others) = match &arguments.source {
            Source::Running(name) => (fetch(Kind::Pod, name)?, Vec::new()),
            Source::Live(kind, name) => (fetch(*kind, name)?, Vec::new()),
            Source::File(path, choice) => {
                choose(path, parse(path, read(path)?, client)?, choice.as_deref())?
            }
        };
        let files = arguments.patch_files.iter().map(|path| read(path));
        for patch in files.chain(arguments.patches.iter().map(|it| Ok(it.clone().into_bytes()))) {
            object = patched(&object, &patch?, client)?;
        }
        Self::of(&object, others, arguments)
    }

    pub(super) fn of(object: &Value, others: Vec<String>, arguments: &Arguments) -> Result<Self> {
        let header: Header = lenient(object);
        let title = header.title();
        let kind =
            header.workload_kind().ok_or_else(|| usage(format!("{title} is not a workload")))?;
        let template = kind.facts().2.iter().fold(object, |value, key| &value[key]);
        let map = |key| {
            let map = template["metadata"][key].as_object().into_iter().flatten();
            let pair = |(name, value): (&String, &Value)| match value {
                Value::String(value) => Ok((name.clone(), value.clone())),
                _ => Err(usage(format!("in {key}, the value of `{name}` needs quotes"))),
            };
            map.map(pair).collect::<Result<BTreeMap<_, _>>>()
        };
        let (labels, annotations) = (map("labels")?, map("annotations")?);
        if !header.spec.0.volume_claim_templates.is_empty() {
            let message =
                format!("each pod of {title} has volumes of its own: name one of its pods");
            return Err(usage(message));
        }
        let Containers { containers, .. } = lenient(&template["spec"]);
        let names: Vec<String> = containers.0.into_iter().map(|Lenient(it)| it.name.0).collect();
        let default = annotations.get(DEFAULT_CONTAINER).filter(|name| names.contains(name));
        let wanted = arguments.container.as_ref().or(default);
        let is_wanted = |name: &&String| !name.is_empty() && wanted.is_none_or(|it| it == *name);
        let container = names.iter().find(is_wanted).ok_or_else(|| match wanted {
            Some(name) => {
                usage(format!("{title} has no container `{name}`, only {}", names.join(", ")))
            }
            None => usage(format!("{title} has no container with a name")),
        })?;
        let namespace = match (header.metadata.0.namespace.0.as_str(), &arguments.namespace) {
            (own, Some(asked)) if !own.is_empty() && own != asked => {
                return Err(usage(format!("the manifest's namespace is `{own}`, not `{asked}`")));
            }
            (own, asked) => asked.as_deref().unwrap_or(own),
        };
        Ok(Self {
            kind: kind.to_string(),
            name: header.name().to_owned(),
            namespace: namespace.to_owned(),
            container: container.clone(),
            template_path: kind.facts().2.iter().map(ToString::to_string).collect(),
            spec: template["spec"].clone(),
            object: object.clone(),
            labels,
            annotations,
            others,
        })
    }

    pub(super) fn title(&self) -> String {
        format!("{}/{}", self.kind.to_lowercase(), self.name)
    }

    pub(super) fn secrets(&self) -> Redactor {
        let Containers { containers, init_containers } = lenient(&self.spec);
        let containers = containers.0.into_iter().chain(init_containers.0);
        let variables = containers.flat_map(|Lenient(container)| container.env.0);
        let pairs = variables.map(|Lenient(it)| (it.name.0, it.value.0));
        Redactor::knowing(pairs, &[]).showing([self.name.as_str()])
    }
}

fn parse(path: &Path, text: Vec<u8>, client: Client) -> Result<Vec<Value>> {
    let (step, words) =
        ("read it", ["patch", "--local", "--output=json", "--type=merge", "--patch={}"]);
    let printed = client.feed(step, &words, text);
    parse_objects(step, &printed.map_err(|error| bad_input(&path.display().to_string(), error))?)
}

fn patched(object: &Value, patch: &[u8], client: Client) -> Result<Value> {
    // On the command line, others could read it.
    let file =
        tempfile::NamedTempFile::new().and_then(|it| std::fs::write(&it, patch).map(|()| it));
    let file = file.map_err(Error::Stage)?;
    let (step, option) = ("apply it", format!("--patch-file={}", file.path().display()));
    let words = ["patch", "--local", "--output=json", "--type=strategic", &option];
    let printed = client.feed(step, &words, object.to_string().into_bytes());
    first(step, parse_objects(step, &printed.map_err(|error| bad_input("the patch", error))?)?)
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
    let cause = cause.replace("error parsing STDIN: ", "");
    usage(format!("{name}: {}", cause.trim_end_matches([' ', ':'])))
}

/// The workload, and the titles of the rest.
fn choose(path: &Path, mut all: Vec<Value>, choice: Option<&str>) -> Result<(Value, Vec<String>)> {
    let is_chosen = |header: &Header| match choice.map(|it| it.split_once('/').ok_or(it)) {
        Some(Ok((kind, name))) => {
            Kind::named(kind) == header.workload_kind() && name == header.name()
        }
        Some(Err(name)) => name == header.name(),
        None => true,
    };
    let mut headers: Vec<Header> = all.iter().map(lenient).collect();
    let workloads = headers.iter().enumerate().filter(|it| it.1.workload_kind().is_some());
    let titles = workloads.clone().map(|it| it.1.title()).collect::<Vec<_>>().join(", ");
    let chosen: Vec<usize> = workloads.filter(|it| is_chosen(it.1)).map(|it| it.0).collect();
    let path = path.display();
    match chosen[..] {
        [index] => {
            headers.remove(index);
            Ok((all.remove(index), headers.iter().map(Header::title).collect()))
        }
        _ if titles.is_empty() => {
            Err(usage(format!("{path} holds no workload: none of {}", Kind::list())))
        }
        _ => Err(usage(format!("{path} holds {titles}: name one of them after it"))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_malformed_variable_hides_no_other_secret() {
        let env = json!(["A=b", {"name": "PORT", "value": 80}, {"name": "API_TOKEN", "value": "invented-4f9a2c"}]);
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [7, {"name": "app", "env": env}]}});
        let arguments = Arguments::parse(&["web".into()]).unwrap();
        let workload = WorkloadView::of(&pod, Vec::new(), &arguments).unwrap();
        assert!(!workload.secrets().text("got invented-4f9a2c").contains("4f9a2c"));
    }
}
