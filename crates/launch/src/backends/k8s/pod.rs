//! A pod that the audit makes, follows and deletes.

use std::{
    process::Stdio,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    api::{self, objects},
    kubectl::{Client, ClusterFault, first},
    status::{DELETED, Progress, progress},
    watch::{Change, Changes},
};
use crate::{Error, Result, process::session::Session};

/// For a scheduler that has not yet heard that the last pod on a node has gone.
const PINNED_SCHEDULING_TIMEOUT: Duration = Duration::from_secs(5);
const BETWEEN_TRIES: Duration = Duration::from_secs(1);

objects! {
    struct Event { last_timestamp: String, reason: String, message: String }
}

/// Deleted when dropped.
pub(super) struct Pod<'a> {
    pub name: String,
    /// As the cluster last described it.
    pub object: api::Pod,
    container: &'a str,
    client: Client<'a>,
    on_leftover: &'a dyn Fn(&str),
    is_pinned: bool,
    /// The cluster may have it.
    may_exist: bool,
    has_started: bool,
    changes: Changes,
}

impl<'a> Pod<'a> {
    pub fn create(
        name: String,
        manifest: Value,
        container: &'a str,
        is_pinned: bool,
        client: Client<'a>,
        on_leftover: &'a dyn Fn(&str),
    ) -> Result<Self> {
        let mut pod = Self {
            name,
            object: api::Pod::default(),
            container,
            client,
            on_leftover,
            is_pinned,
            may_exist: true,
            has_started: false,
            changes: Changes::default(),
        };
        let (step, last_try) = ("create the pod", Instant::now() + client.executor.timeout / 2);
        let manifests = [manifest];
        loop {
            let stored = client.lingering().create(step, &["--validate=false"], &manifests);
            let fault = stored.as_ref().err().and_then(ClusterFault::of);
            pod.may_exist = matches!(fault, None | Some(ClusterFault::Other));
            // The pods of other nodes' audits may be what fills the quota.
            if fault != Some(ClusterFault::Quota) || Instant::now() > last_try {
                pod.object = first(step, stored.map_err(|error| pod.anonymous(error))?)?;
                return Ok(pod);
            }
            client.executor.pause(BETWEEN_TRIES)?;
        }
    }

    /// Returns once the container runs or has ended.
    pub fn await_start(&mut self) -> Result<()> {
        self.follow(|progress| {
            matches!(progress, Progress::Running | Progress::Ended(_)).then_some(())
        })
    }

    /// The container's exit code.
    pub fn await_end(&mut self) -> Result<i32> {
        self.follow(
            |progress| if let Progress::Ended(code) = progress { Some(*code) } else { None },
        )
    }

    fn follow<T>(&mut self, goal: impl Fn(&Progress) -> Option<T>) -> Result<T> {
        let executor = self.client.executor;
        // An autoscaler may add a node, which is no use to a pod that names its own.
        let limit = if self.is_pinned { PINNED_SCHEDULING_TIMEOUT } else { Duration::MAX };
        let patience = limit.min(executor.timeout / 4);
        let mut unscheduled_since = None;
        loop {
            let progress = progress(&self.object, self.container);
            self.has_started |= matches!(progress, Progress::Running | Progress::Ended(_));
            if let Some(reached) = goal(&progress) {
                return Ok(reached);
            }
            let deadline = match &progress {
                Progress::Failed(fault, why) => return Err(self.fault(*fault, why)),
                Progress::Unscheduled(_) => executor
                    .deadline
                    .min(*unscheduled_since.get_or_insert_with(Instant::now) + patience),
                _ => executor.deadline,
            };
            let change = self.changes.next(&self.name, &self.object, self.client, deadline);
            match change.map_err(|error| self.anonymous(error))? {
                Some(Change::To(object)) => self.object = *object,
                Some(Change::Gone) => return Err(self.fault(ClusterFault::Start, DELETED)),
                None => return Err(self.timed_out(progress)),
            }
        }
    }

    fn timed_out(&self, progress: Progress) -> Error {
        let after = self.client.executor.timeout;
        match progress {
            Progress::Unscheduled(why) => self
                .fault(ClusterFault::Unschedulable, &format!("the pod cannot be scheduled: {why}")),
            Progress::Running => {
                Error::Hung { after, during: "in its pod".into(), output: String::new() }
            }
            _ => {
                let idle = match self.object.spec.node_name.is_some() {
                    true => "its node has reported no fault",
                    false => "no scheduler has placed it",
                };
                let why = self.last_warning().unwrap_or_else(|| idle.into());
                let message = format!("the pod did not start in {} s: {why}", after.as_secs());
                self.fault(ClusterFault::Start, &message)
            }
        }
    }

    /// A volume or a network that cannot be set up shows only in events.
    fn last_warning(&self) -> Option<String> {
        let selector = format!("--field-selector=type=Warning,involvedObject.uid={}", self.uid());
        let events =
            self.client.lingering().get::<Event>("list the events", &["events", &selector]);
        let events = events.ok()?;
        let last = events.iter().max_by_key(|event| &event.last_timestamp)?;
        Some(format!("{}: {}", last.reason, last.message))
    }

    pub fn uid(&self) -> &str {
        &self.object.metadata.uid
    }

    pub fn log(&self, follows: bool) -> Result<Session> {
        let (container, follow) =
            (format!("--container={}", self.container), format!("--follow={follows}"));
        self.client.kubectl.start(&["logs", &self.name, &container, &follow], Stdio::null())
    }

    fn fault(&self, fault: ClusterFault, why: &str) -> Error {
        let shown = self.client.executor.redactor.text(&self.client.kubectl.secrets.text(why));
        let shown = shown.chars().map(|it| if it.is_control() { ' ' } else { it });
        self.anonymous(fault.error(shown.take(1000).collect::<String>()))
    }

    /// Without the pod's name, the same fault reads the same on every node.
    pub fn anonymous(&self, error: Error) -> Error {
        match error {
            Error::Cluster { fault, message } => {
                fault.error(message.replace(&self.name, "sandaudit-*"))
            }
            other => other,
        }
    }
}

impl Drop for Pod<'_> {
    fn drop(&mut self) {
        self.changes = Changes::default();
        let is_cancelled = self.client.executor.cancel.load(Ordering::Relaxed);
        let delete = |more: &[&str]| {
            let words = [&["delete", "pod", &self.name, "--ignore-not-found"], more].concat();
            let client =
                if is_cancelled { self.client.for_clean_up() } else { self.client.for_deletion() };
            client.ask("delete the pod", &words).is_ok()
        };
        // A node that is down never confirms. It has started nothing, so there is nothing to wait for.
        let is_gone = !self.may_exist
            || match self.has_started {
                true => delete(&[]),
                false => delete(&["--timeout=5s"]) || delete(&["--force", "--grace-period=0"]),
            };
        if !is_gone {
            (self.on_leftover)(&format!("pod/{}", self.name));
        }
    }
}
