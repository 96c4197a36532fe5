//! What a test needs of the machine, which its name says.
//!
//! Those in a module `debian_lab` need root, and `testbed_NAME` needs what that testbed needs. A
//! name that ends in `_with_landlock` or the like needs that. Those in a module `in_chromium` need
//! that browser, those in `in_vm` the virtual machine, and those in `in_cluster` Kubernetes on it.

use std::cell::LazyCell;

use sandaudit_lab::testbed::{Need, Testbed};
use xshell::Shell;

use super::nextest::Test;
use super::summary::Summary;
use crate::setup;

const ROOT_MODULE: &str = "debian_lab";
pub const VM_MODULE: &str = "in_vm";
pub const CLUSTER_MODULE: &str = "in_cluster";
const BROWSER_MODULE: &str = "in_chromium";
const SUFFIXES: [(&str, Need); 12] = [
    ("_with_javascript", Need::Javascript),
    ("_with_wasm", Need::Wasm),
    ("_with_notebooks", Need::Notebooks),
    ("_with_agents", Need::Agents),
    ("_with_arm_system", Need::ArmSystem),
    ("_with_kubernetes", Need::Kubernetes),
    ("_with_compose", Need::Compose),
    ("_with_dependencies", Need::Dependencies),
    ("_with_frameworks", Need::Frameworks),
    ("_with_cgroup_v1", Need::CgroupV1),
    ("_with_landlock", Need::Landlock),
    ("_with_landlock_tcp", Need::LandlockTcp),
];

/// Moves the tests that this machine cannot run to the summary, each with its reason.
pub fn retain_runnable(
    shell: &Shell,
    tests: &mut Vec<Test>,
    testbeds: &[Testbed],
    with_sudo: bool,
    summary: &mut Summary,
) {
    let browser = LazyCell::new(|| setup::chromium(shell));
    tests.retain(|Test { name, .. }| {
        let mut to_check =
            of(name, testbeds).into_iter().filter(|need| !(with_sudo && *need == Need::Root));
        let (need, unmet) = to_check.find_map(|need| Some((need, need.check().err()?))).unzip();
        let no_browser = || is_in(name, BROWSER_MODULE).then(|| browser.as_ref().err()).flatten();
        let Some(reason) = unmet.as_ref().or_else(no_browser) else { return true };
        let list = match need {
            Some(Need::CgroupV1 | Need::CgroupV2) => &mut summary.not_applicable,
            _ => &mut summary.not_run,
        };
        list.push(format!("{name}: {reason:#}"));
        summary.skipped += 1;
        false
    });
}

pub fn of(test: &str, testbeds: &[Testbed]) -> Vec<Need> {
    let has_segment = |name: &str| is_in(test, name);
    let named = testbeds
        .iter()
        .filter(|testbed| has_segment(&format!("testbed_{}", testbed.name.replace('-', "_"))));
    let has_guest = has_segment(VM_MODULE) || has_segment(CLUSTER_MODULE);
    let root = (has_segment(ROOT_MODULE) || has_guest).then_some(Need::Root);
    let architecture = has_guest.then_some(Need::Amd64);
    let kubernetes = has_segment(CLUSTER_MODULE).then_some(Need::Kubernetes);
    let stated = SUFFIXES.into_iter().filter(|(suffix, _)| test.ends_with(suffix));
    root.into_iter()
        .chain(architecture)
        .chain(kubernetes)
        .chain(stated.map(|(_, need)| need))
        .chain(named.flat_map(Testbed::all_needs))
        .collect()
}

pub fn is_in(test: &str, module: &str) -> bool {
    test.split("::").any(|segment| segment == module)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_says_what_a_test_needs() {
        let testbeds = Testbed::all().unwrap();
        assert_eq!(of("debian_lab::has_no_route_out", &testbeds), [Need::Root]);
        assert_eq!(of("testbed_podman_rootless", &testbeds), [Need::Root]);
        assert_eq!(of("testbed_laptop", &testbeds), []);
        let cluster = [Need::Root, Need::Amd64, Need::Kubernetes];
        assert_eq!(of("in_cluster::node::has_a_kubelet", &testbeds), cluster);
        assert_eq!(
            of("debian_lab::folds_with_kubernetes", &testbeds),
            [Need::Root, Need::Kubernetes]
        );
    }
}
