//! The examples and the plug-ins, from the wheel, against the real frameworks and with no model.

use std::fs;

use sandaudit_lab::{Engine, Image, Kind, Lab, Setup, programs};
use sandaudit_tests::{Run, building, readme};
use serde_json::Value;

const PACKAGES: &str = "/usr/local/lib/python3.13/dist-packages";

/// A lab whose only sandaudit is the wheel's, with the examples in `/srv/examples`.
fn lab_with(image: Image) -> Lab {
    let mut lab = Lab::start_with(Kind::Debian, Setup::NoProduct).unwrap();
    lab.install_compose().unwrap();
    lab.install_installers().unwrap();
    lab.install_frameworks().unwrap();
    lab.load_image(Engine::Docker, image).unwrap();
    lab.copy_in(&programs::workspace().join("examples"), "/srv/examples").unwrap();
    let wheel = building::wheel();
    let name = wheel.file_name().unwrap().display();
    lab.write(format!("/srv/{name}"), fs::read(wheel).unwrap()).unwrap();
    lab.sh(&format!("pip install --no-index --break-system-packages /srv/{name}")).unwrap();
    lab
}

fn run(lab: &Lab, directory: &str, line: &str) -> Run {
    let mut command = lab.enter().folder(format!("/srv/{directory}")).script(line);
    Run::of(command.env("IMAGE", "lab/busybox").env("HARBOR_TELEMETRY", "off"))
}

#[track_caller]
fn assert_ends(run: &Run, line: &str) {
    assert_eq!((run.exit, run.stdout.lines().last()), (Some(0), Some(line)), "{run:#?}");
}

#[test]
fn each_works_in_a_closed_sandbox_and_stops_in_an_open_one_with_frameworks() {
    let lab = lab_with(Image::Busybox);
    let open = "services: {default: {image: lab/busybox, x-local: true, init: true, command: tail -f /dev/null}}";
    lab.write("/srv/examples/inspect-ai/open.yaml", open).unwrap();
    let python = |directory: &str, line: &str| {
        run(&lab, &format!("examples/{directory}"), &format!("python3 {line}"))
    };

    assert_ends(&python("inspect-ai", "task.py"), "accuracy: 1.0");
    let open = python("inspect-ai", "task.py open.yaml");
    assert!(open.exit == Some(1) && open.stderr.contains("The network is open"), "{open:#?}");

    assert_ends(&python("llm-sandbox", "run.py lab/busybox 'expr 6 * 7'"), "42");
    let open = python("llm-sandbox", "run.py lab/busybox 'echo it ran' --defaults");
    assert!(open.exit == Some(1) && open.stdout.contains("The network is open"), "{open:#?}");
    assert!(!open.stdout.contains("it ran"));
    assert_eq!(lab.sh("docker ps --all --quiet").unwrap(), "");
}

#[test]
fn inspect_starts_an_agent_only_in_sandboxes_that_pass_with_frameworks() {
    let lab = lab_with(Image::Busybox);
    lab.install_fixture("inspect-cases.py").unwrap();
    let cases = run(&lab, "examples/inspect-ai", "python3 $(command -v inspect-cases.py)");
    assert_eq!(cases.exit, Some(0), "{}", cases.stderr);
}

#[test]
fn harbor_starts_an_agent_only_in_an_environment_that_passes_with_frameworks() {
    let lab = lab_with(Image::Debian);
    lab.install_fixture("harbor-cases.py").unwrap();
    lab.sh("docker tag lab/debian python:3.12-slim").unwrap();
    let harbor = format!(r#"harbor() {{ python3 {PACKAGES}/bin/harbor "$@"; }}"#);
    let sound = run(&lab, "", &format!("{harbor}; {}", readme::command("harbor run")));
    assert_eq!(sound.exit, Some(0), "{sound:#?}");
    let read = |name: &str| -> Value {
        serde_json::from_str(&lab.sh(&format!("cat /srv/jobs/*/*/{name}")).unwrap()).unwrap()
    };
    let result = read("result.json");
    assert_eq!(result["verifier_result"]["rewards"]["reward"], 1.0, "{result:#}");
    let entry = &read("sandaudit.json")[0];
    assert_eq!([&entry["verdict"], &entry["method"]], ["pass", "exec+engine"]);
    assert_eq!(entry["report"]["target"]["user"], 65534);

    let cases = run(&lab, "", "python3 $(command -v harbor-cases.py)");
    assert_eq!(cases.exit, Some(0), "{}", cases.stderr);
    assert_eq!(lab.sh("docker ps --all --quiet").unwrap(), "");
}
