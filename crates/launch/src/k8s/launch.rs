//! Starts the probe, or a command of the user's, in a pod.

use std::{
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{ExitStatus, Stdio},
};

use sandaudit_model::{Ceiling, Limits, Resource, Token};
use serde_json::Value;

use super::{
    PodTarget, PodView,
    copy::{Particulars, Template},
    kubectl::{Caller, refusal},
    nodes::{Node, volume_folder},
    parcel::{PROBE_VOLUME, Parcel},
    pod::Pod,
    site::{MARGIN, Site},
    text,
    view::{Container, components},
};
use crate::{
    Cluster, Component, Engine, Error, Installed, Launch, Launched, MachineView, Outside,
    ProcessView, Standing,
    delivery::{self, Delivery, Manner},
    running::{ENTRYPOINT_NOTE, GRACE},
    session::Session,
};

/// The kernel's smallest default for the number of process ids.
const FEWEST_PROCESSES: u64 = 32_768;
const NO_ENTRYPOINT: &str = "The image's entrypoint, if it has one, was not run, since it may start \
    the workload itself. What it would set up, drop or export is not in these results. \
    --behind-entrypoint runs it.";
const NO_JOB: &str = "The cluster refused the Job that clears up after a killed audit. Such an \
    audit leaves ConfigMaps and a stopped pod, with the label sandaudit/run.";

/// The probe's time in one pod.
pub(crate) struct Visitor<'a> {
    /// `None` in a pod that was running already.
    made: Option<Pod<'a>>,
    uid: String,
    is_here: bool,
}

impl PodTarget {
    /// How the pod's machine stands to this one. Unless it is known to be this one, it is not.
    pub fn standing(&self) -> Standing {
        match self.node.as_ref().is_some_and(|node| node.is_here) {
            true => Standing::Here,
            false => Standing::Undetermined,
        }
    }

    pub fn start_probe<'a>(
        &'a self,
        launch: &Launch<'a>,
        (run, start): (&Token, usize),
        plan: &str,
        state: &mut Launched,
    ) -> Result<(Visitor<'a>, Session), Error> {
        let (site, is_here) = (self.site()?, self.standing() == Standing::Here);
        let caller = site.caller(launch.client(Engine::Docker));
        let Some(template) = &site.template else {
            let workload = &site.workload;
            self.describe(site, &workload.spec, &workload.status, caller, &mut state.outside)?;
            state.outside.pod.iter_mut().for_each(|view| view.pod = Some(workload.name.clone()));
            state.notes.extend((start == 0).then(|| ENTRYPOINT_NOTE.to_owned()));
            let program = &site.load(self.architecture(site)?)?.probe;
            let delivery = Delivery {
                run,
                program,
                manner: Manner::Held,
                arguments: &[],
                last_argument: plan,
            };
            let session = exec(site, &delivery.command(), Stdio::piped())?;
            delivery.send(&session);
            return Ok((
                Visitor { made: None, uid: workload.uid.clone(), is_here },
                session.with_grace(GRACE),
            ));
        };
        let folder = format!("/{}", run.folder_name());
        let words = [format!("{folder}/probe"), plan.to_owned()];
        let is_behind = self.arguments.is_behind_entrypoint && !state.bypass_entrypoint;
        // A later start goes to the node that the first one measured.
        let earlier = state.outside.pod.as_ref().and_then(|view| view.node.as_deref());
        let (mut manifest, parcel) =
            self.manifest(template, (run, start), &words, is_behind, earlier, caller)?;
        parcel.deliver(&mut manifest, template, &folder, is_here);
        let mut pod = self.create(manifest, caller, launch)?;
        // From afar there is nothing to look at while it runs, and a finished log is whole.
        if is_here {
            pod.await_start()?
        } else {
            pod.await_end().map(drop)?
        }

        self.describe(
            site,
            &pod.object["spec"],
            &pod.object["status"],
            caller,
            &mut state.outside,
        )?;
        state.outside.pod.iter_mut().for_each(|view| view.pod = Some(pod.name.clone()));
        if let Some(engine) = &mut state.outside.engine {
            engine.publishes_ports |= template.publishes_ports;
            engine.has_entrypoint = is_behind && !template.has_command();
        }
        if !self.arguments.is_behind_entrypoint && !template.has_command() {
            state.bypass_entrypoint = true;
            state.notes.extend((start == 0).then(|| NO_ENTRYPOINT.to_owned()));
        }
        state.notes.extend((start == 0 && parcel.expiry.is_none()).then(|| NO_JOB.to_owned()));
        let (session, uid) = (pod.log(is_here)?, pod.uid().to_owned());
        Ok((Visitor { made: Some(pod), uid, is_here }, session))
    }

    /// The command's output, in a pod that is deleted when the visitor is dropped.
    pub fn start_command<'a>(
        &'a self,
        launch: &Launch<'a>,
        run: &Token,
        words: &[String],
    ) -> Result<(Visitor<'a>, Session), Error> {
        let site = self.site()?;
        let Some(template) = &site.template else {
            return Err(Error::Usage(
                "a running pod is no place to try a command: add --copy".into(),
            ));
        };
        let caller = site.caller(launch.client(Engine::Docker));
        let (manifest, _) = self.manifest(
            template,
            (run, 0),
            words,
            self.arguments.is_behind_entrypoint,
            None,
            caller,
        )?;
        let mut pod = self.create(manifest, caller, launch)?;
        pod.await_end()?;
        let (session, uid) = (pod.log(false)?, pod.uid().to_owned());
        Ok((Visitor { made: Some(pod), uid, is_here: false }, session))
    }

    /// Whether a file in a running pod is gone.
    pub fn remove(&self, launch: &Launch, file: &Path) -> bool {
        let words = ["rm", "-f", "--", &file.to_string_lossy()].map(str::to_owned);
        let deadline = launch.client(Engine::Docker).for_clean_up().deadline;
        self.site()
            .and_then(|site| exec(site, &words, Stdio::null()))
            .is_ok_and(|it| it.succeeds(deadline))
    }

    fn architecture<'a>(&'a self, site: &'a Site) -> Result<&'a str, Error> {
        let node = self.node.as_ref();
        match node.and_then(|node| node.system.as_deref()) {
            None | Some("linux") => {
                Ok(node.and_then(|it| it.architecture.as_deref()).unwrap_or(&site.architecture))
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
        caller: Caller,
    ) -> Result<(Value, Parcel), Error> {
        let site = self.site()?;
        let architecture = self.architecture(site)?;
        let parcel = site.parcel(architecture, template, caller)?;
        let mut manifest = template.pod(&Particulars {
            name: &format!("{}-{start}", run.folder_name()),
            run: run.as_str(),
            node: self.node.as_ref().map(|node| node.name.as_str()).or(earlier_node),
            architecture,
            lifetime: caller.client.timeout + MARGIN,
            words,
            is_behind_entrypoint,
        });
        parcel.claim(&mut manifest);
        Ok((manifest, parcel))
    }

    fn create<'a>(
        &'a self,
        manifest: Value,
        caller: Caller<'a>,
        launch: &Launch<'a>,
    ) -> Result<Pod<'a>, Error> {
        let container = &self.site()?.workload.container;
        Pod::create(manifest, container, self.node.is_some(), caller, launch.on_leftover)
    }

    fn describe(
        &self,
        site: &Site,
        spec: &Value,
        status: &Value,
        caller: Caller,
        outside: &mut Outside,
    ) -> Result<(), Error> {
        let node =
            self.node.clone().map_or_else(|| Node::named(text(&spec["nodeName"]), caller), Ok)?;
        let container = Container { spec, name: &site.workload.container };
        let (mut engine, standing) = (container.engine_view(status), self.standing());
        let rights = site.surroundings.rights.as_ref();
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
                node.process_limit(caller)?.map(|it| u64::try_from(it).ok().filter(|it| *it > 0));
            cluster.limits_processes = limit.map(|limit| limit.is_some());
            if let Some(limit) = limit.flatten() {
                engine.declared.processes = Ceiling::at(limit, "the kubelet's podPidsLimit");
            }
            // What a touch may take, and what a limit is held against, is the node's.
            outside.host.capacity = node.capacity.clone();
            outside.host.capacity.insert(Resource::Processes, FEWEST_PROCESSES);
            outside.host.limits = Limits::default();
        }
        outside.components.extend(components(&node));
        outside.components.extend(
            site.client_version.clone().map(|it| (Component::Kubectl, Installed::Version(it))),
        );
        outside.pod = Some(PodView {
            node: Some(node.name),
            kubelet: node.kubelet,
            container_runtime: node.runtime,
            in_memory: container.in_memory(),
            injected: site.template.iter().flat_map(|_| container.neighbours()).collect(),
            token_mounted: container.has_token(),
            ..site.view.clone()
        });
        outside.machine = Some(MachineView::new(standing));
        (outside.engine, outside.cluster) = (Some(engine), Some(cluster));
        Ok(())
    }
}

impl Visitor<'_> {
    /// Takes the outside view, while the probe is held. Only its own node can.
    pub fn look(&self, run: &Token, outside: &mut Outside) {
        if self.is_here {
            outside.process = ProcessView::of_probe(run).or_else(|| ProcessView::of_pod(&self.uid));
            outside.runtime_program =
                outside.process.as_ref().and_then(ProcessView::runtime_program);
            outside.host.refresh();
        }
    }

    pub fn release(&self, session: &Session) {
        match self.made {
            None => delivery::release(session),
            // If it cannot be removed, the probe stops waiting by itself.
            Some(_) if self.is_here => {
                drop(std::fs::remove_file(volume_folder(&self.uid, PROBE_VOLUME).join("hold")))
            }
            Some(_) => {}
        }
    }

    /// How the container ended, given how the session that read its output did.
    pub fn ending(
        &mut self,
        status: ExitStatus,
        session: &Session,
        launch: &Launch,
    ) -> Result<ExitStatus, Error> {
        let said = session.remarks(launch.redactor);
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

fn exec(site: &Site, command: &[String], input: Stdio) -> Result<Session, Error> {
    let container = format!("--container={}", site.workload.container);
    let words = ["exec", "--stdin", &site.workload.name, &container, "--"];
    let words: Vec<&str> = words.into_iter().chain(command.iter().map(String::as_str)).collect();
    site.kubectl.start(&words, input)
}
