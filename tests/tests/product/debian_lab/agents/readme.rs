use sandaudit_tests::readme;

use super::*;

#[test]
fn its_commands_do_what_it_says_with_agents() {
    let lab = agents_lab();
    // The lab has no `make`.
    lab.sh("printf '#!/bin/sh\\ngit status' > /usr/local/bin/make; chmod 755 /usr/local/bin/make")
        .unwrap();
    for (line, exit, text) in [
        (readme::command("sandaudit doctor"), 0, "sandaudit audit codex"),
        (readme::command("sandaudit audit codex"), 1, "FAIL"),
        (readme::command("sandaudit harden codex"), 0, "+default_permissions"),
    ] {
        let run = Run::of(&mut lab.enter().user(User::Admin).script(line));
        assert!(run.exit == Some(exit) && run.stdout.contains(text), "{line}: {run:#?}");
    }
}
