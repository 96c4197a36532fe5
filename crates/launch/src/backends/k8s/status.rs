//! Reads from a pod's status how far it has come, or why it will come no further.

use super::{
    api::{ConditionType, Phase, Pod, Reason, Truth},
    kubectl::ClusterFault,
    upload::INIT_CONTAINER,
};

pub(super) const DELETED: &str = "something else deleted the pod";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Progress {
    Waiting,
    /// In the scheduler's words. A node may yet be added or freed.
    Unscheduled(String),
    Running,
    /// The container's exit code.
    Ended(i32),
    Failed(ClusterFault, String),
}

pub(super) fn progress(Pod { metadata, status, .. }: &Pod, container: &str) -> Progress {
    let failed = |fault, lead: &str, reason: &Option<Reason>, message: &str| {
        let reason = reason.as_ref().map(Reason::to_string).unwrap_or_default();
        let separator = if message.trim().is_empty() { "" } else { ": " };
        Progress::Failed(fault, format!("{lead}: {reason}{separator}{}", message.trim()))
    };
    // An eviction or a deadline ends the container too, and says more.
    if status.phase == Phase::Failed && status.reason.is_some() {
        let lead = "the node did not run the pod to its end";
        return failed(ClusterFault::Start, lead, &status.reason, &status.message);
    }
    let own = status.container(container);
    for other in status.init_container_statuses.iter().chain(own) {
        let (waiting, ended) = (&other.state.waiting, &other.state.terminated);
        let has_failed = ended.exit_code.is_some_and(|code| code != 0);
        let not_pulled = format!("the image `{}` cannot be pulled", other.image);
        let not_started = "the node could not start the container";
        let (fault, lead, state) = match (fault(&waiting.reason), fault(&ended.reason)) {
            (Some(ClusterFault::Image), _) => (ClusterFault::Image, &*not_pulled, waiting),
            (Some(fault), _) => (fault, not_started, waiting),
            (_, Some(ClusterFault::Start)) => (ClusterFault::Start, not_started, ended),
            _ if has_failed && other.name == INIT_CONTAINER => {
                (ClusterFault::Start, "the probe could not be unpacked in the pod", ended)
            }
            _ => continue,
        };
        return failed(fault, lead, &state.reason, &state.message);
    }
    let unscheduled = status.conditions.iter().find(|it| {
        it.r#type == Some(ConditionType::PodScheduled) && it.status == Some(Truth::False)
    });
    match (own.and_then(|own| own.state.terminated.exit_code), unscheduled) {
        _ if metadata.deletion_timestamp.is_some() => {
            Progress::Failed(ClusterFault::Start, DELETED.into())
        }
        (Some(code), _) => Progress::Ended(code),
        _ if own.is_some_and(|own| own.state.running.is_some()) => Progress::Running,
        _ if status.phase == Phase::Failed => Progress::Failed(
            ClusterFault::Start,
            "an init container that admission added has failed".into(),
        ),
        (_, Some(condition)) => Progress::Unscheduled(brief(&condition.message).to_owned()),
        _ => Progress::Waiting,
    }
}

fn fault(reason: &Option<Reason>) -> Option<ClusterFault> {
    use Reason::*;
    match reason.as_ref()? {
        ErrImagePull | ImagePullBackOff | ErrImageNeverPull => Some(ClusterFault::Image),
        InvalidImageName | ImageInspectError | SignatureValidationFailed => {
            Some(ClusterFault::Image)
        }
        CreateContainerConfigError | CreateContainerError => Some(ClusterFault::Start),
        RunContainerError | StartError | ContainerCannotRun => Some(ClusterFault::Start),
        Other(_) => None,
    }
}

/// Without the remarks on remedies that the scheduler itself has ruled out.
fn brief(message: &str) -> &str {
    let ends = [" preemption:", " no new claims to deallocate"];
    ends.iter().fold(message, |it, end| it.split(end).next().unwrap_or(it)).trim_end_matches('.')
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn of(status: Value) -> Progress {
        progress(&serde_json::from_value(json!({"status": status})).unwrap(), "app")
    }

    #[test]
    fn only_the_audited_containers_state_counts() {
        let states = |own: Value| {
            let injected = json!({"name": "proxy", "state": {"terminated": {"exitCode": 1}}});
            of(json!({"containerStatuses": [injected, {"name": "app", "state": own}]}))
        };
        assert_eq!(states(json!({"waiting": {"reason": "PodInitializing"}})), Progress::Waiting);
        assert_eq!(states(json!({"running": {}})), Progress::Running);
        assert_eq!(states(json!({"terminated": {"exitCode": 159}})), Progress::Ended(159));
    }

    #[test]
    fn each_dead_end_has_its_cause() {
        let init = |state: Value| {
            of(
                json!({"initContainerStatuses": [{"name": INIT_CONTAINER, "image": "x", "state": state}]}),
            )
        };
        for (progress, fault, words) in [
            (
                init(json!({"waiting": {"reason": "ErrImagePull", "message": "gone"}})),
                ClusterFault::Image,
                "`x` cannot be pulled: ErrImagePull: gone",
            ),
            (
                init(json!({"waiting": {"reason": "CreateContainerConfigError"}})),
                ClusterFault::Start,
                "could not start",
            ),
            (
                init(json!({"terminated": {"exitCode": 1, "reason": "Error", "message": "full"}})),
                ClusterFault::Start,
                "unpacked in the pod: Error: full",
            ),
            (of(json!({"phase": "Failed", "reason": "Evicted"})), ClusterFault::Start, "Evicted"),
        ] {
            assert!(
                matches!(&progress, Progress::Failed(found, why) if *found == fault && why.contains(words)),
                "{progress:?}"
            );
        }
    }
}
