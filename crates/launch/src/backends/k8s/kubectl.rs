//! Runs the user's `kubectl`, and tells its refusals apart.

use std::{
    process::{Command, Stdio},
    time::Instant,
};

use sandaudit_model::secrets::Redactor;
use serde_json::Value;

pub(super) use super::fault::ClusterFault;
use crate::{
    Error,
    process::{
        executor::{self, Executor},
        session::Session,
    },
};

const PROGRAM: &str = "kubectl";

impl ClusterFault {
    pub(super) fn error(self, message: impl Into<String>) -> Error {
        Error::Cluster { fault: self, message: message.into() }
    }

    pub(super) fn of(error: &Error) -> Option<Self> {
        match error {
            Error::Cluster { fault, .. } => Some(*fault),
            _ => None,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Kubectl {
    /// Given to every call.
    pub options: Vec<String>,
    /// Knows the secrets in the pod's specification, which a refusal may quote.
    pub secrets: Redactor,
}

/// A `kubectl` with a deadline.
#[derive(Clone, Copy)]
pub(super) struct Caller<'a> {
    pub kubectl: &'a Kubectl,
    pub executor: Executor<'a>,
}

impl Kubectl {
    pub fn start(&self, words: &[&str], input: Stdio) -> Result<Session, Error> {
        let mut command: Command = executor::command(PROGRAM);
        // A user's preferences may make a call ask for confirmation, or change what it prints.
        command.env("KUBERC", "off").args(&self.options).args(words).stdin(input);
        Ok(Session::start(&mut command)?.hiding(self.secrets.clone()))
    }
}

impl Caller<'_> {
    /// With time of its own, and deaf to Ctrl-C: what a call that was cut short made is not known.
    pub fn undisturbed(self) -> Self {
        Self { executor: self.executor.for_clean_up(), ..self }
    }

    /// For a call that makes something. It gets a few seconds even past the deadline or a signal.
    pub fn lingering(self) -> Self {
        let deadline = self.executor.deadline.max(Instant::now() + executor::LINGER);
        Self { executor: Executor { deadline, ..self.executor.lingering() }, ..self }
    }

    /// With the rest of the audit's time if that is more, as a pod can be slow to stop. Ctrl-C then
    /// ends it after a few seconds.
    pub fn unhurried(self) -> Self {
        let own = self.undisturbed();
        if own.executor.deadline > self.executor.deadline {
            own
        } else {
            Self { executor: self.executor.lingering(), ..self }
        }
    }

    /// What `kubectl` prints. It may hold secrets, so it is never put into an error.
    pub fn ask(&self, step: &'static str, words: &[&str]) -> Result<Vec<u8>, Error> {
        self.collect(step, self.kubectl.start(words, Stdio::null())?)
    }

    /// The same for a call that reads a manifest.
    pub fn feed(
        &self,
        step: &'static str,
        words: &[&str],
        input: Vec<u8>,
    ) -> Result<Vec<u8>, Error> {
        let mut session =
            self.kubectl.start(&[words, &["--filename=-"]].concat(), Stdio::piped())?;
        session.send(input);
        session.end_input();
        self.collect(step, session)
    }

    pub fn get(&self, step: &'static str, words: &[&str]) -> Result<Vec<Value>, Error> {
        objects(step, &self.ask(step, &[&["get", "--output=json"], words].concat())?)
    }

    /// The objects as the cluster has stored them. `flags` are those of `kubectl create`.
    pub fn create(
        &self,
        step: &'static str,
        flags: &[&str],
        list: &[Value],
    ) -> Result<Vec<Value>, Error> {
        let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": list});
        let words = [&["create", "--output=json"], flags].concat();
        objects(step, &self.feed(step, &words, list.to_string().into_bytes())?)
    }

    fn collect(&self, step: &'static str, mut session: Session) -> Result<Vec<u8>, Error> {
        self.executor.collect(PROGRAM, step, &mut session).map_err(|error| match error {
            Error::Engine { output, .. } => refusal(step, &output),
            other => other,
        })
    }
}

/// What a caller may go without: an answer that the cluster withholds is `None`.
pub(super) fn optional<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(Error::Cluster { .. }) => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn first(step: &'static str, objects: Vec<Value>) -> Result<Value, Error> {
    objects.into_iter().next().ok_or_else(|| unexpected(step))
}

/// `kubectl` prints one object, several in a row, or a list of them.
pub(super) fn objects(step: &'static str, printed: &[u8]) -> Result<Vec<Value>, Error> {
    let mut objects = Vec::new();
    for object in serde_json::Deserializer::from_slice(printed).into_iter::<Value>() {
        let mut object = object.map_err(|_| unexpected(step))?;
        match object.get_mut("items").and_then(Value::as_array_mut) {
            Some(items) => objects.append(items),
            None => objects.push(object),
        }
    }
    Ok(objects)
}

pub(super) fn unexpected(step: &'static str) -> Error {
    ClusterFault::Other.error(format!("kubectl was to {step}, and printed something unexpected"))
}

pub(super) fn refusal(step: &'static str, output: &str) -> Error {
    let is_noise = |line: &&str| line.starts_with("Warning:") || line.contains(" memcache.go:");
    let lines: Vec<&str> = output.lines().filter(|line| !is_noise(line)).collect();
    let said = lines.join(" ");
    let has = |marks: &[&str]| marks.iter().any(|mark| said.contains(mark));
    let (fault, lead) = match () {
        () if has(&[" resource \""]) && has(&[" cannot "]) => {
            (ClusterFault::Rights, format!("RBAC gives no right to {step}"))
        }
        () if has(&["exceeded quota", "on resourcequotas"]) => {
            (ClusterFault::Quota, format!("the namespace's quota leaves no room to {step}"))
        }
        () if step.starts_with("create")
            && has(&["(Forbidden)", "is forbidden", "denied the request", "denied request"]) =>
        {
            (ClusterFault::Admission, format!("admission refused to {step}"))
        }
        () if has(&["(NotFound)"]) => (ClusterFault::NotFound, format!("could not {step}")),
        () => (ClusterFault::Other, format!("kubectl could not {step}")),
    };
    // What comes before this names our own request, and not the cause.
    let cause = said.rsplit("\"STDIN\": ").next().unwrap_or_default();
    let cause = cause
        .strip_prefix("Error from server (")
        .and_then(|it| it.split_once("): "))
        .map_or(cause, |it| it.1);
    fault.error(format!("{lead}: {}", cause.trim_start_matches("error: ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_known_by_its_words() {
        let forbidden = "Error from server (Forbidden): error when creating \"STDIN\": pods";
        for (said, fault) in [
            (r#" is forbidden: User "a" cannot create resource "pods""#, ClusterFault::Rights),
            (r#" "p" is forbidden: violates PodSecurity "restricted""#, ClusterFault::Admission),
            (r#" "p" is forbidden: exceeded quota: small"#, ClusterFault::Quota),
        ] {
            let error = refusal("create the pod", &format!("Warning: old\n{forbidden}{said}"));
            assert_eq!(ClusterFault::of(&error), Some(fault));
            assert!(error.to_string().ends_with(&format!("create the pod: pods{said}")), "{error}");
        }
    }

    #[test]
    fn lists_and_rows_of_objects_read_alike() {
        let read = objects("read", br#"{"a": 1} {"items": [{"a": 2}, {"a": 3}]}"#).unwrap();
        assert_eq!(read.iter().map(|it| it["a"].clone()).collect::<Vec<_>>(), [1, 2, 3]);
        assert!(objects("read", b"{").is_err());
    }
}
