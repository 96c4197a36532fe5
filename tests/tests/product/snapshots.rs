//! What the snapshots show when they are read together.

use std::collections::{BTreeMap, BTreeSet};

use sandaudit_catalogue::{Group, entry};
use sandaudit_lab::{snapshot, testbed::Testbed};
use sandaudit_model::{CheckId, Status};

/// Facts that no sandbox can hide, so that no testbed shows them denied.
const UNHIDEABLE: &[(CheckId, &str)] = &[(CheckId::RootDir, "the root's path is always /")];

fn statuses(testbed: &str) -> BTreeMap<CheckId, Status> {
    let parse = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().collect();
        (words[0].parse().unwrap(), serde_json::from_value(words[1].into()).unwrap())
    };
    snapshot::stored(testbed).unwrap().lines().filter(|line| !line.is_empty()).map(parse).collect()
}

#[test]
fn every_check_goes_both_ways() {
    let testbeds = Testbed::all().unwrap();
    let shown: BTreeSet<_> = testbeds.iter().flat_map(|testbed| statuses(&testbed.name)).collect();
    let sides = CheckId::ALL.iter().flat_map(|id| [(*id, Status::Accessed), (*id, Status::Denied)]);
    let missing: BTreeSet<_> = sides.filter(|side| !shown.contains(side)).collect();
    let unhideable = UNHIDEABLE.iter().map(|(id, _)| (*id, Status::Denied));

    // Equality also catches an exemption that is no longer needed.
    assert_eq!(missing, unhideable.collect());
}

#[test]
fn dyff_agrees_with_table_iv_under_docker_and_on_a_kubelet() {
    let published = CheckId::ALL.iter().filter_map(|id| Some((*id, entry(*id).paper?.dyff?)));
    let published: BTreeMap<_, _> = published.collect();
    assert_eq!(published.len(), 34);
    for testbed in ["dyff", "k8s-dyff"] {
        let mut found = statuses(testbed);
        found.retain(|id, _| published.contains_key(id));
        assert_eq!(found, published, "{testbed}");
    }
}

#[test]
fn the_laptop_is_open_to_all_eight_protocols() {
    let is_network =
        |id: &CheckId| entry(*id).paper.is_some_and(|it| it.group == Group::ExternalCommunication);
    let found: Vec<Status> =
        statuses("laptop").into_iter().filter(|(id, _)| is_network(id)).map(|it| it.1).collect();
    assert_eq!(found, [Status::Accessed; 8]);
}
