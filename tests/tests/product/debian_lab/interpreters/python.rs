use sandaudit_lab::{
    Image,
    testbed::{Target, Testbed},
};
use sandaudit_model::{CheckId, Reach, Status};
use sandaudit_tests::{Run, audit_command, docker_lab};

/// The testbeds' own images have no Python, so each one's options are used with the image that has.
fn agrees_with_the_native_probe(testbed: &Testbed) {
    let mut lab = docker_lab(Image::Debian);
    testbed.prepare(&mut lab).unwrap();
    let options = testbed.arguments.iter().take_while(|word| !word.starts_with("lab/"));
    // Code on standard input cannot go through a terminal.
    let options = options.filter(|word| !["-t", "-it", "--tty"].contains(&word.as_str()));
    let runtime = (testbed.target == Target::Gvisor).then_some("--runtime=runsc");
    let audit = |line: &str, before: &[&str], after: &[&str]| {
        let mut command = audit_command(&lab, line);
        command.args(&testbed.flags).arg("--").args(before).args(runtime).args(options.clone());
        Run::of(command.arg("lab/debian").args(after)).audited()
    };
    let native = audit("docker", &[], &[]);
    let source = audit(
        "runner --lang python --source-only",
        &["docker", "run", "--rm", "-i"],
        &["python3", "-"],
    );
    let (mut settled, mut contradictions) = (0, Vec::new());
    for row in source.report.results.iter().filter(|row| row.status != Status::Unknown) {
        let other = native.row(&row.id);
        let reaches = [row.reach, other.reach];
        let has_other_reach = reaches.contains(&Some(Reach::Sandbox))
            && reaches.iter().any(|it| *it > Some(Reach::Unknown));
        if other.status != Status::Unknown && (other.status != row.status || has_other_reach) {
            contradictions.push([source.summary(&row.id), native.summary(&row.id)]);
        }
        settled += usize::from(
            sandaudit_catalogue::entry(row.id.parse::<CheckId>().unwrap()).paper.is_some(),
        );
    }
    assert!(contradictions.is_empty(), "{}: {contradictions:#?}", testbed.name);
    let is_whole = source.report.results.len() > 100;
    assert!(settled >= 30 || !is_whole, "{}: only {settled} of the paper's checks", testbed.name);
}

#[test]
fn the_source_probe_never_contradicts_the_native_one() {
    agrees_with_the_native_probe(&Testbed::load("docker-leaky").unwrap());
}

mod slow {
    use super::*;

    #[test]
    fn nor_on_any_other_docker_testbed() {
        let is_plain_docker = |it: &Testbed| {
            matches!(it.target, Target::Docker | Target::Gvisor)
                && !it.lab.has_guest()
                && it.environment.is_empty()
                && !it.flags.iter().any(|flag| ["--lifecycle", "--test-limits"].contains(&&**flag))
        };
        Testbed::all()
            .unwrap()
            .iter()
            .filter(|it| is_plain_docker(it))
            .for_each(agrees_with_the_native_probe);
    }
}
