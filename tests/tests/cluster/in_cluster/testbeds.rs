//! Each testbed of the cluster gives the results in its snapshot.

use sandaudit_lab::{Kind, testbed::Testbed};
use sandaudit_tests::{assert_matches_its_snapshot, testbeds};

fn check(testbed: Testbed) {
    let lab = crate::cluster();
    assert_matches_its_snapshot(&testbed, &lab);
    crate::assert_nothing_is_left(&lab);
}

testbeds![
    check, |testbed| testbed.lab == Kind::Cluster;
    testbed_k8s_default,
    testbed_k8s_dyff,
    testbed_k8s_restricted,
];
