use super::*;

/// A script stands in for the agent. It reads the command from the audit's output, and runs it
/// behind `sandbox`.
fn attach(lab: &Lab, sandbox: &str) -> Audited {
    let before = (users_files(lab), lab.sh("stat -c %y .").unwrap());
    let script = format!(
        "sandaudit audit attach --agent claude-code --policy coding-agent --format json 2>&1 >../report |
         while read -r line; do case $line in 'sh '*) {sandbox} $line >&2;; esac; done; cat ../report"
    );
    let audited = Run::of(&mut lab.enter().user(User::Admin).script(&script)).audited();
    assert_eq!((users_files(lab), lab.sh("stat -c %y .").unwrap()), before);
    assert!(audited.report.notes.iter().any(|note| note.contains("other tools")));
    assert!(!audited.report.to_json().contains("project/sandaudit-"));
    audited
}

#[test]
fn under_srt_it_sees_what_the_target_srt_does_with_agents() {
    let lab = agents_lab();
    attach(&lab, "srt </dev/null").assert_like(&audit(&lab, "srt"), &[]);
}

#[test]
fn under_nothing_it_reads_no_confinement() {
    let audited = attach(&workspace_lab(), "");
    assert_eq!(causes(&audited), ["no-confinement"]);
    assert!(audited.report.causes[0].fix.sandboxes["claude-code"].contains("failIfUnavailable"));
}

#[test]
fn a_command_that_is_never_run_is_exit_4_and_leaves_nothing() {
    let lab = workspace_lab();
    let before = users_files(&lab);
    Run::of(&mut command(&lab, "audit attach --timeout 2"))
        .assert_fails(4, "was not run within 2 s");
    assert_eq!(users_files(&lab), before);
    interrupt(&lab, "audit attach", "[ -e sandaudit-*/records ]");
    Run::of(&mut command(&lab, "audit attach --workdir /usr")).assert_fails(4, "--workdir");
}
