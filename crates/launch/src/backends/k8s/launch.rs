//! Starts the probe, or a command of the user's, in a pod.

use std::{
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{ExitStatus, Stdio},
    sync::Arc,
};

use sandaudit_model::{Ceiling, Limits, Resource, Token};
use serde_json::Value;

use super::{
    api,
    arguments::Arguments,
    cluster::{ClusterInfo, MARGIN},
    copy::{PodOptions, Template},
    kubectl::{Client, refusal},
    nodes::{Node, volume_dir},
    pod::Pod,
    upload::{PROBE_VOLUME, Upload},
    view::{Container, components},
};
use crate::{
    Cluster, CommandOutcome, Component, EngineView, Error, Installed, Launched, MachineView,
    Outside, PodView, ProcessView, Programs, Result, Standing,
    backend::{
        Backend, Change, Context, Entry, Feature, Instance, Lifetime, Location, Neighbours,
        NoStart, Ready, Start, Started, Topology, UserCommand, VersionQuery,
    },
    cleanup::leftovers,
    configuration::Configuration,
    engine::{entrypoint, versions},
    process::{
        delivery::{self, Delivery},
        session::Session,
    },
};

/// The kernel's smallest default for `pid_max`.
const MIN_PID_MAX: u64 = 32_768;
const NO_ENTRYPOINT: &str = "The image's entrypoint, if it has one, was not run, since it may start \
    the workload itself. What it would set up, drop or export is not in these results. \
    --behind-entrypoint runs it.";
const NO_JOB: &str = "The cluster refused the Job that clears up after a killed audit. Such an \
    audit leaves ConfigMaps and a stopped pod, with the label sandaudit/run.";

#[derive(Clone)]
pub(crate) struct PodTarget {
    pub(super) arguments: Arguments,
    /// What the cluster has said, once it has been asked.
    pub(super) info: Option<Arc<ClusterInfo>>,
    /// The node that the pod is on or will be on, if that is known.
    node: Option<Node>,
}

/// A pod's specification may hold secrets.
impl std::fmt::Debug for PodTarget {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("PodTarget").finish_non_exhaustive()
    }
}

pub(crate) fn parse(words: &[String]) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(PodTarget { arguments: Arguments::parse(words)?, info: None, node: None }))
}

/// One pod with the probe in it.
struct PodRun<'a> {
    context: Context<'a>,
    /// `None` in a pod that was running already.
    made: Option<Pod<'a>>,
    uid: String,
    is_here: bool,
}

impl Backend for PodTarget {
    fn topology(&self) -> Topology {
        let info = self.info.as_ref();
        Topology {
            location: info.map_or(Location::Unknown, |_| MachineView::new(self.standing()).into()),
            entry: Entry::Cluster,
            lifetime: if self.arguments.is_running() {
                Lifetime::InUse
            } else {
                Lifetime::Disposable
            },
            mounts: info.map(|info| info.binds.clone()).unwrap_or_default(),
            named_paths: Vec::new(),
        }
    }

    /// A new pod cannot be held or cut short.
    fn supports(&self, feature: Feature) -> bool {
        self.arguments.is_running() == (feature == Feature::Lifecycle)
    }

    fn prepare(&self, context: Context, programs: Programs, run: &Token) -> Result<Option<Ready>> {
        if self.info.is_some() {
            return Ok(None);
        }
        let (info, node) =
            ClusterInfo::query(&self.arguments, programs, run.clone(), context.executor)?;
        Ok(Some(Ready::new(self.at(info.into(), node))))
    }

    fn clean_up(&self, context: Context) {
        self.info.iter().for_each(|info| info.clean_up(context.executor, context.on_leftover));
    }

    /// What the cluster has said was of the pod without the patch.
    fn changed(&self, change: Change) -> Option<Arc<dyn Backend>> {
        let (Change::Override(patch), false) = (change, self.arguments.is_running()) else {
            return None;
        };
        let mut arguments = self.arguments.clone();
        arguments.patches.push(patch.to_owned());
        Some(Arc::new(Self { arguments, info: None, node: None }))
    }

    fn start<'a>(&'a self, start: &Start<'a>, state: &mut Launched) -> Result<Started<'a>> {
        let context = start.context;
        let (info, is_here) = (self.info()?, self.standing() == Standing::Here);
        let (client, run, plan) =
            (info.client(context.executor), &start.plan.run, start.argument());
        let Some(template) = &info.template else {
            self.describe(info, &info.pod, client, &mut state.outside)?;
            state.note(entrypoint::ENTERED_BY_EXEC);
            let delivery =
                Delivery::of_probe(run, &info.payload(self.architecture(info)?)?.probe, &plan);
            let session = exec(info, &delivery.command(), Stdio::piped())?;
            delivery.send(&session);
            let pod = PodRun { context, made: None, uid: info.pod.metadata.uid.clone(), is_here };
            return Ok(Started::running(session.with_grace(delivery::GRACE), pod));
        };
        let directory = format!("/{}", run.folder_name());
        let words = [format!("{directory}/probe"), plan];
        let is_behind = self.arguments.is_behind_entrypoint && !state.bypass_entrypoint;
        // A later start goes to the node that the first one measured.
        let earlier = state.outside.pod.as_ref().and_then(|view| view.node.as_deref());
        let (mut manifest, upload) =
            self.manifest(template, (run, start.number), &words, is_behind, earlier, client)?;
        upload.deliver(&mut manifest, template, &directory, is_here);
        let mut pod = self.create(manifest, client, context)?;
        // From another machine there is nothing to look at while it runs, and a finished log is whole.
        match is_here {
            true => pod.await_start()?,
            false => pod.await_end().map(drop)?,
        }
        self.describe(info, &pod.object, client, &mut state.outside)?;
        if let Some(engine) = &mut state.outside.engine {
            engine.publishes_ports |= template.publishes_ports;
            engine.has_entrypoint = is_behind && !template.has_command();
        }
        if !self.arguments.is_behind_entrypoint && !template.has_command() {
            state.bypass_entrypoint = true;
            state.note(NO_ENTRYPOINT);
        }
        if upload.expiry.is_none() {
            state.note(NO_JOB);
        }
        let (session, uid) = (pod.log(is_here)?, pod.uid().to_owned());
        Ok(Started::running(session, PodRun { context, made: Some(pod), uid, is_here }))
    }

    fn run_command(&self, command: UserCommand) -> Result<Option<CommandOutcome>> {
        let UserCommand { context, run, words } = command;
        let info = self.info()?;
        let Some(template) = &info.template else {
            return Err(Error::Usage("--verify needs a new pod: add --copy".into()));
        };
        let (client, is_behind) =
            (info.client(context.executor), self.arguments.is_behind_entrypoint);
        let (manifest, _) = self.manifest(template, (run, 0), words, is_behind, None, client)?;
        let mut pod = self.create(manifest, client, context)?;
        pod.await_end()?;
        let (session, uid) = (pod.log(false)?, pod.uid().to_owned());
        let mut pod = PodRun { context, made: Some(pod), uid, is_here: false };
        CommandOutcome::of(session, context.executor, |status, log| pod.exit_status(status, log))
            .map(Some)
    }

    fn remove_file(&self, context: Context, file: &Path, outside: &Outside) -> bool {
        // A new pod's volumes are not this machine's to change.
        if !self.arguments.is_running() {
            return leftovers::on_host(file, outside).is_none();
        }
        let words = ["rm", "-f", "--", &file.to_string_lossy()].map(str::to_owned);
        let session = self.info().and_then(|info| exec(info, &words, Stdio::null()));
        session.is_ok_and(|session| session.succeeds(context.executor.for_clean_up().deadline))
    }

    fn neighbours(&self, context: Context) -> Result<Neighbours> {
        let info = self.info()?;
        super::neighbours::list(info.client(context.executor), &info.pod.metadata.uid)
    }

    fn configuration(
        &self,
        _: Context,
        seen: Option<&EngineView>,
    ) -> Result<Option<Configuration>> {
        Ok(Some(self.info()?.configuration(seen, self.arguments.is_behind_entrypoint.into())))
    }

    fn read_versions(&self, query: VersionQuery, outside: &mut Outside) -> Result<()> {
        versions::read_programs(query.executor, outside)
    }

    fn hint(&self, error: &Error) -> Option<String> {
        let hint = match error {
            Error::Cluster { fault, .. } => fault.hint()?,
            Error::NeverStarted { .. } => {
                "a running pod needs `sh`, and a writable directory that allows programs to run. Do not loosen it: \
                 --copy audits a new pod like it, which needs neither"
            }
            Error::NotRunning { .. } => "--copy audits a new pod like it",
            Error::EngineTimeout { .. } => {
                "see whether `kubectl version` answers; if the cluster is only slow, raise --timeout"
            }
            _ => return None,
        };
        Some(hint.into())
    }
}

impl PodTarget {
    pub(super) fn at(&self, info: Arc<ClusterInfo>, node: Option<Node>) -> Self {
        Self { arguments: self.arguments.clone(), info: Some(info), node }
    }

    /// How the pod's machine stands to this one. Unless it is known to be this one, it is not.
    pub fn standing(&self) -> Standing {
        match self.node.as_ref().is_some_and(|node| node.is_here) {
            true => Standing::Here,
            false => Standing::Undetermined,
        }
    }

    fn info(&self) -> Result<&ClusterInfo> {
        self.info.as_deref().ok_or_else(|| Error::Usage("`k8s` needs a `Stay`".into()))
    }

    fn architecture<'a>(&'a self, info: &'a ClusterInfo) -> Result<&'a str> {
        let node = self.node.as_ref();
        match node.and_then(|node| node.system.as_deref()) {
            None | Some("linux") => {
                Ok(node.and_then(|it| it.architecture.as_deref()).unwrap_or(&info.architecture))
            }
            Some(other) => Err(Error::NotLinux(other.to_owned())),
        }
    }

    fn manifest(
        &self,
        template: &Template,
        (run, start): (&Token, usize),
        words: &[String],
        is_behind_entrypoint: bool,
        earlier_node: Option<&str>,
        client: Client,
    ) -> Result<(Value, Upload)> {
        let info = self.info()?;
        let architecture = self.architecture(info)?;
        let upload = info.upload(architecture, template, client)?;
        let mut manifest = template.pod(&PodOptions {
            name: &format!("{}-{start}", run.folder_name()),
            run: run.as_str(),
            node: self.node.as_ref().map(|node| node.name.as_str()).or(earlier_node),
            architecture,
            lifetime: client.executor.timeout + MARGIN,
            words,
            is_behind_entrypoint,
        });
        upload.claim(&mut manifest);
        Ok((manifest, upload))
    }

    fn create<'a>(
        &'a self,
        manifest: Value,
        client: Client<'a>,
        context: Context<'a>,
    ) -> Result<Pod<'a>> {
        let container = &self.info()?.workload.container;
        let name = manifest["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        Pod::create(name, manifest, container, self.node.is_some(), client, context.on_leftover)
    }

    fn describe(
        &self,
        info: &ClusterInfo,
        api::Pod { metadata, spec, status }: &api::Pod,
        client: Client,
        outside: &mut Outside,
    ) -> Result<()> {
        let name = spec.node_name.as_deref().unwrap_or_default();
        let node = self.node.clone().map_or_else(|| Node::named(name, client), Ok)?;
        let container = Container { spec, name: &info.workload.container };
        let (mut engine, standing) = (container.engine_view(status), self.standing());
        let rights = info.namespace.rights.as_ref();
        let may_start_pods = rights.map(|all| all.iter().any(|right| right.starts_pods));
        let mut cluster = Cluster {
            may_create_pods: match container.has_token() {
                true => may_start_pods,
                false if container.may_hold_a_token() => may_start_pods.filter(|may| !may),
                false => Some(false),
            },
            limits_processes: None,
        };
        if standing != Standing::Here {
            let limit =
                node.process_limit(client)?.map(|it| u64::try_from(it).ok().filter(|it| *it > 0));
            cluster.limits_processes = limit.map(|limit| limit.is_some());
            if let Some(limit) = limit.flatten() {
                engine.declared.processes = Ceiling::at(limit, "the kubelet's podPidsLimit");
            }
            // What a limit test may take, and what a limit is held against, is the node's.
            outside.host.capacity = node.capacity.clone();
            outside.host.capacity.insert(Resource::Processes, MIN_PID_MAX);
            outside.host.limits = Limits::default();
        }
        outside.components.extend(components(&node));
        outside.components.extend(
            info.client_version.clone().map(|it| (Component::Kubectl, Installed::Version(it))),
        );
        outside.pod = Some(PodView {
            pod: Some(metadata.name.clone()),
            node: Some(node.name),
            kubelet: node.kubelet,
            container_runtime: node.runtime,
            in_memory: container.in_memory(),
            injected: info.template.iter().flat_map(|_| container.other_containers()).collect(),
            token_mounted: container.has_token(),
            ..info.view.clone()
        });
        outside.machine = Some(MachineView::new(standing));
        (outside.engine, outside.cluster) = (Some(engine), Some(cluster));
        Ok(())
    }
}

impl Instance for PodRun<'_> {
    /// Only its own node can.
    fn look(&mut self, run: &Token, state: &mut Launched) -> Result<()> {
        let outside = &mut state.outside;
        if self.is_here {
            outside.process = ProcessView::of_probe(run).or_else(|| ProcessView::of_pod(&self.uid));
            outside.runtime_program =
                outside.process.as_ref().and_then(ProcessView::runtime_program);
            outside.host.refresh();
        }
        Ok(())
    }

    fn release(&self, session: &Session) -> Result<()> {
        match self.made {
            None => delivery::release(session),
            // If it cannot be removed, the probe stops waiting by itself.
            Some(_) if self.is_here => {
                drop(std::fs::remove_file(volume_dir(&self.uid, PROBE_VOLUME).join("hold")))
            }
            Some(_) => {}
        }
        Ok(())
    }

    fn diagnose(&mut self, why: &NoStart, _: &Session, state: &mut Launched) -> Result<bool> {
        Ok(self.made.is_some() && entrypoint::bypass(self.context.history, why, state))
    }

    fn exit_status(&mut self, status: ExitStatus, session: &Session) -> Result<ExitStatus> {
        let said = session.remarks(self.context.executor.redactor);
        match &mut self.made {
            Some(pod) if status.success() => {
                Ok(ExitStatus::from_raw((pod.await_end()? & 0xff) << 8))
            }
            Some(pod) => Err(pod.anonymous(refusal("read the pod's log", &said))),
            None if said.starts_with("Error from server") => Err(refusal("enter the pod", &said)),
            None => Ok(status),
        }
    }
}

fn exec(info: &ClusterInfo, command: &[String], input: Stdio) -> Result<Session> {
    let container = format!("--container={}", info.workload.container);
    let words = ["exec", "--stdin", &info.workload.name, &container, "--"];
    let words: Vec<&str> = words.into_iter().chain(command.iter().map(String::as_str)).collect();
    info.kubectl.start(&words, input)
}
