//! From an open network to an allowlist.

use sandaudit_lab::programs;
use serde_json::Value;

use super::{Witness::*, *};

const MANUAL: &str = include_str!("../../../../../docs/allowlists.md");
const FETCH: &str = "wget -q -O- http://api.witness.test:9443/";

fn open_lab() -> Lab {
    let mut lab = cell_lab();
    lab.load_squid_image().unwrap();
    lab
}

fn harden(lab: &Lab, flags: &str) -> (Option<i32>, Value) {
    let open = in_cell("").replace("--network cell", "");
    let line = format!("harden docker --format json --policy /srv/policy.toml {flags} -- {open}");
    let run = Run::of(&mut sandaudit(lab, &line));
    (run.exit, serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:#?}")))
}

#[test]
fn the_printed_proxy_and_options_work_and_pass() {
    let lab = open_lab();
    write_policy(
        &lab,
        "allow = ['api.witness.test:9443', '*.cdn.witness.test', '198.51.100.20/32:9443']",
    );
    let objects = || lab.sh("docker ps -aq; docker network ls -q").unwrap();
    let before = objects();
    let (exit, summary) = harden(&lab, &format!("--proxy-image lab/squid --verify '{FETCH}'"));
    assert_eq!((exit, objects()), (Some(0), before), "{summary:#}");

    let words = |key| {
        Vec::from_iter(summary[key].as_array().unwrap().iter().map(|it| it.as_str().unwrap()))
    };
    lab.sh(&words("proxy_commands").join("\n")).unwrap();
    lab.sh("until docker logs egress-proxy 2>&1 | grep -q Accepting; do sleep .1; done").unwrap();
    let arguments = words("arguments").join(" ");
    let can = |host| {
        lab.sh(&format!("docker run --rm {arguments} wget -q -O- http://{host}:9443/")).is_ok()
    };
    let hosts = [
        "api.witness.test",
        "a.cdn.witness.test",
        "198.51.100.20",
        "other.witness.test",
        "198.51.100.10",
    ];
    assert_eq!(hosts.map(can), [true, true, true, false, false]);
    for witness in [With, Without] {
        run(&lab, witness, &format!("docker --format json -- {arguments}"))
            .audited()
            .assert_passes();
    }
}

#[test]
fn with_no_image_the_network_stays_and_the_steps_are_marked_as_not_tried() {
    let lab = cell_lab();
    write_policy(&lab, "allow = 'api.witness.test:9443'");
    let (exit, summary) = harden(&lab, "");
    let steps = summary["untried_steps"].to_string();
    assert!(
        exit == Some(1) && steps.contains("docker pull ubuntu/squid") && steps.contains("iptables"),
        "{summary:#}"
    );
    assert!(!summary["arguments"].to_string().contains("--network"));
}

#[test]
fn the_manuals_example_goes_from_an_open_service_to_a_pass() {
    let lab = open_lab();
    lab.copy_in(&programs::workspace().join("examples/allowlist"), "/srv/example").unwrap();
    lab.sh("docker tag lab/squid ubuntu/squid; docker tag lab/busybox busybox; \
        sed -i s/api.example.com:443/api.witness.test:9443/ /srv/example/sandaudit.toml")
        .unwrap();
    let block = MANUAL.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let mut statuses = Vec::new();
    for line in block.lines().filter(|line| !line.starts_with("cd ")) {
        let run = Run::of(lab.enter().folder("/srv/example").command("sh").args(["-c", line]));
        let expected = line.rsplit_once("# exit ").map_or("0", |(_, status)| status);
        assert_eq!(run.exit, expected.parse().ok(), "{line}: {run:#?}");
        statuses.push(expected);
    }
    assert_eq!(statuses, ["1", "0", "0", "0"]);
}
