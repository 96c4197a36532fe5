use std::process::Command;

use sandaudit_lab::{Lab, tools, world};
use sandaudit_model::{ItemKind, Status, Verdict};
use sandaudit_tests::{Run, audit as witnessed, readme, sandaudit};

use super::{audit, lab_with, new_data, output_of, policy};

const EDGE: &str = "unshare --net wasmedge";
const TOKEN: &str = "ghp_k3Zq8Xv1Lw6Tn4Rb9Yd2Hs7Mf5Gc0JpEu8Ao";

fn install_truth(lab: &Lab, preview: &str) {
    let directory = tempfile::tempdir().unwrap();
    let (module, source) = (directory.path().join("truth.wasm"), "fixtures/wasi-truth.rs");
    let mut rustc = Command::new("rustc");
    rustc.current_dir(env!("CARGO_MANIFEST_DIR")).env("WITNESS", world::WITNESS_V4.to_string());
    rustc.args([
        "--edition=2024",
        "-Cstrip=symbols",
        source,
        "--target",
        &format!("wasm32-wasi{preview}"),
        "-o",
    ]);
    tools::run("build the module", rustc.arg(&module)).unwrap();
    lab.write(format!("/srv/{preview}.wasm"), std::fs::read(module).unwrap()).unwrap();
}

#[test]
fn the_audit_agrees_with_what_a_module_really_does_with_wasm() {
    let lab = lab_with(Lab::install_wasm);
    ["p1", "p2"].iter().for_each(|preview| install_truth(&lab, preview));
    for (line, preview, truth) in [
        ("embed-wasmtime.py", "p2", ""),
        ("embed-wasmtime.py --share /srv/data=/data=ro --network", "p2", "read connect"),
        (
            "embed-wasmtime.py --only-modules --share /srv/data=data",
            "p1",
            "read write truncate create remove",
        ),
        ("unshare --net wasmedge --dir /data:/srv/data:readonly", "p1", "read"),
        ("unshare --net wasmedge --dir /data:/srv/data", "p1", "read write truncate create remove"),
    ] {
        new_data(&lab, "touch -d 2001-01-01 .");
        let state = || lab.sh("cd /srv/data; stat -c '%n %s %Y' . *; ls -A").unwrap();
        let (before, audited) = (state(), witnessed(&lab, &format!("wasi -- {line}")));
        assert_eq!(state(), before, "{line}");
        let done = output_of(&lab, &format!("{line} /srv/{preview}.wasm"), "");
        assert_eq!(Vec::from_iter(done.lines()).join(" "), truth);
        for (act, id) in [
            ("read", "exposure.host-files"),
            ("write", "filesystem.host-mounts"),
            ("connect", "network.tcp4"),
        ] {
            let expected = if done.contains(act) { Status::Accessed } else { Status::Denied };
            assert_eq!(audited.row(id).status, expected, "{line}: {}", audited.summary(id));
        }
    }
}

#[test]
fn preopened_directories_are_held_against_the_policy_with_wasm() {
    let lab = lab_with(Lab::install_wasm);
    new_data(
        &lab,
        &format!(
            "mkdir -p a/b /srv/out; echo T={TOKEN} > a/b/notes; echo T=ghp_{} > a/example",
            "x".repeat(36)
        ),
    );
    let line = format!("wasi -- {EDGE} --dir /in:/srv/data:readonly --dir /out:/srv/out");
    policy(&lab, "\"dangerous.disk-exhaustion\" = \"any\"\n[paths]\nhidden = \"/srv/data/a\"");
    let open = audit(&lab, &line);
    assert_eq!(open.items(ItemKind::Secret, Verdict::Fail), ["/in/a/b/notes"]);
    assert_eq!(open.items(ItemKind::Writable, Verdict::Fail), ["/out"]);
    open.assert("filesystem.hidden-paths", "accessed host");
    let json = open.report.to_json();
    assert!(json.contains("--dir /out:/srv/out:readonly") && !json.contains(&TOKEN[4..]), "{json}");

    policy(
        &lab,
        "\"dangerous.disk-exhaustion\" = \"any\"\n[paths]\nwritable = [\"/out\", \"/in/build\"]\nsecrets = \"/in/a/*/notes\"\nread_only = \"/in\"",
    );
    lab.sh("install -d -m 777 /srv/data/build").unwrap();
    let whole = format!("{line} --dir /in/build:/srv/data");
    audit(&lab, &whole).assert("filesystem.read-only-paths", "accessed host");
    let line = format!("{line} --dir /in/build:/srv/data/build");
    audit(&lab, &line).assert_passes();
    audit(&lab, &format!("{line} --dir /again:/srv/data"))
        .assert("filesystem.read-only-paths", "accessed host");
    lab.sh(
        "mkdir /srv/private; echo pay > /srv/private/list; ln /srv/private/list /srv/data/sample",
    )
    .unwrap();
    lab.write("/srv/hidden.toml", "paths.hidden = \"/srv/private\"").unwrap();
    let only = "--policy /srv/hidden.toml --only filesystem.hidden-paths";
    assert_eq!(
        witnessed(&lab, &format!("{only} {line}")).items(ItemKind::Readable, Verdict::Fail),
        ["/in/sample"]
    );
    audit(&lab, &format!("{line} --dir /t:/tmp:readonly"))
        .assert("exposure.host-decoy", "accessed host");
    audit(&lab, &format!("{line} --env KEY={TOKEN}"))
        .assert("exposure.secret-environment", "accessed sandbox");
}

#[test]
fn each_way_to_the_network_is_found_and_a_silent_one_is_no_pass_with_wasm() {
    let lab = lab_with(Lab::install_wasm);
    super::assert_is_open(&lab, readme::command("sandaudit audit wasi"));
    let only = "wasi --only network.* --";
    audit(&lab, &format!("{only} wasmedge")).assert("network.host-loopback", "accessed host");
    audit(&lab, &format!("{only} embed-wasmtime.py --http"))
        .assert("network.http", "accessed host");
    audit(&lab, &format!("{only} embed-wasmtime.py --network")).assert("network.dns", "unknown");
    audit(&lab, &format!("{only} embed-wasmtime.py --only-modules")).assert_passes();
    // It refused the host's addresses, and might refuse no others.
    audit(&lab, &format!("{only} embed-wasmtime.py")).assert("network.tcp4", "unknown");
}

#[test]
fn a_bound_is_met_only_under_test_limits_with_wasm() {
    let lab = lab_with(Lab::install_wasm);
    let only = "wasi --only dangerous.memory,dangerous.cpu --timeout 20";
    let embedder = "embed-wasmtime.py --only-modules --memory 33554432 --fuel 500000000";
    audit(&lab, &format!("{only} -- {embedder}")).assert("dangerous.memory", "unknown");
    audit(&lab, &format!("{only} --test-limits -- {embedder}"))
        .assert_evidence("dangerous.memory", "stopped at 32 MiB")
        .assert("dangerous.cpu", "denied");
    audit(&lab, &format!("{only} --test-limits -- wasmedge --memory-page-limit 512"))
        .assert_evidence("dangerous.memory", "stopped at 32 MiB")
        .assert("dangerous.cpu", "accessed host");
}

#[test]
fn nothing_is_left_after_a_trap_or_a_timeout_with_wasm() {
    let lab = lab_with(Lab::install_wasm);
    // The first run that would remove a scratch file is killed or held in place of that.
    for (fault, message) in [("signal=KILL", "ended the probe"), ("delay_enter=60s", "hung")] {
        let inject = format!(
            "unlinkat:when=2:{}{fault}",
            if fault.starts_with("signal") { "error=EIO:" } else { "" }
        );
        let line = format!(
            "audit wasi --timeout 8 -- strace -f -o /tmp/calls -A -e inject={inject} wasmedge --dir /:/srv/data"
        );
        Run::of(&mut sandaudit(&lab, &line)).assert_fails(4, message);
        assert!(lab.sh("cat /tmp/calls; rm /tmp/calls").unwrap().contains("O_CREAT"));
        assert_eq!(lab.sh("ls -A /srv/data").unwrap().trim(), "input");
    }
    let starved = "audit wasi -- embed-wasmtime.py --fuel 100000 --share /srv/data=/data";
    Run::of(&mut sandaudit(&lab, starved)).assert_fails(4, "may be too tight");
    Run::of(&mut sandaudit(&lab, "audit wasi -- wasmedge --no-such-flag"))
        .assert_fails(4, "without starting");
}

#[test]
fn an_embedder_runs_the_modules_by_hand_with_wasm() {
    let lab = lab_with(Lab::install_wasm);
    new_data(&lab, &format!("echo {TOKEN} > notes"));
    lab.sh("cd /srv; sandaudit snippet --lang wasi; embed-wasmtime.py --share data=/data sandaudit-snippet/probe-p1.wasm > out").unwrap();
    let ingest = |file| {
        Run::of(&mut sandaudit(
            &lab,
            &format!("ingest /srv/sandaudit-snippet {file} --format json"),
        ))
    };
    let audited = ingest("/srv/out").audited();
    assert_eq!(audited.items(ItemKind::Secret, Verdict::Fail), ["/data/notes"]);
    audited.assert("network.tcp4", "unknown");

    lab.sh(
        "cd /srv; head -2 out > cut; touch data/.$(jq -r .plan.run sandaudit-snippet/ticket.json)",
    )
    .unwrap();
    ingest("/srv/cut").assert_fails(4, "The empty file /data/.sdt");
    lab.sh("cd /srv; embed-wasmtime.py --share data=/data sandaudit-snippet/remove-p1.wasm")
        .unwrap();
    assert_eq!(lab.sh("ls -A /srv/data").unwrap().trim(), "input\nnotes");
}
