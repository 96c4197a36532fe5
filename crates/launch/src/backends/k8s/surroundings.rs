//! What else in its namespace bears on a pod: rights, admission, network policies and Services.

use serde_json::{Value, json};

use super::{
    items,
    kubectl::{Caller, ClusterFault, optional},
    text,
};
use crate::Error;

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

/// Each is `None` if the caller may not ask.
#[derive(Default)]
pub(super) struct Surroundings {
    pub rights: Option<Vec<Right>>,
    pub admission: Option<String>,
    /// Those that select the pod.
    pub policies: Option<Vec<Value>>,
}

#[derive(Clone, Copy)]
pub(super) struct Right {
    verb: &'static str,
    resource: &'static str,
    pub starts_pods: bool,
}

impl Surroundings {
    /// `pod` is as admission left it.
    pub fn of(pod: &Value, caller: Caller) -> Result<Self, Error> {
        let (namespace, labels) = (text(&pod["metadata"]["namespace"]), &pod["metadata"]["labels"]);
        let found = optional(caller.get("read the namespace", &["namespace", namespace]))?;
        let level =
            |it: &Value| it["metadata"]["labels"][ENFORCE].as_str().unwrap_or("unset").to_owned();
        let mut policies = optional(
            caller.get("list the network policies", &["networkpolicies.networking.k8s.io"]),
        )?;
        policies
            .iter_mut()
            .for_each(|all| all.retain(|it| selects(&it["spec"]["podSelector"], labels)));
        Ok(Self {
            rights: rights(namespace, service_account(&pod["spec"]), caller)?,
            admission: found.and_then(|found| found.first().map(level)),
            policies,
        })
    }

    /// The policies that, taken together, let nothing out.
    pub fn denying_egress(&self) -> Vec<String> {
        let is_for_egress =
            |it: &&Value| items(&it["spec"]["policyTypes"]).any(|it| it == "Egress");
        let binding = self.policies.iter().flatten().filter(is_for_egress);
        let allows_some = binding.clone().any(|it| items(&it["spec"]["egress"]).next().is_some());
        binding
            .filter(|_| !allows_some)
            .map(|it| text(&it["metadata"]["name"]).to_owned())
            .collect()
    }
}

pub(super) fn service_account(spec: &Value) -> &str {
    spec["serviceAccountName"].as_str().unwrap_or("default")
}

/// A readiness gate keeps a pod out of every Service but one that asks for unready pods too.
pub(super) fn ensure_no_traffic(pod: &Value, caller: Caller) -> Result<(), Error> {
    let step = "list the Services, to be sure that none would send the pod traffic";
    let would_send = |service: &&Value| {
        let selector = &service["spec"]["selector"];
        service["spec"]["publishNotReadyAddresses"] == true
            && selector.as_object().is_some_and(|it| !it.is_empty())
            && selects(&json!({"matchLabels": selector}), &pod["metadata"]["labels"])
    };
    match caller.get(step, &["services"])?.iter().find(would_send) {
        Some(service) => Err(ClusterFault::Traffic.error(format!(
            "the Service `{}` has publishNotReadyAddresses, so it would send traffic to a pod with these labels",
            text(&service["metadata"]["name"])
        ))),
        None => Ok(()),
    }
}

fn rights(namespace: &str, account: &str, caller: Caller) -> Result<Option<Vec<Right>>, Error> {
    let parse = |line: &'static str| {
        let mut words = line.split(' ');
        Some(Right {
            verb: words.next()?,
            resource: words.next()?,
            starts_pods: words.next().is_some(),
        })
    };
    let lines = include_str!("rights.txt").lines().filter(|line| !line.starts_with('#'));
    let asked: Vec<Right> = lines.filter_map(parse).collect();
    let reviews: Vec<Value> = asked.iter().map(|right| right.review(namespace, account)).collect();
    let answers =
        caller.create("ask for the service account's rights", &["--validate=false"], &reviews);
    // An authorizer that failed has not said no.
    let is_decided = |answer: &Value| {
        let status = &answer["status"];
        status["allowed"] == true
            || status["allowed"] == false && text(&status["evaluationError"]).is_empty()
    };
    let answers = optional(answers)?
        .filter(|answers| answers.len() == asked.len() && answers.iter().all(is_decided));
    let granted =
        |(right, answer): (Right, Value)| (answer["status"]["allowed"] == true).then_some(right);
    Ok(answers.map(|answers| asked.into_iter().zip(answers).filter_map(granted).collect()))
}

impl Right {
    /// The resource, its group and its subresource.
    fn parts(&self) -> (&str, &str, &str) {
        let (whole, part) = self.resource.split_once('/').unwrap_or((self.resource, ""));
        let (resource, group) = whole.split_once('.').unwrap_or((whole, ""));
        (resource, group, part)
    }

    /// This kind of review takes only a Role, and no right over the cluster.
    fn review(&self, namespace: &str, account: &str) -> Value {
        let (resource, group, part) = self.parts();
        json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "LocalSubjectAccessReview",
            "metadata": {"namespace": namespace},
            "spec": {
                "user": format!("system:serviceaccount:{namespace}:{account}"),
                "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{namespace}")],
                "resourceAttributes": {"namespace": namespace, "verb": self.verb, "group": group, "resource": resource, "subresource": part},
            },
        })
    }
}

impl std::fmt::Display for Right {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (resource, _, part) = self.parts();
        write!(
            formatter,
            "{} {resource}{}{part}",
            self.verb,
            if part.is_empty() { "" } else { "/" }
        )
    }
}

fn selects(selector: &Value, labels: &Value) -> bool {
    let meets = |rule: &Value| {
        let label = labels.get(text(&rule["key"]));
        let is_listed = items(&rule["values"]).any(|value| Some(value) == label);
        match text(&rule["operator"]) {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => label.is_some(),
            _ => label.is_none(),
        }
    };
    let mut wanted = selector["matchLabels"].as_object().into_iter().flatten();
    wanted.all(|(key, value)| labels[key] == *value)
        && items(&selector["matchExpressions"]).all(meets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_mean_what_they_do_in_a_cluster() {
        let rule = |key, operator| json!({"matchExpressions": [{"key": key, "operator": operator, "values": ["web"]}]});
        for (selector, expected) in [
            (json!({}), true),
            (json!({"matchLabels": {"app": "web"}}), true),
            (json!({"matchLabels": {"app": "web", "tier": "a"}}), false),
            (rule("app", "In"), true),
            (rule("app", "NotIn"), false),
            (rule("tier", "NotIn"), true),
            (rule("tier", "Exists"), false),
            (rule("tier", "DoesNotExist"), true),
        ] {
            assert_eq!(selects(&selector, &json!({"app": "web"})), expected, "{selector}");
        }
    }

    #[test]
    fn one_rule_in_any_policy_lets_something_out() {
        let policy = |name, kind, rules| json!({"metadata": {"name": name}, "spec": {"policyTypes": [kind], "egress": rules}});
        let denying = |policies| {
            Surroundings { policies: Some(policies), ..Default::default() }.denying_egress()
        };
        let (closed, inward) =
            (policy("closed", "Egress", json!(null)), policy("in", "Ingress", json!([{}])));
        assert_eq!(denying(vec![closed.clone(), inward]), ["closed"]);
        assert!(denying(vec![closed, policy("dns", "Egress", json!([{}]))]).is_empty());
    }
}
