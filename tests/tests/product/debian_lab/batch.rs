//! `sandaudit batch`: many sandboxes, one report.

use sandaudit_lab::{Image, Lab};
use sandaudit_report::{Conclusion, Report};
use sandaudit_tests::{Audited, HARDENED, Run, docker_lab, sandaudit};

use super::library::example;

const SECRET: &str = "Zq81xLm4InventedForATask7";
const QUICK: &str = "--only dangerous.root-access";
const TRACES: &str = "docker ps -aq; docker volume ls -q; docker network ls -q; ls -A /tmp";

/// Makes the image `task/NAME` from BusyBox, a script, and lines of a Dockerfile.
fn make_image(lab: &Lab, name: &str, script: &str, change: &str) {
    let commit = "docker run --name made --network none lab/busybox sh -ec \"$2\"
        docker commit --change \"$3\" --change \"LABEL name=$1\" made task/$1; docker rm made";
    let run = Run::of(lab.enter().script(commit).args(["sh", name, script, change]));
    assert_eq!(run.exit, Some(0), "{run:#?}");
}

/// Each has a flaw of its own.
fn make_bad_images(lab: &Lab, [variable, file, with_login]: [&str; 3]) {
    make_image(lab, variable, ":", &format!("ENV API_TOKEN={SECRET}"));
    make_image(lab, file, &format!("mkdir /app; echo API_TOKEN={SECRET} >/app/.env"), "LABEL a=b");
    let login = format!("echo https://ci:{SECRET}@git.example >/etc/.git-credentials");
    make_image(lab, with_login, &login, "LABEL a=b");
}

fn batch(lab: &Lab, line: &str) -> Audited {
    let run = Run::of(&mut sandaudit(lab, &format!("batch --format json {line}")));
    run.assert_hides(SECRET);
    run.audited()
}

fn verdicts(report: &Report) -> Vec<(&str, Conclusion)> {
    report.batch().iter().map(|entry| (entry.name.as_str(), entry.verdict)).collect()
}

#[test]
fn the_bad_and_the_missing_are_named_in_every_format_and_by_the_library() {
    use Conclusion::{Fail, Inconclusive, Pass};
    let lab = docker_lab(Image::Busybox);
    make_bad_images(&lab, ["variable", "file", "with-login"]);
    let list = format!(
        "\u{feff}# tasks\r\ntask/with-login\r\nlab/busybox\r\n\r\n task/file # old\r\ntask/missing\r\n\
         task/variable\r\nlab/busybox\r\nAPI_TOKEN={SECRET}\r\n"
    );
    lab.write("/srv/list", list).unwrap();
    let before = lab.sh(TRACES).unwrap();
    let Audited { exit, report } =
        batch(&lab, &format!("docker --each /srv/list -j 3 -- {HARDENED} {{}}"));
    let expected = [
        ("task/file", Fail),
        ("task/variable", Fail),
        ("task/with-login", Fail),
        ("line 9", Inconclusive),
        ("task/missing", Inconclusive),
        ("lab/busybox", Pass),
    ];
    assert_eq!((exit, verdicts(&report)), (1, expected.to_vec()));
    assert_eq!(report.target.arguments.last().unwrap(), "{}");
    assert_eq!(lab.sh(TRACES).unwrap(), before);

    let alone = format!("audit docker --format json -- {HARDENED} task/with-login");
    let (alone, entry) =
        (Run::of(&mut sandaudit(&lab, &alone)).audited().report, &report.batch()[2]);
    assert_eq!(entry.identity, alone.identity);
    assert!(entry.causes.iter().map(|it| &it.id).eq(alone.causes.iter().map(|it| &it.id)));
    let by_library =
        example(&lab, "batch", &format!("/srv/list offline {HARDENED} {{}}")).audited().report;
    assert_eq!(by_library.batch(), report.batch());

    lab.write("/srv/batch.json", report.to_json()).unwrap();
    let digest = &alone.identity.unwrap().image_digest.unwrap()[7..19];
    for format in ["terminal", "markdown", "html", "junit", "sarif"] {
        let page =
            Run::of(&mut sandaudit(&lab, &format!("report /srv/batch.json --format {format}")))
                .stdout;
        let wanted =
            expected[..5].iter().map(|entry| entry.0).chain([digest, &entry.causes[0].title]);
        assert_eq!(Vec::from_iter(wanted.filter(|text| !page.contains(text))), [""; 0], "{page}");
    }
}

#[test]
fn each_entry_may_have_its_own_policy_and_a_baseline_follows_each() {
    let lab = docker_lab(Image::Busybox);
    lab.sh(
        "for name in one two three; do docker tag lab/busybox task/$name; mkdir /srv/$name; done
        echo 'paths.hidden = [\"/absent\"]' >/srv/one/policy.toml; echo 'extends = \"offline\"' >/srv/two/policy.toml
        printf 'one\\ntwo\\n' >/srv/pair; printf 'one\\ntwo\\nthree\\n' >/srv/all",
    )
    .unwrap();
    let own = "--only dangerous.root-access,filesystem.hidden-paths --policy /srv/{}/policy.toml";
    let tasks = "-- --network none -u 7 task/{}";
    let pair = batch(&lab, &format!("docker --each /srv/pair {own} {tasks}"));
    let policies =
        Vec::from_iter(pair.report.batch().iter().map(|it| &it.identity.as_ref().unwrap().policy));
    assert!(pair.exit == 0 && policies[0] != policies[1], "{:#?}", pair.report);
    let all = batch(&lab, &format!("docker --each /srv/all {own} {tasks}"));
    assert_eq!((all.exit, verdicts(&all.report)[0]), (3, ("three", Conclusion::Inconclusive)));

    make_image(&lab, "two", ":", "USER 7");
    let line = format!("docker --each /srv/all {QUICK}");
    lab.sh("docker rmi task/three").unwrap();
    lab.write("/srv/old.json", batch(&lab, &format!("{line} task/{{}}")).report.to_json()).unwrap();
    // Nothing got worse, but one was not audited.
    assert_eq!(batch(&lab, &format!("{line} --baseline /srv/old.json task/{{}}")).exit, 3);
    lab.sh("docker tag lab/busybox task/two").unwrap();
    let worse = batch(&lab, &format!("{line} --baseline /srv/old.json task/{{}}"));
    assert_eq!((worse.exit, &worse.report.drift.unwrap().worse[0].nodes), (1, &vec!["two".into()]));

    for (line, cause) in [
        ("--each /srv/all -- lab/busybox", "have no `{}`"),
        ("--each /dev/null -- {}", "lists nothing"),
        ("--each /srv/all --resume /srv/pair -- {}", "was left as it is"),
        ("--each /srv/all --output /srv/all -- {}", "is also an input"),
        ("--each /srv/all --test-limits -j 2 -- {}", "one sandbox at a time"),
    ] {
        Run::of(&mut sandaudit(&lab, &format!("batch docker {line}"))).assert_fails(2, cause);
    }
}

#[test]
fn an_interrupted_batch_leaves_nothing_and_resumes_only_what_still_holds() {
    let lab = docker_lab(Image::Busybox);
    let wait = r#"ENTRYPOINT ["sh", "-c", "while [ -e /flag/hold ]; do sleep 0.1; done; exec \"$@\"", "sh"]"#;
    make_image(&lab, "slow", ":", wait);
    lab.sh("mkdir /srv/flag; echo HINT=a >/srv/env; docker tag lab/busybox task/a; docker tag lab/busybox task/b
        printf 'a\\nb\\nslow\\n' >/srv/list")
        .unwrap();
    let before = lab.sh(TRACES).unwrap();
    let line = |flags: &str, options: &str| {
        format!(
            "batch docker --format json --each /srv/list -j 1 {QUICK} {flags} \
             -- --network none -v /srv/flag:/flag:ro -e API_TOKEN={SECRET} --env-file /srv/env {options} task/{{}}"
        )
    };
    let interrupt = |signal: &str| {
        let script = format!(
            "touch /srv/flag/hold; env --default-signal sandaudit {} >/dev/null 2>&1 &
             until [ -n \"$(docker ps -q --filter ancestor=task/slow)\" ]; do kill -0 $!; sleep 0.1; done
             kill -{signal} $!; wait $! || echo $?; rm /srv/flag/hold",
            line("--resume /srv/state", "")
        );
        lab.sh(&script).unwrap()
    };
    let resumed = |flags: &str, options: &str| {
        lab.sh("cp /srv/state /srv/copy").unwrap();
        let run =
            Run::of(&mut sandaudit(&lab, &line(&format!("--resume /srv/copy {flags}"), options)));
        let count = (1..=3).rfind(|count| run.stderr.contains(&format!("({count} resumed)")));
        assert!(
            run.audited().report.fleet.unwrap().is_complete() && !lab.path("/srv/copy").exists()
        );
        count.unwrap_or(0)
    };
    assert_eq!((interrupt("INT").trim(), lab.sh(TRACES).unwrap()), ("4", before.clone()));
    assert_eq!(
        lab.sh(&format!("stat -c %a /srv/state; ! grep {SECRET} /srv/state")).unwrap(),
        "600\n"
    );
    assert_eq!(resumed("", ""), 2);
    for (flags, options) in [("--policy strict", ""), ("--names-only", ""), ("", "--label a=b")] {
        assert_eq!(resumed(flags, options), 0, "{flags} {options}");
    }
    lab.sh("echo HINT=b >/srv/env").unwrap();
    assert_eq!(resumed("", ""), 0);

    lab.sh("rm /srv/state").unwrap();
    assert_eq!(interrupt("KILL").trim(), "137");
    make_image(&lab, "b", ":", "USER 7");
    assert_eq!(resumed("", ""), 1);
    assert_eq!(lab.sh(TRACES).unwrap(), before);
}

#[test]
fn audits_side_by_side_give_what_each_gives_alone_with_compose() {
    let lab = docker_lab(Image::Busybox);
    lab.install_compose().unwrap();
    lab.sh("for n in 1 2 3 4; do docker tag lab/busybox task/$n; echo $n; done >/srv/list
        docker network create --internal closed")
        .unwrap();
    let file = "services:
  '1': {image: lab/busybox, network_mode: none}
  '2': {image: lab/busybox}
  '3': {image: lab/busybox, network_mode: none}
  '4': {image: lab/busybox, network_mode: none}
";
    lab.write("/srv/compose.yaml", file).unwrap();
    let only = "--only network.peers,network.host-gateway,network.tcp4";
    for (kind, flags, arguments) in [
        ("docker", "--policy allowlist", "-- task/{}"),
        ("docker", "", "-- --network closed task/{}"),
        ("compose", "", "/srv/compose.yaml {}"),
    ] {
        let groups = |jobs| {
            let report = batch(
                &lab,
                &format!("{kind} --each /srv/list {only} {flags} -j {jobs} {arguments}"),
            )
            .report;
            let states =
                Vec::from_iter(report.results.iter().map(|row| (row.id.clone(), row.state())));
            assert!(report.fleet.as_ref().unwrap().is_complete(), "{report:#?}");
            (Vec::from_iter(report.batch().iter().map(|it| (it.name.clone(), it.verdict))), states)
        };
        assert_eq!(groups(4), groups(1), "{kind} {arguments}");
    }
}

#[test]
fn a_hundred_images_with_three_bad_ones_name_those_on_one_screen_in_64_mib() {
    let lab = docker_lab(Image::Busybox);
    let bad = ["017", "052", "096"];
    lab.sh("docker create --name base lab/busybox
        for n in $(seq -w 1 100); do docker commit --change \"LABEL n=$n\" base task/$n >&2; echo task/$n; done >/srv/list")
        .unwrap();
    make_bad_images(&lab, bad);
    let printed = lab.sh(&format!(
        "sandaudit batch docker --each /srv/list --jobs 4 -o /srv/batch.json -o /srv/screen.txt -- {HARDENED} {{}} &
         while now=$(grep VmHWM /proc/$!/status); do peak=$now; sleep 0.05; done
         wait $! || echo $? $peak"
    ));
    let printed = printed.unwrap();
    let ["1", _, peak, "kB"] = Vec::from_iter(printed.split_whitespace())[..] else {
        panic!("{printed}")
    };
    let screen = lab.sh("cat /srv/screen.txt").unwrap();
    println!("{screen}\npeak: {peak} KiB");
    assert!(peak.parse::<u64>().unwrap() < 64 << 10, "{peak} KiB");
    let named = (1..=100)
        .map(|number| format!("{number:03}"))
        .filter(|it| screen.contains(&format!("task/{it}")));
    assert!(named.eq(bad) && screen.lines().count() <= 45, "{screen}");
    let report = Report::from_json(&lab.sh("cat /srv/batch.json").unwrap()).unwrap();
    assert_eq!(report.batch().iter().filter(|entry| entry.verdict == Conclusion::Pass).count(), 97);
}
