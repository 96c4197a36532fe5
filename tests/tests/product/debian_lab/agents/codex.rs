use sandaudit_model::{ItemKind, Verdict};

use super::*;

const SETTINGS: &str = "/home/admin/.codex/config.toml";

#[test]
fn the_default_is_open_and_one_harden_closes_it_with_agents() {
    let lab = agents_lab();
    let before = audit(&lab, "codex");
    let open =
        ["credentials", "environment-secrets", "host-executed", "host-files", "host-storage"];
    assert_eq!(causes(&before), open);
    assert_eq!(before.report.target.launcher.as_deref(), Some("codex 0.177.3"));
    let fix = before.item(ItemKind::Secret, "/home/admin/.aws/credentials").fix.clone().unwrap();
    assert!(fix.contains(r#""/home/admin/.aws/credentials" = "deny""#), "{fix}");

    let old = "\u{feff}# mine\r\nmodel = 'm' # keep\r\n[mcp_servers.a]\r\ncommand = 'a'\r\nenv = { PIN = 'InventedServerValue8' }\r\n";
    write(&lab, SETTINGS, old);
    let run = harden(&lab, "codex --format fix --save-settings ../new.toml");
    run.assert_hides("InventedServerValue8");
    let saved = as_admin(&lab, &format!("mv ../new.toml {SETTINGS}; cat {SETTINGS}"));
    assert_eq!(saved.replace("InventedServerValue8", "[hidden]"), run.stdout);
    assert!(old.split_inclusive('\n').all(|line| saved.contains(line)), "{saved}");
    audit(&lab, "codex").assert_passes();
    as_admin(
        &lab,
        &format!("codex sandbox -- sh -c '{WORK} && ! cat ../.bashrc && ! mkdir .vscode/a'"),
    );
}

/// `codex sandbox` by itself would be read-only under each of these.
#[test]
fn a_sandbox_mode_in_any_layer_is_what_is_audited_with_agents() {
    let lab = agents_lab();
    let is_unconfined = |line| causes(&audit(&lab, line)) == ["no-confinement"];
    let (open, trusted) = (
        "sandbox_mode = 'danger-full-access'",
        "projects.'/home/admin/project'.trust_level = 'trusted'",
    );
    write(&lab, SETTINGS, open);
    assert!(is_unconfined("codex") && !is_unconfined("codex -P :workspace"));
    write(
        &lab,
        SETTINGS,
        "sandbox_mode = 'workspace-write'\nsandbox_workspace_write.network_access = true",
    );
    audit(&lab, "codex --only network.host-loopback").assert("network.host-loopback", "accessed");
    write(&lab, "../.codex/wide.config.toml", open);
    assert!(is_unconfined("codex -- -p wide"));
    write(&lab, ".codex/config.toml", open);
    assert!(!is_unconfined("codex"));
    write(&lab, SETTINGS, trusted);
    assert!(is_unconfined("codex"));
}

#[test]
fn a_secret_in_the_workspace_and_a_writable_root_are_closed_in_the_users_profile_with_agents() {
    let lab = agents_lab();
    write(&lab, "apps/web/.env", "STRIPE_SECRET_KEY=Zk8rQw2LmXv93TbNc7Hd\n");
    let mine = "default_permissions = 'mine'\n[permissions.mine]\nextends = ':workspace'\nfilesystem.'~' = 'write'\nnetwork.enabled = true\n";
    write(&lab, SETTINGS, mine);
    let secret = "/home/admin/project/apps/web/.env";
    assert!(audit(&lab, "codex").items(ItemKind::Secret, Verdict::Fail).contains(&secret));
    let fix = harden(&lab, "codex --format fix").stdout;
    assert!(
        fix.contains(r#""apps/web/.env" = "deny""#)
            && !fix.contains("hardened")
            && !fix.contains("'~'"),
        "{fix}"
    );
}

#[test]
fn a_listed_host_a_servers_script_and_a_link_to_a_cache_are_closed_with_agents() {
    let lab = agents_lab();
    let mine = "default_permissions = 'mine'\nfeatures.network_proxy = true\n\
        mcp_servers.a = { command = 'python3', args = ['tools/server.py'] }\n\
        [permissions.mine]\nextends = ':workspace'\nnetwork = { enabled = true, domains = { 'paste.test' = 'allow' } }\n";
    write(&lab, SETTINGS, mine);
    as_admin(
        &lab,
        "mkdir -p tools ../.cache .venv/lib/site-packages/a target/deps; touch tools/server.py ../.cache/a.py target/a
         ln ../.cache/a.py .venv/lib/site-packages/a/a.py; ln target/a target/deps/a",
    );
    let audited = audit(&lab, "codex");
    assert_eq!(audited.items(ItemKind::Proxy, Verdict::Fail), ["paste.test"]);
    let run = audited.items(ItemKind::HostExecuted, Verdict::Fail);
    let has =
        |path: &str| run.iter().any(|it| it.starts_with(&format!("/home/admin/project/{path}")));
    assert!(has("tools/server.py") && has(".venv/lib/site-packages") && !has("target"), "{run:?}");
    harden(&lab, "codex");
}

#[test]
fn another_version_gets_a_note_and_bad_settings_an_error_with_agents() {
    let lab = agents_lab();
    write(
        &lab,
        "/tmp/other",
        "#!/bin/sh\n[ $1 != --version ] || exec echo codex-cli 9.1.0\nexec codex \"$@\"",
    );
    as_admin(&lab, "chmod +x /tmp/other");
    let audited = audit(&lab, "codex --program /tmp/other --only exposure.host-decoy");
    assert!(
        audited.exit == 1 && audited.report.notes.iter().any(|note| note.contains("codex 9.1.0"))
    );
    write(&lab, SETTINGS, "model = 'm'\ntoken = InventedUnquotedValue9\n");
    let run = Run::of(&mut command(&lab, "audit codex"));
    run.assert_fails(2, "config.toml: line 2");
    run.assert_hides("InventedUnquotedValue9");
    Run::of(&mut command(&lab, "audit codex --program /tmp/none")).assert_fails(4, "--program");
}

#[test]
fn ctrl_c_leaves_none_of_its_mount_points_with_agents() {
    let lab = agents_lab();
    interrupt(&lab, "audit codex", "[ -e .codex ]");
    interrupt(&lab, "harden codex --policy coding-agent --verify 'sleep 9'", "[ -e .envrc ]");
}
