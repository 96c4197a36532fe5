//! A random secret, wherever it is put, is in nothing that is shown. Paths and the names of things
//! that exist are shown by design, so it is put in neither.

use proptest::{prelude::*, sample::Index, test_runner::TestCaseResult};
use sandaudit_launch::{Target, TargetKind};
use sandaudit_model::secrets::{Purpose, Redactor, Syntax, is_variable_name};
use sandaudit_policy::Policy;

/// No run of this many of its characters may be shown, in any letter case.
const PIECE: usize = 8;
const LINES: [&str; 6] = [
    "--rm -it -e A=b --env=C=d -m 1g --network none --label a=b --mount type=tmpfs,dst=app app sh -c true",
    "bwrap --unshare-all --setenv A b --hostname box --uid 7 -- env C=d {probe}",
    "sudo -u root docker run --name=web -p 80:80 --log-opt max-size=1m app redis-server",
    "kubectl --namespace=default exec pod -c app -- sh -c true",
    "mysql -u root --host=db -e select",
    "timeout 60 sh -c true",
];
/// Arguments that an engine accepts whatever `§` is.
const ACCEPTED: [&str; 16] = [
    "-e|PW=§|app",
    "-ePW=§|app",
    "--env=MODE=§|app",
    r#"-e|CFG={"password":"§"}|app"#,
    "-e|DSN=me:§@db|app",
    "-e|§|app",
    "-e|§=|app",
    "-e|§=1|app",
    "--label|§|app",
    "--hostname=§|app",
    "--log-opt|splunk-token=§|app",
    "--health-cmd|curl -u me:§ localhost|app",
    "--mount|dst=/a,volume-opt=o=password=§|app",
    "--label|app|app|§",
    "app|mysql|-p§",
    "app|curl|-H|X-Api-Key:§",
];
const POLICY: &str = "format = 1\nextends = 'strict'\n[checks]\n'network.dns' = 'any'\n\
    [environment]\nallow = ['API_TOKEN']\n[limits]\nmemory = '1g'\ncpu = 2\n\
    [[waiver]]\ncheck = 'network.*'\nreason = 'see the ticket'\nexpires = 2999-01-01\n";

/// As generators spell them: alphanumeric, hex, base32, both kinds of base64, a UUID, a password.
fn secret() -> impl Strategy<Value = String> {
    prop_oneof![
        "[A-Za-z0-9]{16,40}",
        "[0-9a-f]{24,64}",
        "[a-z]{20,32}",
        "[A-Z2-7]{26,32}",
        "[A-Za-z0-9][A-Za-z0-9+/]{23,63}={0,2}",
        "[A-Za-z0-9][A-Za-z0-9_-]{23,43}",
        "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        "[A-Za-z][A-Za-z0-9!#%^&+~]{19,31}",
    ]
}

fn hides(shown: &str, secret: &str) -> TestCaseResult {
    let (lower, secret) = (shown.to_lowercase(), secret.to_lowercase());
    let left = (0..=secret.len() - PIECE).find(|at| lower.contains(&secret[*at..at + PIECE]));
    prop_assert!(left.is_none(), "{secret} is in {shown}");
    Ok(())
}

/// Puts it at the start or the end of one of the text's words, or in that word's place.
fn planted(text: &str, secret: &str, (at, replaces): (Index, bool)) -> String {
    let is_in_word = |c: char| c.is_ascii_alphanumeric();
    let is_edge =
        |at: &usize| !text[..*at].ends_with(is_in_word) || !text[*at..].starts_with(is_in_word);
    let (before, after) = text.split_at(*at.get(&Vec::from_iter((0..=text.len()).filter(is_edge))));
    [before, secret, if replaces { after.trim_start_matches(is_in_word) } else { after }].concat()
}

fn split(line: &str, separator: char) -> Vec<String> {
    line.split(separator).map(str::to_owned).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..crate::tests::config(500) })]

    #[test]
    fn in_any_argument(secret in secret(), line: Index, place: (Index, bool)) {
        let words = split(&planted(line.get::<&str>(&LINES), &secret, place), ' ');
        let redactor = Redactor::knowing([], &words).quoting(&words);
        hides(&redactor.command(&words).join(" "), &secret)?;
        hides(&redactor.arguments(&words, Syntax::Target, Purpose::Log).join(" "), &secret)?;
        for word in words.iter().filter(|word| word.contains(&secret)) {
            let complaint = format!("invalid argument {word:?}: `{}`", word.to_lowercase());
            hides(&redactor.text(&complaint), &secret)?;
            hides(&redactor.message(&complaint), &secret)?;
        }
    }

    #[test]
    fn in_the_arguments_of_a_container_that_ran(secret in secret(), line: Index) {
        let words = split(&line.get(&ACCEPTED).replace('§', &secret), '|');
        let redactor = Redactor::knowing([], &words);
        let target = Target::new(TargetKind::Docker, words).unwrap();
        let hardened = target.run_line().unwrap().words();
        let hardened = redactor.arguments(&hardened, Syntax::Run, Purpose::Rerun);
        for shown in [target.shown_arguments(&redactor), hardened] {
            prop_assert!(shown.contains(&"app".to_owned()));
            hides(&shown.join(" "), &secret)?;
        }
    }

    #[test]
    fn in_a_variables_name(secret in secret(), place: (Index, bool)) {
        let variable = planted("SERVICE_API_TOKEN", &secret, place) + "=a";
        let (name, value) = variable.split_once('=').unwrap();
        prop_assert!(!is_variable_name(name, Some(value)));
    }

    #[test]
    fn in_a_launchers_output(secret in secret(), line: Index, place: (Index, bool)) {
        let complaints = Vec::from_iter(include_str!("../../model/src/secrets/redact/complaints.txt").lines());
        hides(&Redactor::default().text(&planted(line.get::<&str>(&complaints), &secret, place)), &secret)?;
    }

    #[test]
    fn in_an_env_file(secret in secret(), place: (Index, bool)) {
        let file = planted("A=b\nPW: c\nexport D='e f'\n=g", &secret, place);
        let redactor = Redactor::default().with_env_file("app.env", &file);
        for line in file.lines() {
            hides(&redactor.text(&format!("variable '{line}' is bad: {line:?} {line}")), &secret)?;
        }
    }

    #[test]
    fn in_a_policy(secret in secret(), place: (Index, bool)) {
        let read = Policy::from_bytes("p.toml", planted(POLICY, &secret, place).as_bytes());
        hides(&read.map_or_else(|error| error.to_string(), |policy| policy.summary()), &secret)?;
    }
}
