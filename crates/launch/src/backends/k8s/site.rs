//! What is asked of a cluster once and kept there, however many pods an audit then makes.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use sandaudit_model::Token;
use serde_json::{Value, json};

use super::{
    WorkloadView,
    arguments::Arguments,
    copy::{Particulars, Template},
    kubectl::{Caller, ClusterFault, Kubectl, first, optional},
    nodes::Node,
    parcel::{Load, Parcel},
    status::{Stage, stage},
    surroundings::{Surroundings, ensure_no_traffic},
    text,
    view::Container,
};
use crate::{Architecture, Error, PodView, Programs, process::executor::Executor};

/// How long a pod may outlast the audit's own timeout.
pub(super) const MARGIN: Duration = Duration::from_secs(30);

pub(super) struct Site {
    pub kubectl: Kubectl,
    pub workload: WorkloadView,
    /// `None` for a pod that is running already.
    pub template: Option<Template>,
    pub surroundings: Surroundings,
    pub view: PodView,
    pub client_version: Option<String>,
    /// By the architecture's label.
    loads: Vec<(&'static str, Load)>,
    /// For a pod whose node is not known.
    pub architecture: String,
    run: Token,
    stock: Mutex<Stock>,
}

#[derive(Default)]
struct Stock {
    parcels: BTreeMap<String, Parcel>,
    /// Each as `kind/name`.
    made: Vec<String>,
    uploads: usize,
}

impl Site {
    /// Also returns the pod's node, if that is settled. Nothing is made in the cluster.
    pub fn survey(
        arguments: &Arguments,
        programs: Programs,
        run: Token,
        executor: Executor,
    ) -> Result<(Self, Option<Node>), Error> {
        let (mut kubectl, context) = connect(arguments, executor)?;
        let mut workload = WorkloadView::find(arguments, Caller { kubectl: &kubectl, executor })?;
        kubectl.secrets = workload.secrets();
        kubectl.options.extend(
            Some(&workload.namespace)
                .filter(|it| !it.is_empty())
                .map(|it| format!("--namespace={it}")),
        );
        let caller = Caller { kubectl: &kubectl, executor };

        let loads = loads(programs);
        let mut template = (!arguments.is_running()).then(|| Template::of(&workload));
        let (node, architecture) = match &template {
            Some(template) => place(arguments, template, &loads, caller)?,
            None => (Some(node_of_running(&workload, caller)?), first_label(&loads).to_owned()),
        };
        let pod = match &mut template {
            Some(template) => humblest(template, |it| rehearse(it, &run, &architecture, caller))?,
            None => {
                json!({"metadata": {"namespace": workload.namespace, "labels": workload.labels}, "spec": workload.spec})
            }
        };
        workload.namespace = text(&pod["metadata"]["namespace"]).to_owned();
        let surroundings = Surroundings::of(&pod, caller)?;
        let version =
            optional(caller.ask("give its version", &["version", "--client", "--output=json"]))?;
        let version = version.and_then(|it| serde_json::from_slice::<Value>(&it).ok());
        let client_version =
            version.and_then(|it| Some(it["clientVersion"]["gitVersion"].as_str()?.to_owned()));

        let name = |object: &Value| text(&object["metadata"]["name"]).to_owned();
        let container = Container { spec: &pod["spec"], name: &workload.container };
        let view = PodView {
            context,
            namespace: workload.namespace.clone(),
            workload: workload.title(),
            container: workload.container.clone(),
            is_copy: template.is_some(),
            runtime_class: pod["spec"]["runtimeClassName"].as_str().map(str::to_owned),
            service_account: super::surroundings::service_account(&pod["spec"]).to_owned(),
            token_mounted: container.has_token(),
            rights: surroundings
                .rights
                .as_ref()
                .map(|all| all.iter().map(ToString::to_string).collect()),
            admission: surroundings.admission.clone(),
            network_policies: surroundings
                .policies
                .as_ref()
                .map(|all| all.iter().map(name).collect()),
            denying_egress: surroundings.denying_egress(),
            left_out: template.as_ref().map(|it| it.left_out.clone()).unwrap_or_default(),
            ..PodView::default()
        };
        kubectl.options.push(format!("--namespace={}", workload.namespace));
        let stock = Mutex::default();
        Ok((
            Self {
                kubectl,
                workload,
                template,
                surroundings,
                view,
                client_version,
                loads,
                architecture,
                run,
                stock,
            },
            node,
        ))
    }

    pub fn caller<'a>(&'a self, executor: Executor<'a>) -> Caller<'a> {
        Caller { kubectl: &self.kubectl, executor }
    }

    pub fn load(&self, architecture: &str) -> Result<&Load, Error> {
        let found = self.loads.iter().find(|it| it.0 == architecture);
        found.map(|it| &it.1).ok_or_else(|| Error::NoProbe(architecture.to_owned()))
    }

    /// A parcel that will outlast a pod which is made now. Long runs get a new one now and then,
    /// so that none has to live long.
    pub fn parcel(
        &self,
        architecture: &str,
        template: &Template,
        caller: Caller,
    ) -> Result<Parcel, Error> {
        let (load, needed, mut stock) =
            (self.load(architecture)?, caller.executor.timeout + MARGIN, self.stock());
        if load.unpacker.is_empty() {
            return Err(Error::Usage("a new pod needs the program that unpacks the probe".into()));
        }
        let lasts = |parcel: &&Parcel| parcel.expiry.is_none_or(|it| it > Instant::now() + needed);
        if let Some(parcel) = stock.parcels.get(architecture).filter(lasts) {
            return Ok(parcel.clone());
        }
        stock.uploads += 1;
        let name = format!("{}-{}", self.run.folder_name(), stock.uploads);
        let parcel = Parcel::upload(
            (&name, self.run.as_str()),
            load,
            template,
            needed * 2,
            &mut stock.made,
            caller,
        )?;
        stock.parcels.insert(architecture.to_owned(), parcel.clone());
        Ok(parcel)
    }

    /// Deletes what was put in the cluster for the pods.
    pub fn clean_up(&self, executor: Executor, on_leftover: &dyn Fn(&str)) {
        let made = std::mem::take(&mut self.stock().made);
        let names = made.iter().map(String::as_str);
        let words: Vec<&str> =
            ["delete", "--ignore-not-found", "--wait=false"].into_iter().chain(names).collect();
        if !made.is_empty() && self.caller(executor).undisturbed().ask("clean up", &words).is_err()
        {
            on_leftover(&made.join(", "));
        }
    }

    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.stock.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The context is named in every call, in case the user switches to another meanwhile.
fn connect(arguments: &Arguments, executor: Executor) -> Result<(Kubectl, Option<String>), Error> {
    let mut kubectl = Kubectl { options: arguments.connection.clone(), ..Kubectl::default() };
    let named = arguments.connection.iter().rev().find_map(|it| it.strip_prefix("--context="));
    let context = match named {
        Some(context) => Some(context.to_owned()),
        // In a pod there is none.
        None => optional(
            Caller { kubectl: &kubectl, executor }
                .ask("name its context", &["config", "current-context"]),
        )?
        .map(|printed| String::from_utf8_lossy(&printed).trim().to_owned()),
    };
    kubectl.options.extend(context.iter().map(|it| format!("--context={it}")));
    kubectl.options.extend(arguments.namespace.iter().map(|it| format!("--namespace={it}")));
    Ok((kubectl, context))
}

fn loads(programs: Programs) -> Vec<(&'static str, Load)> {
    let load = |probe: &&[u8]| {
        let architecture = Architecture::of_program(probe)?;
        let unpacker =
            programs.unpackers.iter().find(|it| Architecture::of_program(it) == Some(architecture));
        let unpacker = unpacker.map(|it| it.to_vec()).unwrap_or_default();
        Some((architecture.label(), Load { probe: probe.to_vec(), unpacker }))
    };
    programs.probes.iter().filter_map(load).collect()
}

fn first_label(loads: &[(&'static str, Load)]) -> &'static str {
    loads.first().map_or("amd64", |it| it.0)
}

/// The node, if the pod names one or the cluster has no other, and an architecture that suits the pod.
fn place(
    arguments: &Arguments,
    template: &Template,
    loads: &[(&'static str, Load)],
    caller: Caller,
) -> Result<(Option<Node>, String), Error> {
    let named = arguments.node.as_ref().or(template.node.as_ref());
    let nodes = match named {
        Some(name) => vec![Node::named(name, caller)?],
        None => optional(Node::list("", 1, caller))?.unwrap_or_default(),
    };
    let mut suitable = template.architectures();
    if suitable.is_empty() {
        suitable = nodes.iter().filter_map(|node| node.architecture.as_deref()).collect();
    }
    let carried = loads.iter().map(|it| it.0).find(|label| suitable.contains(label));
    let architecture =
        carried.or(suitable.first().copied()).unwrap_or(first_label(loads)).to_owned();
    // Knowing the node helps only on the node itself, and would keep an autoscaler from adding one.
    let only = <[Node; 1]>::try_from(nodes).ok().map(|[node]| node);
    Ok((only.filter(|node| named.is_some() || node.is_here), architecture))
}

fn node_of_running(workload: &WorkloadView, caller: Caller) -> Result<Node, Error> {
    if stage(&json!({"status": workload.status}), &workload.container) != Stage::Running {
        let status = match text(&workload.status["phase"]) {
            "Running" => "Waiting",
            phase => phase,
        };
        return Err(Error::NotRunning {
            name: format!("{}/{}", workload.name, workload.container),
            status: status.into(),
        });
    }
    Node::named(text(&workload.spec["nodeName"]), caller)
}

/// Leaves the template with the priority that can evict the fewest pods: its own, or the default.
fn humblest(
    template: &mut Template,
    admit: impl Fn(&Template) -> Result<Value, Error>,
) -> Result<Value, Error> {
    let force = |pod: &Value| {
        pod["spec"]["priority"].as_i64().filter(|_| pod["spec"]["preemptionPolicy"] != "Never")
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
fn rehearse(
    template: &Template,
    run: &Token,
    architecture: &str,
    caller: Caller,
) -> Result<Value, Error> {
    let (name, step) = ("sandaudit-rehearsal", "create the pod");
    let mut pod = template.pod(&Particulars {
        name,
        run: run.as_str(),
        node: None,
        architecture,
        lifetime: MARGIN,
        words: &["/probe".into()],
        is_behind_entrypoint: false,
    });
    Parcel::imagined(name).deliver(&mut pod, template, &format!("/{}", run.folder_name()), false);
    let admitted = caller.create(step, &["--dry-run=server"], &[pod]).map_err(|error| {
        let message = error.to_string();
        let is_malformed = [
            "is invalid",
            "strict decoding error",
            "error validating data",
            "cannot be handled as a",
        ]
        .iter()
        .any(|it| message.contains(it));
        match ClusterFault::of(&error) {
            Some(ClusterFault::Other) if is_malformed => Error::Usage(message),
            _ => error,
        }
    });
    let admitted = first(step, admitted?)?;
    ensure_no_traffic(&admitted, caller)?;
    Ok(admitted)
}
