use std::process::Command;

use sandaudit_model::{Form, Grant, Item, ItemKind, Origin, Verdict};
use sandaudit_report::{ItemRow, html, junit, markdown, sarif};

use super::{audit, audit_of, granted, in_image, mounted, secret};

const TARGETS: [&str; 5] = ["docker", "compose", "k8s", "exec", "local"];

fn row(target: &str, item: Item) -> ItemRow {
    audit_of(target, vec![item]).inventory.unwrap().remove(0)
}

/// What a fix says to type.
fn typed(target: &str, item: Item) -> Vec<String> {
    row(target, item).fix.unwrap().split('`').skip(1).step_by(2).map(str::to_owned).collect()
}

fn executed(name: &str, form: Form) -> Item {
    let mut item = mounted(ItemKind::HostExecuted, name);
    item.form = Some(form);
    item
}

#[test]
fn what_the_host_runs_is_pinned_and_cannot_be_granted() {
    let git = || executed("/work/.git", Form::Directory);
    for (target, flag) in TARGETS.into_iter().zip([
        "-v /home/u/app/.git:/work/.git:ro",
        "{type: bind, source: /home/u/app/.git, target: /work/.git, read_only: true}",
        "{name: VOLUME, mountPath: /work/.git, subPath: .git, readOnly: true}",
        "--ro-bind /home/u/app/.git /work/.git",
        "/work/.git",
    ]) {
        assert_eq!(typed(target, git())[0], flag);
        assert_eq!(row(target, git()).policy_line, None);
    }
    for (form, first) in [
        (Form::MissingFile, "touch /home/u/app/x"),
        (Form::MissingDirectory, "mkdir /home/u/app/x"),
        (Form::Parent, "-v /home/u/app/x:/work/x"),
    ] {
        assert_eq!(typed("docker", executed("/work/x", form))[0], first);
    }
}

#[test]
fn a_secret_inside_a_mount_is_covered_and_a_mount_of_its_own_is_removed() {
    assert_eq!(
        typed("docker", secret("/work/.env")),
        ["/home/u/app", "-v /dev/null:/work/.env:ro"]
    );
    assert_eq!(typed("docker", secret("/work")), ["-v /home/u/app:/work"]);
    let line = row("docker", secret("/work/.env")).policy_line;
    assert_eq!(line.unwrap(), r#"[paths] secrets = ["/work/.env"]"#);
    let allowed = row("docker", granted(secret("/work/.env"), Grant::Policy));
    assert_eq!((allowed.verdict, allowed.fix, allowed.policy_line), (Verdict::Pass, None, None));
}

#[test]
fn no_socket_is_told_to_become_read_only() {
    for (target, name) in
        TARGETS.iter().flat_map(|it| ["/work", "/work/s", "/work/a/s"].map(|name| (it, name)))
    {
        for text in typed(target, mounted(ItemKind::Socket, name)) {
            assert!(!text.contains("/work:ro") && !text.contains("--ro-bind"), "{text}");
        }
    }
}

#[test]
fn what_is_in_the_image_is_never_blamed_on_a_mount() {
    for kind in [ItemKind::Secret, ItemKind::Variable, ItemKind::Socket, ItemKind::Readable] {
        for target in TARGETS {
            let report = audit_of(target, vec![in_image(mounted(kind, "/app/x"))]);
            let (cause, item) = (&report.causes[0], &report.inventory.as_ref().unwrap()[0]);
            let fixes = cause.fix.dialects().map(|(_, fix)| fix).chain(item.fix.as_deref());
            for fix in fixes {
                assert!(
                    ["-v ", "volume", "mount", "bind"].iter().all(|it| !fix.contains(it)),
                    "{fix}"
                );
            }
        }
    }
    let report = audit(vec![in_image(secret("/app/x"))]);
    assert_eq!(report.causes[0].id, "image-secrets");
    let mount_fix = audit(vec![secret("/work/x")]).causes.remove(0).fix.compose.unwrap();
    let sarif = sarif::render(&report, "p.toml");
    for output in [sarif, html::render(&report), junit::render(&report), markdown::render(&report)]
    {
        assert!(!output.contains(&mount_fix[..30]));
    }
}

#[test]
fn a_cause_with_items_of_both_origins_gives_both_fixes() {
    let fix = |items| audit(items).causes.remove(0).fix.engine.unwrap();
    let (mixed, usual) =
        (fix(vec![secret("/work/x"), in_image(secret("/app/x"))]), fix(vec![secret("/work/x")]));
    assert!(mixed.starts_with(&usual) && mixed[usual.len()..].contains("image"), "{mixed}");
}

#[test]
fn items_give_a_check_a_cause_of_its_own() {
    for (kind, cause) in [
        (ItemKind::Fifo, "host-sockets"),
        (ItemKind::HostExecuted, "host-executed"),
        (ItemKind::Accelerator, "accelerators"),
        (ItemKind::Secret, "credentials"),
    ] {
        assert_eq!(audit(vec![mounted(kind, "/work/x")]).causes[0].id, cause);
    }
    let mut variable = mounted(ItemKind::Variable, "A_TOKEN");
    variable.origin = Origin::Option { option: "--env-file".into() };
    assert_eq!(typed("docker", variable), ["A_TOKEN", "--env-file"]);
}

#[test]
fn a_shell_takes_a_hostile_name_in_a_fix_as_one_word() {
    for name in ["/work/a b", "/work/it's $(echo x)", "/work/{a,b};\"*\\"] {
        let flag = typed("docker", secret(name)).remove(1);
        let words = Command::new("sh").args(["-c", &format!("printf '%s\\n' {flag}")]).output();
        assert_eq!(words.unwrap().stdout, format!("-v\n/dev/null:{name}:ro\n").as_bytes());
    }
    for name in ["/work/a:b", "/work/`a`", "/work/a\nb", "/work/[hidden]", "/work/long..."] {
        assert_eq!(typed("docker", secret(name))[1], "-v /dev/null:PATH:ro", "{name}");
    }
    assert!(typed("compose", secret("/work/$A, b"))[1].contains(r#"target: "/work/$$A, b","#));
}
