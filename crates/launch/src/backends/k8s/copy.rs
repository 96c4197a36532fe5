//! From the user's pod to one that is confined alike and does none of its work.
//!
//! The copy must keep every field, known here or not, so it is edited as JSON.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};

use super::WorkloadView;

/// On everything that an audit makes.
pub(super) const LABEL: &str = "sandaudit/run";
/// No controller knows this condition, so the pod never becomes ready.
const GATE: &str = "sandaudit/never-ready";
const APPARMOR: &str = "container.apparmor.security.beta.kubernetes.io/";
const ARCHITECTURE: &str = "kubernetes.io/arch";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
/// The starts of annotations that describe another object, that would make the cluster take the
/// copy for a static pod's, or that would give it the address of a pod that is running.
const STALE_ANNOTATIONS: &str = include_str!("stale-annotations.txt");

#[derive(Clone)]
pub(super) struct Template {
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    /// With one container.
    pub spec: Value,
    pub left_out: Vec<String>,
    /// The node that the user's pod names.
    pub node: Option<String>,
    /// The user's pod takes a port of its node's.
    pub publishes_ports: bool,
}

/// What differs between the pods that are made from one template.
pub(super) struct PodOptions<'a> {
    pub name: &'a str,
    pub run: &'a str,
    pub node: Option<&'a str>,
    /// As in a node's label.
    pub architecture: &'a str,
    pub lifetime: Duration,
    pub words: &'a [String],
    pub is_behind_entrypoint: bool,
}

impl Template {
    pub fn of(workload: &WorkloadView) -> Self {
        let (mut spec, mut left_out) = (workload.spec.clone(), Vec::new());
        let mut container = Value::Null;
        for (key, role) in [
            ("initContainers", "the init container"),
            ("containers", "the container"),
            ("ephemeralContainers", "the ephemeral container"),
        ] {
            for other in items(&take(&mut spec, key)) {
                let role = if other["restartPolicy"] == "Always" { "the sidecar" } else { role };
                match other["name"].as_str().unwrap_or_default() {
                    name if key == "containers" && name == workload.container => {
                        container = other.clone()
                    }
                    name => left_out.push(format!("{role} `{name}`")),
                }
            }
        }
        let mut drop = |from: &mut Value, keys: &[&str], what: &str| {
            let taken: Vec<Value> = keys.iter().map(|key| take(from, key)).collect();
            left_out.extend(taken.iter().any(is_set).then(|| what.to_owned()));
        };
        drop(&mut container, &["lifecycle"], "its lifecycle hooks");
        let health_checks = ["startupProbe", "livenessProbe", "readinessProbe"];
        drop(&mut container, &health_checks, "its health checks");
        drop(&mut spec, &["topologySpreadConstraints"], "its spread over nodes");
        drop(&mut spec, &["schedulingGates"], "its scheduling gates");
        if let Some(affinity) = spec.get_mut("affinity") {
            drop(affinity, &["podAffinity", "podAntiAffinity"], "its affinity to other pods");
        }
        // On the node's network, every port that is listed is reserved on the node.
        let is_on_node = |port: &Value| spec["hostNetwork"] == true || is_set(&port["hostPort"]);
        let publishes_ports = items(&container["ports"]).any(is_on_node);
        if publishes_ports {
            drop(&mut container, &["ports"], "its ports on the node");
        }
        // The kubelet would otherwise change the group and mode of every file in a claim that is in use.
        if !spec["securityContext"]["fsGroup"].is_null() {
            spec["securityContext"]["fsGroupChangePolicy"] = "OnRootMismatch".into();
        }
        // Admission works these out again, and refuses a pod that brings its own.
        for key in ["priority", "preemptionPolicy", "overhead"] {
            take(&mut spec, key);
        }
        for key in ["restartPolicy", "restartPolicyRules", "resizePolicy"] {
            take(&mut container, key);
        }
        let uses = items(&container["volumeMounts"]).chain(items(&container["volumeDevices"]));
        let is_used = |volume: &&Value| uses.clone().any(|it| it["name"] == volume["name"]);
        spec["volumes"] = items(&spec["volumes"]).filter(is_used).cloned().collect();
        spec["containers"] = json!([container]);
        let node =
            take(&mut spec, "nodeName").as_str().filter(|it| !it.is_empty()).map(str::to_owned);

        let mut annotations = workload.annotations.clone();
        annotations.retain(|key, _| {
            key.strip_prefix(APPARMOR).is_none_or(|name| name == workload.container)
                && !STALE_ANNOTATIONS.lines().any(|stale| key.starts_with(stale))
        });
        let mut labels = workload.labels.clone();
        if workload.kind == "Job" && !workload.name.ends_with('-') {
            // The API server adds these to a Job's template, and a policy may select by them.
            for key in ["job-name", "batch.kubernetes.io/job-name"] {
                labels.entry(key.to_owned()).or_insert_with(|| workload.name.clone());
            }
        }
        left_out.extend(others(&workload.others));
        Self { labels, annotations, spec, left_out, node, publishes_ports }
    }

    /// The same with the cluster's default priority, if it names another.
    pub fn without_priority(&self) -> Option<Self> {
        let mut plain = self.clone();
        plain.left_out.push("its priority".into());
        is_set(&take(&mut plain.spec, "priorityClassName")).then_some(plain)
    }

    pub fn container(&self) -> &Value {
        &self.spec["containers"][0]
    }

    /// Whether the user's pod itself overrides the image's entrypoint.
    pub fn has_command(&self) -> bool {
        is_set(&self.container()["command"])
    }

    /// The architectures that the pod asks for, as in a node's label.
    pub fn architectures(&self) -> Vec<&str> {
        let terms = items(&self.spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]);
        let rules = terms.flat_map(|term| items(&term["matchExpressions"]));
        let rules = rules.filter(|rule| rule["key"] == ARCHITECTURE && rule["operator"] == "In");
        match self.spec["nodeSelector"][ARCHITECTURE].as_str() {
            Some(selected) => vec![selected],
            None => {
                rules.flat_map(|rule| items(&rule["values"])).filter_map(Value::as_str).collect()
            }
        }
    }

    pub fn pod(&self, options: &PodOptions) -> Value {
        let mut spec = self.spec.clone();
        let container = &mut spec["containers"][0];
        let key = match options.is_behind_entrypoint && !self.has_command() {
            true => "args",
            false => "command",
        };
        take(container, "args");
        // The kubelet would expand `$(NAME)`.
        container[key] = options.words.iter().map(|word| word.replace('$', "$$")).collect();
        // The end of its log would be copied into the pod's status.
        take(container, "terminationMessagePolicy");
        spec["restartPolicy"] = "Never".into();
        spec["activeDeadlineSeconds"] = options.lifetime.as_secs().into();
        spec["terminationGracePeriodSeconds"] = 1.into();
        spec["readinessGates"] = json!([{"conditionType": GATE}]);
        let selector = map(&mut spec, "nodeSelector");
        if selector.get(ARCHITECTURE).is_none() {
            selector[ARCHITECTURE] = options.architecture.into();
        }
        if let Some(node) = options.node {
            pin(&mut spec, node);
        }
        let mut labels = self.labels.clone();
        labels.insert(LABEL.to_owned(), options.run.to_owned());
        let metadata =
            json!({"name": options.name, "labels": labels, "annotations": self.annotations});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    }

    /// A container with the user's image, restrictions and limits, so that admission takes it too.
    pub fn helper_container(&self, name: &str, command: &[String]) -> Value {
        let mut container = json!({"name": name, "command": command, "workingDir": "/"});
        // Under gVisor a pod has one /dev, where a second termination log would leave a directory.
        for key in
            ["image", "imagePullPolicy", "securityContext", "resources", "terminationMessagePath"]
        {
            container[key] = self.container()[key].clone();
        }
        if let Some(resources) = container.get_mut("resources") {
            take(resources, "claims");
        }
        container
    }

    /// A pod's specification for that container alone.
    pub fn bare_spec(&self, container: Value) -> Value {
        json!({
            "containers": [container],
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "securityContext": self.spec["securityContext"],
            "runtimeClassName": self.spec["runtimeClassName"],
        })
    }
}

/// The scheduler still decides, so taints and the pod's own terms hold.
fn pin(spec: &mut Value, node: &str) {
    let required = map(map(map(spec, "affinity"), "nodeAffinity"), REQUIRED);
    let mut terms: Vec<Value> =
        items(&required["nodeSelectorTerms"]).filter(|it| it.is_object()).cloned().collect();
    terms.extend(terms.is_empty().then(|| json!({})));
    let rule = json!({"key": "metadata.name", "operator": "In", "values": [node]});
    for term in &mut terms {
        append(&mut term["matchFields"], rule.clone());
    }
    required["nodeSelectorTerms"] = terms.into();
}

fn others(titles: &[String]) -> Option<String> {
    let (named, rest) = titles.split_at(titles.len().min(5));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    let named = named.join(", ") + &more;
    (!titles.is_empty())
        .then(|| format!("the rest of the manifest, which was not applied ({named})"))
}

/// The items of a JSON list, or none if it is anything else.
fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

pub(super) fn append(list: &mut Value, item: Value) {
    *list = items(list).cloned().chain([item]).collect();
}

/// The object under a key, which is made if something else is there.
fn map<'a>(object: &'a mut Value, key: &str) -> &'a mut Value {
    if !object[key].is_object() {
        object[key] = json!({});
    }
    &mut object[key]
}

fn take(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|object| object.remove(key)).unwrap_or_default()
}

fn is_set(value: &Value) -> bool {
    ![Value::Null, json!(0), json!(""), json!([]), json!({})].contains(value)
}

#[cfg(test)]
mod tests;
