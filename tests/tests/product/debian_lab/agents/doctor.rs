use serde_json::{Value, json};

use super::*;

#[test]
fn it_says_what_is_there_and_what_that_lacks_and_starts_nothing_with_agents() {
    let lab = agents_lab();
    lab.sh("rm /usr/local/bin/rg").unwrap();
    let json = as_admin(
        &lab,
        "strace -f -e trace=execve,connect -o ../calls sandaudit doctor --format json",
    );
    assert_eq!(as_admin(&lab, "grep -c 'execve(\\|connect(' ../calls").trim(), "1");
    let all: Value = serde_json::from_str(&json).unwrap();
    let of = |name: &str| {
        all["targets"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()
    };
    assert_eq!((&of("Codex")["version"], &of("Codex")["lacks"]), (&json!("0.177.3"), &json!([])));
    assert_eq!(of("srt")["lacks"], json!(["`rg` on PATH"]));
    assert!(of("Docker")["lacks"][0].as_str().unwrap().contains("docker.sock"));
    assert!(of("nsjail")["path"].is_null());
    assert!(as_admin(&lab, "sandaudit doctor").contains("sandaudit audit codex"));
}
