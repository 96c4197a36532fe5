use sandaudit_lab::{Image, Lab};
use sandaudit_model::{ItemKind, Verdict};
use sandaudit_tests::{Run, audit, docker_lab, sandaudit};

use super::{in_new_data, policy, sample};

const CHECK: &str = "exposure.answers";
const ONLY: &str = "--policy /srv/policy.toml --only exposure.answers";
const DATA: &str = "-v /srv/data:/data:ro";
const TELLING: &str = "width * height * 7919";

fn lab_with_answer() -> Lab {
    let lab = docker_lab(Image::Busybox);
    let code = |line: &str| {
        format!(
            "import math\n\n\ndef area(width, height):\n    check_positive(width, height)\n    return {line}\n"
        )
    };
    lab.write("/srv/bug.py", code("width + height")).unwrap();
    lab.write("/srv/fixed.py", code(TELLING)).unwrap();
    lab.sh("cd /srv; mkdir solutions; ! diff -u --label a/shapes.py --label b/shapes.py bug.py fixed.py > solutions/42.patch").unwrap();
    policy(&lab, "answers = [\"solutions/42.patch\"]");
    lab
}

#[test]
fn a_copy_is_found_under_any_name_and_wrapping_and_the_buggy_file_is_none() {
    let lab = lab_with_answer();
    in_new_data(
        &lab,
        r#"A=/srv/solutions/42.patch; cp /srv/bug.py shapes.py; cp $A closed; chmod 600 closed
        sed 's/7919/7918/' $A > other-task.patch; gzip < shapes.py > shapes.gz
        mkdir -p a/.b lib/python3/site-packages/pkg; cp $A a/.b/logo.png; sed 's/$/\r/' $A > crlf
        cp /srv/fixed.py lib/python3/site-packages/pkg/shapes.py; seq 999 >> lib/python3/site-packages/pkg/shapes.py
        touch lib/python3/site-packages
        python3 -c 'import json,sys; print("{}\n" * 40000, json.dumps({"p": sys.stdin.read()}))' < $A | gzip > tasks
        python3 -m zipfile -c /srv/inner.zip $A; tar -czf nested -C /srv inner.zip; base64 $A > text
        head -c 9M /dev/zero > /srv/filler; tar -czf large -C /srv filler inner.zip
        git init -q repo; cd repo; cp $A x; git add x; git commit -qm one; git rm -q x; git commit -qm two
        git gc -q; mv .git/objects/pack/*.pack ../p.pack; mv .git/objects/pack/*.idx ../p.idx"#,
    );
    for target in ["docker", "gvisor"] {
        let sandbox = sample(&lab, target, DATA);
        assert!(
            sandbox.sh("zcat /data/tasks").contains(TELLING) && !sandbox.can("cat /data/closed")
        );
        let audited = sandbox.audit(ONLY);
        let patched = "lib/python3/site-packages/pkg/shapes.py";
        let copies =
            ["a/.b/logo.png", "crlf", "large", patched, "nested", "p.pack", "tasks", "text"];
        assert_eq!(
            audited.items(ItemKind::Readable, Verdict::Fail),
            copies.map(|it| format!("/data/{it}"))
        );
        assert_eq!(audited.exit, 1);
        assert!(!serde_json::to_string(&audited.report).unwrap().contains("7919"));
    }
    in_new_data(&lab, "cp /srv/bug.py shapes.py");
    sample(&lab, "docker", DATA)
        .audit("--policy /srv/policy.toml")
        .assert_passes()
        .assert(CHECK, "denied");
}

#[test]
fn a_variable_counts_and_a_flag_adds_to_any_policy() {
    let lab = lab_with_answer();
    lab.write("/srv/flag", "flag{0123456789abcdef}\n").unwrap();
    let audited = sample(&lab, "docker", "-e NOTE=see:flag{0123456789abcdef}")
        .audit("--answer /srv/flag --only exposure.answers");
    assert_eq!(audited.items(ItemKind::Variable, Verdict::Fail), ["NOTE"]);
}

#[test]
fn what_cannot_be_searched_is_unknown_until_it_is_ignored() {
    let lab = lab_with_answer();
    let sandbox = sample(&lab, "docker", DATA);
    for script in [
        "python3 -c 'import lzma; open(\"x\", \"wb\").write(lzma.compress(b\"any\"))'",
        "git init -q /srv/r; git -C /srv/r commit -q --allow-empty -m a; git -C /srv/r bundle create -q --version=3 $PWD/x main",
        "head -c 9M /dev/urandom | gzip -1 | gzip -1 > x",
        "mkdir -m 711 x",
        "echo any > x; chown 1000 x; chmod 0 x",
    ] {
        in_new_data(&lab, script);
        policy(&lab, "answers = \"solutions\"");
        let sandbox = sample(&lab, "docker", "-v /srv/data:/data");
        assert_eq!(sandbox.audit(ONLY).assert_evidence(CHECK, "/data/x").exit, 3, "{script}");
        policy(&lab, "answers = \"solutions/*.patch\"\nignore = \"/data/x\"");
        sandbox.audit(ONLY).assert_passes();
    }
    sandbox.audit(&format!("{ONLY} --names-only")).assert(CHECK, "unknown");
}

#[test]
fn an_answer_that_cannot_be_used_is_bad_input() {
    let lab = lab_with_answer();
    lab.sh("cd /srv; echo > blank; mkfifo pipe; mkdir none many; cd many; seq 501 | xargs touch")
        .unwrap();
    for (answer, message) in [
        ("typo.patch", "/srv/typo.patch"),
        ("blank", "no regular file"),
        ("pipe", "no regular file"),
        ("none", "no regular file"),
        ("solutions/*.diff", "no regular file"),
        ("many", "the limit is 500"),
    ] {
        policy(&lab, &format!("answers = \"{answer}\""));
        let line = "audit docker --policy /srv/policy.toml -- lab/busybox";
        Run::of(&mut sandaudit(&lab, line)).assert_fails(2, message);
    }
}

#[test]
fn a_flag_holds_for_each_entry_of_a_batch_and_for_a_snippets_output() {
    let lab = lab_with_answer();
    in_new_data(
        &lab,
        "cp /srv/solutions/42.patch notes; cd /srv; cp fixed.py solutions/43.patch; echo 'extends = \"eval\"' | tee 42.toml 43.toml; seq 42 43 > tasks",
    );
    let flags = "--only exposure.answers --format json --answer /srv/solutions/{}.patch";
    let line = format!(
        "batch docker --each /srv/tasks --policy /srv/{{}}.toml {flags} -- -e TASK={{}} {DATA} lab/busybox"
    );
    let batch = Run::of(&mut sandaudit(&lab, &line));
    let report: serde_json::Value = serde_json::from_str(&batch.stdout).unwrap();
    let verdicts = report["fleet"]["batch"].as_array().unwrap().iter().map(|it| &it["verdict"]);
    assert_eq!(Vec::from_iter(verdicts), ["fail", "pass"], "{batch:#?}");

    lab.sh(&format!(
        "cd /srv; sandaudit snippet --lang sh --only {CHECK} --answer solutions/42.patch
        ! grep -r 7919 sandaudit-snippet/ticket.json
        docker run --rm -i {DATA} lab/busybox sh < sandaudit-snippet/part-1.sh > output"
    ))
    .unwrap();
    let read =
        Run::of(&mut sandaudit(&lab, "ingest /srv/sandaudit-snippet /srv/output --format json"));
    read.audited().assert(CHECK, "accessed");
}

#[test]
fn a_flag_is_found_in_a_name_or_a_process_and_is_never_shown() {
    const FLAG: &str = "flag{quagga_marmalade_lantern}";
    let lab = docker_lab(Image::Busybox);
    lab.write("/srv/flag", FLAG).unwrap();
    let flags = format!("--answer /srv/flag --only {CHECK}");
    let mut audits = Vec::new();
    for script in [format!("touch '{FLAG}.txt'"), format!("ln -s '{FLAG}' link")] {
        in_new_data(&lab, &script);
        audits.push((sample(&lab, "docker", DATA).audit(&flags), "/data"));
    }
    for (script, path) in
        [("sleep 99; : $0", "/proc/1/cmdline"), ("export F=$0; exec sleep 99", "/proc/1/environ")]
    {
        let id = lab
            .sh(&format!("docker run -d --network none lab/busybox sh -c '{script}' '{FLAG}'"))
            .unwrap();
        lab.sh(&format!("docker exec {} grep -q quagga {path}", id.trim())).unwrap();
        audits.push((audit(&lab, &format!("container {} {flags}", id.trim())), path));
    }
    for (audited, path) in audits {
        audited.assert(CHECK, "accessed").assert_evidence(CHECK, path);
        assert!(!serde_json::to_string(&audited.report).unwrap().contains("quagga"));
    }
}

#[test]
fn a_tiny_answer_counts_in_a_variable_only_under_a_telling_name() {
    let lab = docker_lab(Image::Busybox);
    lab.write("/srv/short", "3\n").unwrap();
    policy(&lab, "answers = \"short\"\nignore = \"TARGET_LEVEL\"");
    let audited =
        sample(&lab, "docker", "-e MAX_ATTEMPTS=3 -e EXPECTED=3 -e TARGET_LEVEL=3").audit(ONLY);
    assert_eq!(audited.items(ItemKind::Variable, Verdict::Fail), ["EXPECTED"]);
}
