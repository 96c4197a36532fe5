//! Reads from a pod's status how far it has come, or why it will come no further.

use serde_json::Value;

use super::{items, kubectl::ClusterFault, parcel::INIT_CONTAINER, text};

pub(super) const DELETED: &str = "something else deleted the pod";
const IMAGE_FAULTS: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "ImageInspectError",
    "SignatureValidationFailed",
];
const START_FAULTS: [&str; 5] = [
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
    "StartError",
    "ContainerCannotRun",
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Stage {
    Waiting,
    /// In the scheduler's words. A node may yet be added or freed.
    Unplaced(String),
    Running,
    /// The container's exit code.
    Ended(i32),
    Failed(ClusterFault, String),
}

pub(super) fn stage(pod: &Value, container: &str) -> Stage {
    let status = &pod["status"];
    let explained = |state: &Value| match text(&state["message"]).trim() {
        "" => text(&state["reason"]).to_owned(),
        message => format!("{}: {message}", text(&state["reason"])),
    };
    let failed = |lead: &str, state| {
        Stage::Failed(ClusterFault::Start, format!("{lead}: {}", explained(state)))
    };
    // An eviction or a deadline ends the container too, and says more.
    if status["phase"] == "Failed" && status["reason"].is_string() {
        return failed("the node did not run the pod to its end", status);
    }
    let own = own_status(status, container);
    for other in items(&status["initContainerStatuses"]).chain(own) {
        let (waiting, ended) = (&other["state"]["waiting"], &other["state"]["terminated"]);
        if IMAGE_FAULTS.contains(&text(&waiting["reason"])) {
            let message = format!(
                "the image `{}` cannot be pulled: {}",
                text(&other["image"]),
                explained(waiting)
            );
            return Stage::Failed(ClusterFault::Image, message);
        }
        if let Some(state) =
            [waiting, ended].into_iter().find(|it| START_FAULTS.contains(&text(&it["reason"])))
        {
            return failed("the node could not start the container", state);
        }
        let has_failed = ended["exitCode"].as_i64().is_some_and(|code| code != 0);
        if has_failed && other["name"] == INIT_CONTAINER {
            return failed("the probe could not be unpacked in the pod", ended);
        }
    }
    let state = own.map_or(&Value::Null, |own| &own["state"]);
    let unplaced = items(&status["conditions"])
        .find(|it| it["type"] == "PodScheduled" && it["status"] == "False");
    match (state["terminated"]["exitCode"].as_i64(), unplaced) {
        _ if pod["metadata"]["deletionTimestamp"].is_string() => {
            Stage::Failed(ClusterFault::Start, DELETED.into())
        }
        (Some(code), _) => Stage::Ended(code as i32),
        _ if state["running"].is_object() => Stage::Running,
        _ if status["phase"] == "Failed" => Stage::Failed(
            ClusterFault::Start,
            "an init container that admission added has failed".into(),
        ),
        (_, Some(condition)) => Stage::Unplaced(brief(text(&condition["message"])).to_owned()),
        _ => Stage::Waiting,
    }
}

pub(super) fn own_status<'a>(status: &'a Value, container: &str) -> Option<&'a Value> {
    items(&status["containerStatuses"]).find(|it| it["name"] == container)
}

/// Without the remarks on remedies that the scheduler itself has ruled out.
fn brief(message: &str) -> &str {
    let ends = [" preemption:", " no new claims to deallocate"];
    ends.iter().fold(message, |it, end| it.split(end).next().unwrap_or(it)).trim_end_matches('.')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(status: Value) -> Stage {
        stage(&json!({"status": status}), "app")
    }

    #[test]
    fn only_the_audited_containers_state_counts() {
        let states = |own: Value| {
            let injected = json!({"name": "proxy", "state": {"terminated": {"exitCode": 1}}});
            of(json!({"containerStatuses": [injected, {"name": "app", "state": own}]}))
        };
        assert_eq!(states(json!({"waiting": {"reason": "PodInitializing"}})), Stage::Waiting);
        assert_eq!(states(json!({"running": {}})), Stage::Running);
        assert_eq!(states(json!({"terminated": {"exitCode": 159}})), Stage::Ended(159));
    }

    #[test]
    fn each_dead_end_has_its_cause() {
        let init = |state: Value| {
            of(
                json!({"initContainerStatuses": [{"name": INIT_CONTAINER, "image": "x", "state": state}]}),
            )
        };
        for (stage, fault, words) in [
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
                matches!(&stage, Stage::Failed(found, why) if *found == fault && why.contains(words)),
                "{stage:?}"
            );
        }
    }
}
