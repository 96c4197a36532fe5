//! One description of the target, from each node's.

use crate::{ClusterView, Subject};

/// Merges two nodes' targets. A fact or a claim stays only if both have it, and a warning if either
/// does.
pub(super) fn merge(first: Subject, other: Subject) -> Subject {
    Subject {
        runtime: agreed(first.runtime, other.runtime),
        kernel: agreed(first.kernel, other.kernel),
        image: agreed(first.image, other.image),
        image_id: agreed(first.image_id, other.image_id),
        user: agreed(first.user, other.user),
        bypassed_entrypoint: first.bypassed_entrypoint || other.bypassed_entrypoint,
        remote_witness: first.remote_witness && other.remote_witness,
        tested_limits: first.tested_limits && other.tested_limits,
        cluster: either(first.cluster, other.cluster, merge_views),
        ..first
    }
}

fn merge_views(first: ClusterView, other: ClusterView) -> ClusterView {
    // Only a batch's pods differ in these.
    let shared = |own: String, others: String| if own == others { own } else { String::new() };
    ClusterView {
        namespace: shared(first.namespace, other.namespace),
        workload: shared(first.workload, other.workload),
        container: shared(first.container, other.container),
        service_account: shared(first.service_account, other.service_account),
        pod: agreed(first.pod, other.pod),
        node: agreed(first.node, other.node),
        kubelet: agreed(first.kubelet, other.kubelet),
        container_runtime: agreed(first.container_runtime, other.container_runtime),
        runtime_class: agreed(first.runtime_class, other.runtime_class),
        admission: agreed(first.admission, other.admission),
        token_mounted: first.token_mounted || other.token_mounted,
        rights: either(first.rights, other.rights, union),
        network_policies: either(first.network_policies, other.network_policies, union),
        left_out: union(first.left_out, other.left_out),
        ..first
    }
}

fn agreed<T: PartialEq>(first: Option<T>, other: Option<T>) -> Option<T> {
    if first == other { first } else { None }
}

fn either<T>(first: Option<T>, other: Option<T>, both: fn(T, T) -> T) -> Option<T> {
    first.into_iter().chain(other).reduce(both)
}

/// Merges two lists. Lists that agree keep their order.
fn union(mut first: Vec<String>, other: Vec<String>) -> Vec<String> {
    if first != other {
        first.extend(other);
        first.sort();
        first.dedup();
    }
    first
}
