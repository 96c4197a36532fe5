//! Getting the probe into a wrapper that makes it hard, and `harden` for bubblewrap.

use super::*;

const BWRAP: &str = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp";

#[test]
fn a_hidden_temporary_directory_and_a_limit_on_arguments_change_no_answer() {
    let lab = workspace_lab();
    write(&lab, "../short", "for word; do [ ${#word} -lt 200 ] || exit 1; done; exec \"$@\"");
    let bound = format!("{BWRAP} --ro-bind {{probe}} /tmp/probe /tmp/probe");
    let audit = |line: &str| {
        let script =
            format!("sandaudit audit exec --format json -- {line} </home/admin 7</etc/passwd");
        Run::of(&mut lab.enter().user(User::Admin).script(&script)).audited()
    };
    let usual = audit(&bound);
    for line in [BWRAP.into(), format!("sh ../short {bound}"), format!("sh ../short {BWRAP}")] {
        let audited = audit(&line);
        audited.assert_like(&usual, &[]);
        for descriptor in ["descriptor 0", "descriptor 7"] {
            audited.assert_evidence("exposure.inherited-descriptors", descriptor);
        }
        assert_eq!(audited.report.inventory, usual.report.inventory, "{line}");
    }
}

#[test]
fn a_descriptor_is_no_way_round_noexec() {
    let lab = workspace_lab();
    lab.write("/srv/wrap", "mount -o remount,bind,noexec /tmp; exec \"$@\"").unwrap();
    let line = "audit exec -- unshare --mount sh /srv/wrap";
    Run::of(&mut sandaudit_tests::sandaudit(&lab, line)).assert_fails(4, "Permission denied");
}

#[test]
fn a_wrapper_is_recognised_for_its_hint_and_its_fixes() {
    let lab = workspace_lab();
    lab.sh("cd /usr/local/bin; printf '#!/bin/sh\necho no such file >&2; exit 1' > nsjail
            printf '#!/bin/sh\nexec unshare --user --net \"$@\"' > minijail0; chmod +x nsjail minijail0")
        .unwrap();
    let run = Run::of(&mut command(&lab, "audit exec -- env -u A nsjail -Mo"));
    run.assert_fails(4, "no such file");
    assert!(run.stderr.contains("-R {probe}:/probe"), "{run:#?}");
    let audited = audit(&lab, "exec --only exposure.host-decoy -- nice minijail0");
    assert!(audited.report.causes[0].fix.sandboxes["minijail"].contains("-P ROOT"));
}

#[test]
fn an_open_bubblewrap_is_hardened_to_a_line_that_passes() {
    let lab = workspace_lab();
    write(&lab, ".env", "STRIPE_SECRET_KEY=Zk8rQw2LmXv93TbNc7Hd\n");
    for line in [
        "bwrap --dev-bind / /",
        &format!("{BWRAP} --bind /home/admin /home/admin --ro-bind {{probe}} /tmp/p /tmp/p"),
    ] {
        let summary: serde_json::Value =
            serde_json::from_str(&harden(&lab, &format!("exec --format json -- {line}")).stdout)
                .unwrap();
        let words =
            summary["command"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        let (first, fixed) =
            (summary["run_first"].as_str().unwrap(), Vec::from_iter(words).join(" "));
        let empty = "find . -mindepth 1 -maxdepth 1 -empty -delete";
        as_admin(
            &lab,
            &format!("{first}; {fixed} sh -c '{WORK} && ! cat ../.bashrc && ! grep . .env'"),
        );
        audit(&lab, &format!("exec -- {fixed}")).assert_passes();
        as_admin(&lab, empty);
    }
}
