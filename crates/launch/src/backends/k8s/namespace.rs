//! What else in its namespace bears on a pod: rights, admission, network policies and Services.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    api::{Labels, Metadata, Object, Pod, objects},
    kubectl::{Client, ClusterFault, optional},
};
use crate::Result;

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

objects! {
    struct Policy { metadata: Metadata, spec: PolicySpec }
    struct PolicySpec { pod_selector: Selector, policy_types: Vec<Direction>, egress: Vec<Value>, ingress: Vec<Value> }
    struct Selector { match_labels: Labels, match_expressions: Vec<Requirement> }
    struct Service { metadata: Metadata, spec: ServiceSpec }
    struct ServiceSpec { selector: Labels, publish_not_ready_addresses: bool }
    struct Requirement { key: String, operator: Operator, values: Vec<String> }
    struct Review { status: ReviewStatus }
    struct ReviewStatus { allowed: Option<bool>, evaluation_error: String }
}

#[derive(Deserialize, Serialize, PartialEq)]
pub(super) enum Direction {
    Ingress,
    Egress,
}

#[derive(Default, Deserialize)]
pub(super) enum Operator {
    In,
    NotIn,
    Exists,
    #[default]
    DoesNotExist,
}

/// Each is `None` if the user may not ask.
#[derive(Default)]
pub(super) struct NamespaceInfo {
    pub rights: Option<Vec<Right>>,
    pub admission: Option<String>,
    /// Those that select the pod.
    pub policies: Option<Vec<Policy>>,
}

#[derive(Clone, Copy)]
pub(super) struct Right {
    verb: &'static str,
    resource: &'static str,
    pub starts_pods: bool,
}

impl NamespaceInfo {
    /// `pod` is as admission left it.
    pub fn of(pod: &Pod, client: Client) -> Result<Self> {
        let Metadata { namespace, labels, .. } = &pod.metadata;
        let found = optional(client.get_one("read the namespace", &["namespace", namespace]))?;
        let level = |mut it: Object| it.metadata.labels.remove(ENFORCE).unwrap_or("unset".into());
        let all = client.get("list the network policies", &["networkpolicies.networking.k8s.io"]);
        let selects_pod = |policy: &Policy| selects(&policy.spec.pod_selector, labels);
        Ok(Self {
            policies: optional(all)?.map(|all| all.into_iter().filter(selects_pod).collect()),
            rights: rights(namespace, pod.spec.service_account(), client)?,
            admission: found.map(level),
        })
    }

    /// The policies that, taken together, let nothing out.
    pub fn denying_egress(&self) -> Vec<String> {
        let is_for_egress = |it: &&Policy| it.spec.policy_types.contains(&Direction::Egress);
        let binding = self.policies.iter().flatten().filter(is_for_egress);
        let allows_none = binding.clone().all(|policy| policy.spec.egress.is_empty());
        binding.filter(|_| allows_none).map(|policy| policy.metadata.name.clone()).collect()
    }
}

/// A readiness gate keeps a pod out of every Service but one that asks for unready pods too.
pub(super) fn ensure_no_traffic(pod: &Pod, client: Client) -> Result<()> {
    let step = "list the Services, to be sure that none would send the pod traffic";
    let would_send = |Service { spec, .. }: &&Service| {
        spec.publish_not_ready_addresses
            && !spec.selector.is_empty()
            && has_all(&pod.metadata.labels, &spec.selector)
    };
    match client.get(step, &["services"])?.iter().find(would_send) {
        Some(service) => Err(ClusterFault::Traffic.error(format!(
            "the Service `{}` has publishNotReadyAddresses, so it would send traffic to a pod with these labels",
            service.metadata.name
        ))),
        None => Ok(()),
    }
}

fn rights(namespace: &str, account: &str, client: Client) -> Result<Option<Vec<Right>>> {
    let parse = |line: &'static str| {
        let mut words = line.split(' ');
        let (verb, resource) = (words.next()?, words.next()?);
        Some(Right { verb, resource, starts_pods: words.next().is_some() })
    };
    let lines = include_str!("rights.txt").lines().filter(|line| !line.starts_with('#'));
    let asked: Vec<Right> = lines.filter_map(parse).collect();
    let reviews: Vec<Value> = asked.iter().map(|right| right.review(namespace, account)).collect();
    let answers =
        client.create("ask for the service account's rights", &["--validate=false"], &reviews);
    // An authorizer that failed has not said no.
    let is_decided = |Review { status }: &Review| {
        status.allowed.is_some_and(|allowed| allowed || status.evaluation_error.is_empty())
    };
    let answers = optional(answers)?
        .filter(|answers| answers.len() == asked.len() && answers.iter().all(is_decided));
    let granted = |(right, answer): (Right, Review)| answer.status.allowed?.then_some(right);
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
        let slash = if part.is_empty() { "" } else { "/" };
        write!(formatter, "{} {resource}{slash}{part}", self.verb)
    }
}

fn selects(selector: &Selector, labels: &Labels) -> bool {
    let meets = |rule: &Requirement| {
        let label = labels.get(&rule.key);
        let is_listed = label.is_some_and(|label| rule.values.contains(label));
        match rule.operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Exists => label.is_some(),
            Operator::DoesNotExist => label.is_none(),
        }
    };
    has_all(labels, &selector.match_labels) && selector.match_expressions.iter().all(meets)
}

fn has_all(labels: &Labels, wanted: &Labels) -> bool {
    wanted.iter().all(|(key, value)| labels.get(key) == Some(value))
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
            let labels = Labels::from([("app".into(), "web".into())]);
            assert_eq!(
                selects(&Selector::deserialize(&selector).unwrap(), &labels),
                expected,
                "{selector}"
            );
        }
    }

    #[test]
    fn one_rule_in_any_policy_lets_something_out() {
        let policy = |name, kind, rules| json!({"metadata": {"name": name}, "spec": {"policyTypes": [kind], "egress": rules}});
        let denying = |policies: Vec<Value>| {
            let policies = serde_json::from_value(policies.into()).unwrap();
            NamespaceInfo { policies: Some(policies), ..Default::default() }.denying_egress()
        };
        let (closed, inward) =
            (policy("closed", "Egress", json!(null)), policy("in", "Ingress", json!([{}])));
        assert_eq!(denying(vec![closed.clone(), inward]), ["closed"]);
        assert!(denying(vec![closed, policy("dns", "Egress", json!([{}]))]).is_empty());
    }
}
