use super::*;

fn split(line: &str) -> Vec<String> {
    line.split('|').map(str::to_owned).collect()
}

fn shown(line: &str) -> String {
    Redactor::knowing([], &split(line)).command(&split(line)).join("|")
}

#[test]
fn no_part_of_a_known_secret_is_left() {
    let secrets = ["abcdef", "abcdefghij", "hijklm", "dGVzdA==", "two words"];
    let redactor = Redactor::knowing(secrets.map(|value| ("TOKEN".into(), value.into())), &[]);
    assert_eq!(redactor.text("(abcdefghijklm) two words"), "([hidden]) [hidden]");
    assert_eq!(redactor.command(&split("-v|/dGVzdA==:/a")), ["-v", "/[hidden]:/a"]);
}

#[test]
fn a_command_line_keeps_its_shape_and_loses_its_values() {
    for (line, expected) in [
        ("-e|x=a b|--env=Y=c|-eZ=d", "-e|x=[hidden]|--env=Y=[hidden]|-eZ=[hidden]"),
        ("-ite|pw=a|--label|a|--new=b|app", "-ite|pw=[hidden]|--label|[hidden]|--new=[hidden]|app"),
        ("--rm|redis|redis-server|--requirepass|x", "--rm|redis|[hidden]"),
        ("--health-cmd=curl -u a:b|--dns|a:b@c", "--health-cmd=[hidden]|--dns|[hidden]"),
        ("--mount|dst=/a,\"volume-opt=o=user=a,b\",ro", "--mount|dst=/a,[hidden],ro"),
        (
            "--log-opt|splunk-token=a|--log-opt|max-size=1m",
            "--log-opt|splunk-token=[hidden]|--log-opt|max-size=1m",
        ),
        ("bwrap|--setenv|X|a|mysql|-px", "bwrap|--setenv|X|[hidden]|[hidden]"),
        ("sh|-c|bwrap --setenv KEY a", "sh|-c|bwrap [hidden]"),
        ("env|pw=b|curl|-u|me:x", "env|pw=[hidden]|[hidden]"),
        ("mysql|-px|--user|me:x", "mysql|-p[hidden]|--user|[hidden]"),
        ("sudo|docker|run|-e|A=b|app|-p|1", "sudo|docker|run|-e|A=[hidden]|app|[hidden]"),
    ] {
        assert_eq!(shown(line), expected);
    }
}

#[test]
fn what_confines_a_sandbox_is_shown() {
    for line in [
        "--ulimit|nofile=32:64|--mount|type=bind,src=/a b,dst=/b,readonly|--network=none|lab/busybox",
        "-dit|-m|536870912|--cap-drop=ALL|--cap-add|NET_BIND_SERVICE|-u|1000:1000|python:3.12-slim",
        "--security-opt|no-new-privileges|--tmpfs|/tmp:size=64m,noexec|-p|127.0.0.1:80:80/tcp|app",
        "bwrap|--unshare-all|--ro-bind|/|/|--ro-bind|{probe}|/probe|--chdir|/srv/x7Kq2|/probe",
        "timeout|60|unshare|--user|--net|{probe}",
    ] {
        assert_eq!(shown(line), line);
    }
}

#[test]
fn an_odd_name_is_shown_once_it_is_known_to_exist() {
    let line = split("--network|qzxwvkjh|-e|MODE=fast|-e|PW=fast|ghcr.io/acme/app:3f9a1c7e");
    let shown = |purpose| Redactor::default().arguments(&line, Syntax::Run, purpose).join(" ");
    let variables = "-e MODE=[hidden] -e PW=[hidden]";
    assert_eq!(
        shown(Purpose::Log),
        format!("--network [hidden] {variables} ghcr.io/acme/app:[hidden]")
    );
    assert_eq!(shown(Purpose::Report), format!("--network qzxwvkjh {variables} {}", line[6]));
    assert!(shown(Purpose::Rerun).contains("-e MODE=fast -e PW=[hidden]"));
}

#[test]
fn the_usual_complaints_of_launchers_are_shown_whole() {
    let shown = Redactor::default().text(include_str!("complaints.txt"));
    assert_eq!(Vec::from_iter(shown.lines().filter(|line| line.contains(HIDDEN))), [""; 0]);
}

#[test]
fn a_value_is_hidden_though_its_words_are_ordinary() {
    let redactor = Redactor::knowing([("DSN".to_owned(), "admin123".to_owned())], &[]);
    for (text, expected) in [
        ("bad value 'admin123'", "bad value '[hidden]'"),
        ("HOME='a b'; run --token=a", "HOME=[hidden] run --token=[hidden]"),
        ("variable 'KEY: root' contains whitespaces", "variable [hidden] contains whitespaces"),
        ("bytes at line 1: [80 87 61 233]", "bytes at line 1: [hidden]"),
        ("dial http://admin:root@proxy/", "dial http://[hidden]@proxy/"),
    ] {
        assert_eq!(redactor.text(text), expected);
    }
}

#[test]
fn an_own_message_loses_only_what_it_quotes() {
    let redactor = Redactor::default().quoting(&split("-pXk29fjQ0zLm4|PW=x|qzxwvkjh.toml|--polcy"));
    for (text, expected) in [
        ("no port `Xk29fjQ0zLm4`; `xk29fjq0z...`", "no port `[hidden]`; `[hidden]...`"),
        ("unexpected argument 'PW=x'", "unexpected argument 'PW=[hidden]'"),
        ("qzxwvkjh.toml:  --polcy  zyxwvutsr", "qzxwvkjh.toml:  --polcy  zyxwvutsr"),
    ] {
        assert_eq!(redactor.message(text), expected);
    }
}

#[test]
fn a_refusal_may_quote_the_user_and_the_namespace() {
    let redactor = Redactor::knowing([], &split("pod.yaml|--as|visitor|--namespace=no-rights"));
    assert_eq!(redactor.text("visitor in no-rights"), "visitor in no-rights");
}

#[test]
fn a_reason_keeps_its_words_in_any_language() {
    let reason =
        "Ausnahmegenehmigung bis März,  see SEC-20417 and https://tracker.example/a/3f9a1c7e";
    assert_eq!(output::shown_prose(reason), reason);
    assert_eq!(
        output::shown_prose("use TOKEN=x or Xk29fjQ0zLm4"),
        "use TOKEN=[hidden] or [hidden]"
    );
}

#[test]
fn an_env_files_bad_line_is_named_by_its_number() {
    let redactor = Redactor::default().with_env_file("app.env", "A=b\n\nPW: x\n");
    assert_eq!(redactor.text("variable 'PW: x' is bad"), "variable '[line 3 of app.env]' is bad");
}

#[test]
fn what_deno_is_granted_is_shown_and_its_scripts_arguments_are_not() {
    let words = "deno run --allow-read=/data main.ts hunter2hunter2".split(' ').map(String::from);
    let shown =
        Redactor::default().arguments(&Vec::from_iter(words), Syntax::Program, Purpose::Report);
    assert_eq!(shown.join(" "), "deno run --allow-read=/data [hidden]");
}
