//! A pod that the audit makes, follows and deletes.

use std::{
    process::Stdio,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    changes::{Change, Changes},
    kubectl::{Caller, ClusterFault, first, optional},
    status::{DELETED, Stage, stage},
    text,
};
use crate::{Error, process::session::Session};

/// For a scheduler that has not yet heard that the last pod on a node has gone.
const ON_ONE_NODE: Duration = Duration::from_secs(5);
const BETWEEN_TRIES: Duration = Duration::from_secs(1);

/// Deleted when dropped.
pub(super) struct Pod<'a> {
    pub name: String,
    /// As the cluster last described it.
    pub object: Value,
    container: &'a str,
    caller: Caller<'a>,
    on_leftover: &'a dyn Fn(&str),
    is_pinned: bool,
    /// The cluster may have it.
    may_exist: bool,
    has_started: bool,
    changes: Changes,
}

impl<'a> Pod<'a> {
    pub fn create(
        manifest: Value,
        container: &'a str,
        is_pinned: bool,
        caller: Caller<'a>,
        on_leftover: &'a dyn Fn(&str),
    ) -> Result<Self, Error> {
        let name = text(&manifest["metadata"]["name"]).to_owned();
        let mut pod = Self {
            name,
            object: Value::Null,
            container,
            caller,
            on_leftover,
            is_pinned,
            may_exist: true,
            has_started: false,
            changes: Changes::default(),
        };
        let (step, last_try) = ("create the pod", Instant::now() + caller.executor.timeout / 2);
        loop {
            let stored = caller.lingering().create(
                step,
                &["--validate=false"],
                std::slice::from_ref(&manifest),
            );
            let fault = stored.as_ref().err().and_then(ClusterFault::of);
            pod.may_exist = matches!(fault, None | Some(ClusterFault::Other));
            // The pods of other nodes' audits may be what fills the quota.
            if fault != Some(ClusterFault::Quota) || Instant::now() > last_try {
                pod.object = first(step, stored.map_err(|error| pod.anonymous(error))?)?;
                return Ok(pod);
            }
            caller.executor.pause(BETWEEN_TRIES)?;
        }
    }

    /// Returns once the container runs or has ended.
    pub fn await_start(&mut self) -> Result<(), Error> {
        self.follow(|stage| matches!(stage, Stage::Running | Stage::Ended(_)).then_some(()))
    }

    /// The container's exit code.
    pub fn await_end(&mut self) -> Result<i32, Error> {
        self.follow(|stage| if let Stage::Ended(code) = stage { Some(*code) } else { None })
    }

    fn follow<T>(&mut self, goal: impl Fn(&Stage) -> Option<T>) -> Result<T, Error> {
        let executor = self.caller.executor;
        // An autoscaler may add a node, which is no use to a pod that names its own.
        let patience = if self.is_pinned {
            ON_ONE_NODE.min(executor.timeout / 4)
        } else {
            executor.timeout / 4
        };
        let mut unplaced_since = None;
        loop {
            let stage = stage(&self.object, self.container);
            self.has_started |= matches!(stage, Stage::Running | Stage::Ended(_));
            if let Some(reached) = goal(&stage) {
                return Ok(reached);
            }
            let deadline = match &stage {
                Stage::Failed(fault, why) => return Err(self.fault(*fault, why)),
                Stage::Unplaced(_) => executor
                    .deadline
                    .min(*unplaced_since.get_or_insert_with(Instant::now) + patience),
                _ => executor.deadline,
            };
            let change = self.changes.next((&self.name, &self.object), self.caller, deadline);
            match change.map_err(|error| self.anonymous(error))? {
                Some(Change::To(object)) => self.object = object,
                Some(Change::Gone) => return Err(self.fault(ClusterFault::Start, DELETED)),
                None => return Err(self.overdue(stage)),
            }
        }
    }

    fn overdue(&self, stage: Stage) -> Error {
        let after = self.caller.executor.timeout;
        match stage {
            Stage::Unplaced(why) => self
                .fault(ClusterFault::Unschedulable, &format!("the pod cannot be scheduled: {why}")),
            Stage::Running => {
                Error::Hung { after, during: "in its pod".into(), output: String::new() }
            }
            _ => {
                let idle = match self.object["spec"]["nodeName"].is_string() {
                    true => "its node has reported no fault",
                    false => "no scheduler has placed it",
                };
                let why = self.last_warning().unwrap_or_else(|| idle.into());
                self.fault(
                    ClusterFault::Start,
                    &format!("the pod did not start in {} s: {why}", after.as_secs()),
                )
            }
        }
    }

    /// A volume or a network that cannot be set up shows only in events.
    fn last_warning(&self) -> Option<String> {
        let selector = format!("--field-selector=type=Warning,involvedObject.uid={}", self.uid());
        let events =
            optional(self.caller.lingering().get("list the events", &["events", &selector]))
                .ok()??;
        let last = events.iter().max_by_key(|event| text(&event["lastTimestamp"]))?;
        Some(format!("{}: {}", text(&last["reason"]), text(&last["message"])))
    }

    pub fn uid(&self) -> &str {
        text(&self.object["metadata"]["uid"])
    }

    pub fn log(&self, follows: bool) -> Result<Session, Error> {
        let (container, follow) =
            (format!("--container={}", self.container), format!("--follow={follows}"));
        self.caller.kubectl.start(&["logs", &self.name, &container, &follow], Stdio::null())
    }

    fn fault(&self, fault: ClusterFault, why: &str) -> Error {
        let shown = self.caller.executor.redactor.text(&self.caller.kubectl.secrets.text(why));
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
        let is_cancelled = self.caller.executor.cancel.load(Ordering::Relaxed);
        let delete = |more: &[&str]| {
            let words = [&["delete", "pod", &self.name, "--ignore-not-found"], more].concat();
            let caller =
                if is_cancelled { self.caller.undisturbed() } else { self.caller.unhurried() };
            caller.ask("delete the pod", &words).is_ok()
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
