//! Runs the user's `kubectl`, and tells its refusals apart.

use std::{process::Stdio, time::Instant};

use sandaudit_model::secrets::Redactor;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(super) use super::fault::ClusterFault;
use crate::{
    Error, Result,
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
pub(super) struct Client<'a> {
    pub kubectl: &'a Kubectl,
    pub executor: Executor<'a>,
}

impl Kubectl {
    pub fn start(&self, words: &[&str], input: Stdio) -> Result<Session> {
        let mut command = executor::command(PROGRAM);
        // A user's preferences may make a call ask for confirmation, or change what it prints.
        command.env("KUBERC", "off").args(&self.options).args(words).stdin(input);
        Ok(Session::start(&mut command)?.hiding(self.secrets.clone()))
    }
}

impl Client<'_> {
    /// Has its own timeout and ignores Ctrl-C, since an interrupted call leaves an unknown state.
    pub fn for_clean_up(self) -> Self {
        Self { executor: self.executor.for_clean_up(), ..self }
    }

    /// For a call that makes something. It gets a few seconds even past the deadline or a signal.
    pub fn lingering(self) -> Self {
        let deadline = self.executor.deadline.max(Instant::now() + executor::LINGER);
        Self { executor: Executor { deadline, ..self.executor.lingering() }, ..self }
    }

    /// With the rest of the audit's time if that is more, as a pod can be slow to stop. Ctrl-C then
    /// ends it after a few seconds.
    pub fn for_deletion(self) -> Self {
        let own = self.for_clean_up();
        if own.executor.deadline > self.executor.deadline {
            own
        } else {
            Self { executor: self.executor.lingering(), ..self }
        }
    }

    /// What `kubectl` prints. It may hold secrets, so it is never put into an error.
    pub fn ask(&self, step: &'static str, words: &[&str]) -> Result<Vec<u8>> {
        self.collect(step, self.kubectl.start(words, Stdio::null())?)
    }

    /// The same for a call that reads a manifest.
    pub fn feed(&self, step: &'static str, words: &[&str], input: Vec<u8>) -> Result<Vec<u8>> {
        let mut session =
            self.kubectl.start(&[words, &["--filename=-"]].concat(), Stdio::piped())?;
        session.send(input);
        session.end_input();
        self.collect(step, session)
    }

    pub fn get<T: DeserializeOwned>(&self, step: &'static str, words: &[&str]) -> Result<Vec<T>> {
        parse_objects(step, &self.ask(step, &[&["get", "--output=json"], words].concat())?)
    }

    pub fn get_one<T: DeserializeOwned>(&self, step: &'static str, words: &[&str]) -> Result<T> {
        first(step, self.get(step, words)?)
    }

    /// For a call that prints one JSON document.
    pub fn json<T: DeserializeOwned>(&self, step: &'static str, words: &[&str]) -> Result<T> {
        serde_json::from_slice(&self.ask(step, words)?).map_err(|_| unexpected(step))
    }

    /// The objects as the cluster has stored them. `flags` are those of `kubectl create`.
    pub fn create<T: DeserializeOwned>(
        &self,
        step: &'static str,
        flags: &[&str],
        list: &[Value],
    ) -> Result<Vec<T>> {
        let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": list});
        let words = [&["create", "--output=json"], flags].concat();
        parse_objects(step, &self.feed(step, &words, list.to_string().into_bytes())?)
    }

    fn collect(&self, step: &'static str, mut session: Session) -> Result<Vec<u8>> {
        self.executor.collect(PROGRAM, step, &mut session).map_err(|error| match error {
            Error::Engine { output, .. } => refusal(step, &output),
            other => other,
        })
    }
}

/// For an answer that the audit can do without: `None` if the cluster withholds it.
pub(super) fn optional<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(Error::Cluster { .. }) => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn first<T>(step: &'static str, objects: Vec<T>) -> Result<T> {
    objects.into_iter().next().ok_or_else(|| unexpected(step))
}

/// `kubectl` prints one object, several in a row, or a list of them.
pub(super) fn parse_objects<T: DeserializeOwned>(
    step: &'static str,
    printed: &[u8],
) -> Result<Vec<T>> {
    let mut objects = Vec::new();
    for object in serde_json::Deserializer::from_slice(printed).into_iter::<Value>() {
        let mut object = object.map_err(|_| unexpected(step))?;
        match object.get_mut("items").and_then(Value::as_array_mut) {
            Some(items) => objects.append(items),
            None => objects.push(object),
        }
    }
    objects.iter().map(|object| T::deserialize(object).map_err(|_| unexpected(step))).collect()
}

/// Stands in for serde's error, which would quote the value.
pub(super) fn unexpected(step: &'static str) -> Error {
    ClusterFault::Other
        .error(format!("could not {step}: kubectl's output is not the expected JSON"))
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
        let read: Vec<Value> =
            parse_objects("read", br#"{"a": 1} {"items": [{"a": 2}, {"a": 3}]}"#).unwrap();
        assert_eq!(read.iter().map(|it| it["a"].clone()).collect::<Vec<_>>(), [1, 2, 3]);
        assert!(parse_objects::<Value>("read", b"{").is_err());
    }

    #[test]
    fn null_is_empty_and_a_wrong_type_is_an_error_without_the_value() {
        let read = |text: &str| parse_objects::<super::super::api::Pod>("read", text.as_bytes());
        assert!(read(r#"{"spec": {"volumes": null}, "status": null}"#).is_ok());
        let error = read(r#"{"spec": {"hostPID": "invented"}}"#).err().unwrap();
        assert!(!error.to_string().contains("invented"));
    }
}
