//! What is asked of a cluster once and kept there, however many pods an audit then makes.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use sandaudit_model::Token;
use serde::Deserialize;

use super::{
    WorkloadView,
    api::{Phase, Pod, PodSpec, Preemption, objects},
    arguments::Arguments,
    copy::{PodOptions, Template},
    kubectl::{Client, ClusterFault, Kubectl, first, optional, unexpected},
    namespace::{NamespaceInfo, ensure_no_traffic},
    nodes::Node,
    status::{Progress, progress},
    upload::{Payload, Upload},
    view::Container,
};
use crate::{Architecture, Error, PodView, Programs, Result, process::executor::Executor};

/// How long a pod may outlast the audit's own timeout.
pub(super) const MARGIN: Duration = Duration::from_secs(30);
const VALIDATION_ERRORS: [&str; 4] =
    ["is invalid", "strict decoding error", "error validating data", "cannot be handled as a"];

objects! {
    struct Versions { client_version: Version }
    struct Version { git_version: Option<String> }
}

pub(super) struct ClusterInfo {
    pub kubectl: Kubectl,
    pub workload: WorkloadView,
    /// `None` for a pod that is running already.
    pub template: Option<Template>,
    /// The running pod, or the copy as the dry run returned it.
    pub pod: Pod,
    /// The workload's `hostPath` volumes, each with its path inside.
    pub binds: Vec<(PathBuf, PathBuf)>,
    pub namespace: NamespaceInfo,
    pub view: PodView,
    pub client_version: Option<String>,
    /// By the architecture's label.
    payloads: Vec<(&'static str, Payload)>,
    /// For a pod whose node is not known.
    pub architecture: String,
    run: Token,
    uploads: Mutex<Uploads>,
}

#[derive(Default)]
struct Uploads {
    /// By the architecture's label.
    latest: BTreeMap<String, Upload>,
    /// Each as `kind/name`.
    made: Vec<String>,
    count: usize,
}

impl ClusterInfo {
    /// Also returns the pod's node, if that is settled. Nothing is made in the cluster.
    pub fn query(
        arguments: &Arguments,
        programs: Programs,
        run: Token,
        executor: Executor,
    ) -> Result<(Self, Option<Node>)> {
        let (mut kubectl, context) = connect(arguments, executor)?;
        let mut workload = WorkloadView::find(arguments, Client { kubectl: &kubectl, executor })?;
        kubectl.secrets = workload.secrets();
        if !workload.namespace.is_empty() {
            kubectl.options.push(format!("--namespace={}", workload.namespace));
        }
        let client = Client { kubectl: &kubectl, executor };

        let payloads = payloads(programs);
        let mut template = (!arguments.is_running()).then(|| Template::of(&workload));
        let malformed = |_| unexpected("read the workload");
        let (pod, node, architecture) = match &mut template {
            Some(template) => {
                let (node, architecture) = place(arguments, template, &payloads, client)?;
                let admit = |template: &Template| dry_run(template, &run, &architecture, client);
                (lowest_priority(template, admit)?, node, architecture)
            }
            None => {
                let mut pod = Pod::deserialize(&workload.object).map_err(malformed)?;
                // A pod that is terminating can be entered for as long as its container runs.
                pod.metadata.deletion_timestamp = None;
                let node = node_of_running(&pod, &workload.container, client)?;
                (pod, Some(node), first_label(&payloads).to_owned())
            }
        };
        let spec = template.as_ref().map_or(&workload.spec, |template| &template.spec);
        let spec = PodSpec::deserialize(spec).map_err(malformed)?;
        workload.namespace = pod.metadata.namespace.clone();
        let namespace = NamespaceInfo::of(&pod, client)?;
        let versions = client.json("give its version", &["version", "--client", "--output=json"]);
        let client_version =
            optional(versions)?.and_then(|it: Versions| it.client_version.git_version);

        let NamespaceInfo { rights, policies, .. } = &namespace;
        let policies = policies.as_ref().map(|all| all.iter().map(|it| it.metadata.name.clone()));
        let view = PodView {
            context,
            namespace: workload.namespace.clone(),
            workload: workload.title(),
            container: workload.container.clone(),
            is_copy: template.is_some(),
            runtime_class: pod.spec.runtime_class_name.clone(),
            service_account: pod.spec.service_account().to_owned(),
            token_mounted: Container { spec: &pod.spec, name: &workload.container }.has_token(),
            rights: rights.as_ref().map(|all| all.iter().map(ToString::to_string).collect()),
            admission: namespace.admission.clone(),
            network_policies: policies.map(Iterator::collect),
            denying_egress: namespace.denying_egress(),
            left_out: template.as_ref().map(|it| it.left_out.clone()).unwrap_or_default(),
            ..PodView::default()
        };
        kubectl.options.push(format!("--namespace={}", workload.namespace));
        let info = Self {
            binds: Container { spec: &spec, name: &workload.container }.binds(),
            kubectl,
            workload,
            template,
            pod,
            namespace,
            view,
            client_version,
            payloads,
            architecture,
            run,
            uploads: Mutex::default(),
        };
        Ok((info, node))
    }

    pub fn client<'a>(&'a self, executor: Executor<'a>) -> Client<'a> {
        Client { kubectl: &self.kubectl, executor }
    }

    pub fn payload(&self, architecture: &str) -> Result<&Payload> {
        let found = self.payloads.iter().find(|it| it.0 == architecture);
        found.map(|it| &it.1).ok_or_else(|| Error::NoProbe(architecture.to_owned()))
    }

    /// An upload that will outlast a pod which is made now. Long runs get a new one now and then,
    /// so that none has to live long.
    pub fn upload(
        &self,
        architecture: &str,
        template: &Template,
        client: Client,
    ) -> Result<Upload> {
        let (payload, needed, mut uploads) =
            (self.payload(architecture)?, client.executor.timeout + MARGIN, self.uploads());
        if payload.unpacker.is_empty() {
            return Err(Error::Usage("a new pod needs the program that unpacks the probe".into()));
        }
        let lasts = |upload: &&Upload| upload.expiry.is_none_or(|it| it > Instant::now() + needed);
        if let Some(upload) = uploads.latest.get(architecture).filter(lasts) {
            return Ok(upload.clone());
        }
        uploads.count += 1;
        let name = format!("{}-{}", self.run.folder_name(), uploads.count);
        let (run, made) = (self.run.as_str(), &mut uploads.made);
        let upload = Upload::create(&name, run, payload, template, needed * 2, made, client)?;
        uploads.latest.insert(architecture.to_owned(), upload.clone());
        Ok(upload)
    }

    /// Deletes what was put in the cluster for the pods.
    pub fn clean_up(&self, executor: Executor, on_leftover: &dyn Fn(&str)) {
        let made = std::mem::take(&mut self.uploads().made);
        let names = made.iter().map(String::as_str);
        let words: Vec<&str> =
            ["delete", "--ignore-not-found", "--wait=false"].into_iter().chain(names).collect();
        if !made.is_empty() && self.client(executor).for_clean_up().ask("clean up", &words).is_err()
        {
            on_leftover(&made.join(", "));
        }
    }

    fn uploads(&self) -> MutexGuard<'_, Uploads> {
        self.uploads.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The context is named in every call, in case the user switches to another meanwhile.
fn connect(arguments: &Arguments, executor: Executor) -> Result<(Kubectl, Option<String>)> {
    let mut kubectl = Kubectl { options: arguments.connection.clone(), ..Kubectl::default() };
    let named = arguments.connection.iter().rev().find_map(|it| it.strip_prefix("--context="));
    let client = Client { kubectl: &kubectl, executor };
    let context = match named {
        Some(context) => Some(context.to_owned()),
        // In a pod there is none.
        None => optional(client.ask("name its context", &["config", "current-context"]))?
            .map(|printed| String::from_utf8_lossy(&printed).trim().to_owned()),
    };
    kubectl.options.extend(context.iter().map(|it| format!("--context={it}")));
    kubectl.options.extend(arguments.namespace.iter().map(|it| format!("--namespace={it}")));
    Ok((kubectl, context))
}

fn payloads(programs: Programs) -> Vec<(&'static str, Payload)> {
    let payload = |probe: &&[u8]| {
        let architecture = Architecture::of_program(probe)?;
        let unpacker =
            programs.unpackers.iter().find(|it| Architecture::of_program(it) == Some(architecture));
        let unpacker = unpacker.map(|it| it.to_vec()).unwrap_or_default();
        Some((architecture.label(), Payload { probe: probe.to_vec(), unpacker }))
    };
    programs.probes.iter().filter_map(payload).collect()
}

fn first_label(payloads: &[(&'static str, Payload)]) -> &'static str {
    payloads.first().map_or("amd64", |it| it.0)
}

/// The node, if the pod names one or the cluster has no other, and an architecture that suits the pod.
fn place(
    arguments: &Arguments,
    template: &Template,
    payloads: &[(&'static str, Payload)],
    client: Client,
) -> Result<(Option<Node>, String)> {
    let named = arguments.node.as_ref().or(template.node.as_ref());
    let nodes = match named {
        Some(name) => vec![Node::named(name, client)?],
        None => optional(Node::list("", 1, client))?.unwrap_or_default(),
    };
    let mut suitable = template.architectures();
    if suitable.is_empty() {
        suitable = nodes.iter().filter_map(|node| node.architecture.as_deref()).collect();
    }
    let carried = payloads.iter().map(|it| it.0).find(|label| suitable.contains(label));
    let architecture =
        carried.or(suitable.first().copied()).unwrap_or(first_label(payloads)).to_owned();
    // Knowing the node helps only on the node itself, and would keep an autoscaler from adding one.
    let only = <[Node; 1]>::try_from(nodes).ok().map(|[node]| node);
    Ok((only.filter(|node| named.is_some() || node.is_here), architecture))
}

fn node_of_running(pod: &Pod, container: &str, client: Client) -> Result<Node> {
    if progress(pod, container) != Progress::Running {
        let phase = pod.status.phase;
        let status = if phase == Phase::Running { "Waiting".into() } else { phase.to_string() };
        let name = format!("{}/{container}", pod.metadata.name);
        return Err(Error::NotRunning { name, status });
    }
    Node::named(pod.spec.node_name.as_deref().unwrap_or_default(), client)
}

/// Leaves the template with the priority that can evict the fewest pods: its own, or the default.
fn lowest_priority(
    template: &mut Template,
    admit: impl Fn(&Template) -> Result<Pod>,
) -> Result<Pod> {
    let force = |Pod { spec, .. }: &Pod| {
        spec.priority.filter(|_| spec.preemption_policy != Some(Preemption::Never))
    };
    let Some(plain) = template.without_priority() else { return admit(template) };
    let admitted = admit(&plain)?;
    match optional(admit(template))? {
        Some(own) if force(&own) < force(&admitted) => Ok(own),
        _ => {
            *template = plain;
            Ok(admitted)
        }
    }
}

/// The pod as admission would leave it. A refusal comes here, before anything has been made.
fn dry_run(template: &Template, run: &Token, architecture: &str, client: Client) -> Result<Pod> {
    let (name, step) = ("sandaudit-rehearsal", "create the pod");
    let mut pod = template.pod(&PodOptions {
        name,
        run: run.as_str(),
        node: None,
        architecture,
        lifetime: MARGIN,
        words: &["/probe".into()],
        is_behind_entrypoint: false,
    });
    let directory = format!("/{}", run.folder_name());
    Upload::placeholder(name).deliver(&mut pod, template, &directory, false);
    let admitted = client.create(step, &["--dry-run=server"], &[pod]).map_err(|error| {
        let message = error.to_string();
        let is_malformed = VALIDATION_ERRORS.iter().any(|mark| message.contains(mark));
        match ClusterFault::of(&error) {
            Some(ClusterFault::Other) if is_malformed => Error::Usage(message),
            _ => error,
        }
    });
    let admitted = first(step, admitted?)?;
    ensure_no_traffic(&admitted, client)?;
    Ok(admitted)
}
