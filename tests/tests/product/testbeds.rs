//! Each testbed gives the results in its snapshot.

use sandaudit_lab::{
    Kind, Setup,
    testbed::{Target, Testbed},
};
use sandaudit_tests::{assert_matches_its_snapshot, testbeds};

fn check(testbed: Testbed) {
    assert_matches_its_snapshot(&testbed, &testbed.start(Setup::Full).unwrap());
}

/// Whether it asks nothing of its lab but an image in root's Docker.
fn shares_an_engine(testbed: &Testbed) -> bool {
    testbed.lab == Kind::Debian
        && matches!(testbed.target, Target::Docker | Target::Gvisor)
        && testbed.environment.is_empty()
        && testbed.setup.is_none()
        && testbed.files.is_empty()
        && testbed.fixtures.is_empty()
}

testbeds![
    check, |testbed| !testbed.lab.has_guest() && !shares_an_engine(testbed);
    testbed_allowlist_broken,
    testbed_allowlist_kept,
    testbed_apptainer,
    testbed_apptainer_hardened,
    testbed_blindfold,
    testbed_bubblewrap,
    testbed_bubblewrap_gpu,
    testbed_bubblewrap_leaky,
    testbed_chroot,
    testbed_codex,
    testbed_codex_hardened,
    testbed_deno,
    testbed_deno_hardened,
    testbed_devcontainer,
    testbed_devcontainer_hardened,
    testbed_docker_leaky,
    testbed_docker_rootless,
    testbed_eval_broken,
    testbed_eval_kept,
    testbed_hardened,
    testbed_jupyter,
    testbed_jupyter_hardened,
    testbed_landlock,
    testbed_laptop,
    testbed_lifecycle_closed,
    testbed_lifecycle_open,
    testbed_mcp,
    testbed_mcp_hardened,
    testbed_node,
    testbed_node_hardened,
    testbed_nspawn,
    testbed_podman,
    testbed_podman_new_runtime,
    testbed_podman_rootless,
    testbed_policy_broken,
    testbed_policy_kept,
    testbed_pyodide,
    testbed_pyodide_hardened,
    testbed_srt,
    testbed_srt_hardened,
    testbed_void,
    testbed_wasmedge,
    testbed_wasmedge_hardened,
    testbed_wasmtime,
    testbed_wasmtime_hardened,
];

/// These take turns in one lab, which ends when this process does.
mod shared_engine {
    use std::sync::{LazyLock, Mutex, PoisonError};

    use sandaudit_lab::Lab;

    use super::*;

    static LAB: LazyLock<Mutex<Lab>> = LazyLock::new(|| sandaudit_tests::debian_lab().into());

    fn check(testbed: Testbed) {
        let mut lab = LAB.lock().unwrap_or_else(PoisonError::into_inner);
        testbed.prepare(&mut lab).unwrap();
        assert_matches_its_snapshot(&testbed, &lab);
    }

    testbeds![
        check, shares_an_engine;
        testbed_docker,
        testbed_docker_empty,
        testbed_docker_hardened,
        testbed_dyff,
        testbed_gvisor,
        testbed_inspect_ai,
        testbed_llm_sandbox,
        testbed_swe_bench,
    ];
}
