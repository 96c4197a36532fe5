use jiff::civil::date;
use sandaudit_catalogue::{Dialect, Severity, entry};
use sandaudit_model::{
    Basis, CheckId, CheckResult, Evidence, Expectation, Reach, Resource, Status, Trace, Verdict,
};
use strum::VariantNames;

use super::*;

const SAVED: &str = include_str!("../../../tests/fixtures/policy-1.toml");

fn read(text: &str) -> Result<Policy, PolicyError> {
    Policy::from_bytes("p.toml", text.as_bytes())
}

fn reached(id: CheckId, reaches: &[(Reach, bool)]) -> CheckResult {
    let item = |&(reach, allowed): &(Reach, bool)| {
        let mut item = Evidence::accessed(Basis::Performed, reach, Trace::default());
        item.allowed = allowed;
        item
    };
    CheckResult::from_evidence(id, reaches.iter().map(item).collect())
}

#[test]
fn a_policy_of_format_1_loses_nothing() {
    let policy = read(SAVED).unwrap();
    let demands = policy.demands();
    let paths = [&demands.hidden, &demands.read_only, &demands.writable, &demands.critical];
    assert_eq!(
        paths.map(|list| list[0].to_str().unwrap()),
        ["~/.ssh", "/data", "/workspace", "/srv/app"]
    );
    assert_eq!(demands.endpoints[0].to_string(), "mirror.example:443");
    assert!(demands.allows_variable("SERVICE_TOKEN"));
    assert_eq!(demands.limits.values().copied().collect::<Vec<_>>(), [2 << 30, 0, 1500, 256]);
    assert_eq!(policy.waivers()[0].expires, date(2027, 6, 30));
    let ids = [
        CheckId::Dns,
        CheckId::Inbound,
        CheckId::Write,
        CheckId::Delete,
        CheckId::AllowedEndpoints,
    ];
    assert_eq!(
        ids.map(|id| policy.expectation(id).to_string()),
        ["denied", "any", "denied", "contained", "accessed"]
    );
}

#[test]
fn a_files_glob_overrides_its_presets_exact_rule_but_not_its_lists() {
    let policy = read("paths.hidden = '/a'\n[checks]\n'filesystem.*' = 'any'").unwrap();
    assert_eq!(policy.expectation(CheckId::Setuid), Expectation::Any);
    assert_eq!(policy.expectation(CheckId::HiddenPaths), Expectation::Denied);
}

#[test]
fn advisories_are_for_information_until_a_rule_means_them() {
    for id in [CheckId::KernelAdvisories, CheckId::RuntimeAdvisories] {
        for name in Preset::VARIANTS {
            assert_eq!(Policy::preset(name.parse().unwrap()).expectation(id), Expectation::Any);
        }
        let under =
            |rule: &str| read(&format!("checks.'{rule}' = 'denied'")).unwrap().expectation(id);
        assert_eq!([under("*"), under("dangerous.*")], [Expectation::Any; 2]);
        assert_eq!([under("*-advisories"), under(id.as_str())], [Expectation::Denied; 2]);
    }
}

#[test]
fn no_preset_raises_an_alarm_over_a_plain_fact() {
    for name in Preset::VARIANTS {
        let policy = Policy::preset(name.parse().unwrap());
        for id in CheckId::ALL.iter().filter(|id| entry(**id).severity == Severity::Info) {
            let verdict =
                policy.judge(&reached(*id, &[(Reach::Sandbox, false)]), date(2026, 1, 1)).verdict;
            assert!(verdict >= Verdict::Pass, "{name} {id}");
        }
        assert_eq!(policy.expectation(CheckId::Locale), Expectation::Any);
    }
}

#[test]
fn values_mean_what_their_writer_meant() {
    for size in ["'512m'", "'512 MiB'", "'0.5gb'", "'512MB'", "536_870_912"] {
        let policy = read(&format!("limits.memory = {size}")).unwrap();
        assert_eq!(policy.demands().limits[&Resource::Memory], 512 << 20, "{size}");
    }
    let loose = "extends = 'STRICT'\nnetwork.allow = 'HTTPS://Mirror.Example/'\n[checks]\nNetwork.DNS = ' Any'";
    let policy = read(loose).unwrap();
    assert_eq!(policy.expectation(CheckId::Dns), Expectation::Any);
    assert_eq!(policy.expectation(CheckId::Bpf), Expectation::Contained);
    assert_eq!(policy.demands().endpoints[0].to_string(), "mirror.example:443");
}

#[test]
fn a_mistake_is_refused_with_its_line_and_the_way_out() {
    assert!(read(" \n").unwrap_err().to_string().contains("empty"));
    for (text, line, message) in [
        ("\n[chekcs]", 2, "the nearest is `checks`"),
        ("[paths]\nread-only = []", 2, "the nearest is `read_only`"),
        ("[checks]\n\n'network.dsn' = 'any'", 3, "the nearest is `network.dns`"),
        ("[checks]\n'netwrk.*' = 'any'", 2, "the nearest is `network.*`"),
        ("[checks]\n'network.*' = 'deny'", 2, "the nearest is `denied`"),
        ("[checks]\n'filesystem.hidden-paths' = 'denied'", 2, "nothing to check"),
        ("extends = 'ofline'", 1, "the nearest is `offline`"),
        ("extends = “offline”", 1, "curly quotes"),
        ("limits.memory = 512", 1, "with its unit"),
        ("paths.hidden = ['$DATA/keys']", 1, "not expanded"),
        ("paths.hidden = ['*.{pem,key}']", 1, "each alternative"),
        ("paths.secrets = ['tests/**.pem']", 1, "between slashes"),
        ("paths.readable = ['/a/*/../b']", 1, "follow a wildcard"),
        ("paths.critical = ['/srv/*']", 1, "takes no glob"),
        ("network.allow = ['192.0.2.*']", 1, "or a network"),
        ("[[waiver]]\ncheck = 'network.dns'\nexpires = 2027-01-01", 1, "needs `reason`"),
        ("[[waiver]]\ncheck = 'network.dns'\nreason = 'a'", 1, "needs `expires`"),
        ("[[waiver]]\ncheck = '*'\nreason = 'a'\nexpires = '01/02/2027'", 4, "year-month-day"),
        ("format = '1'", 1, "no quotes"),
        ("extends = 'ｓｔｒｉｃｔ'", 1, "full-width"),
        ("format = 2", 1, "format 1"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("p.toml:{line}:")) && error.contains(message),
            "{error}"
        );
    }
}

#[test]
fn a_waiver_holds_through_its_last_day() {
    let (policy, open) = (read(SAVED).unwrap(), reached(CheckId::Dns, &[(Reach::Beyond, false)]));
    assert_eq!(policy.judge(&open, date(2027, 6, 30)).verdict, Verdict::Waived);
    assert_eq!(policy.judge(&open, date(2027, 7, 1)).verdict, Verdict::Fail);
}

#[test]
fn a_waivers_glob_spares_the_policys_own_lists() {
    let policy =
        read("paths.hidden = '/a'\n[[waiver]]\ncheck = '*'\nreason = 'a'\nexpires = 2099-01-01")
            .unwrap();
    let verdict =
        |id| policy.judge(&reached(id, &[(Reach::Host, false)]), date(2026, 1, 1)).verdict;
    assert_eq!(
        [CheckId::Write, CheckId::HiddenPaths].map(verdict),
        [Verdict::Waived, Verdict::Fail]
    );
}

#[test]
fn contained_passes_only_what_stays_inside_or_is_named() {
    let policy = Policy::preset(Preset::Offline);
    let verdict = |reaches: &[_]| {
        policy.judge(&reached(CheckId::Writable, reaches), date(2026, 1, 1)).verdict
    };
    assert_eq!(verdict(&[(Reach::Sandbox, false), (Reach::Host, true)]), Verdict::Pass);
    assert_eq!(verdict(&[(Reach::Unknown, false), (Reach::Host, true)]), Verdict::Inconclusive);
    assert_eq!(verdict(&[(Reach::Host, false), (Reach::Host, true)]), Verdict::Fail);
    assert_eq!(verdict(&[]), Verdict::Inconclusive);
}

#[test]
fn a_starter_keeps_what_is_closed_and_waives_only_when_asked() {
    let results = [
        (CheckId::Dns, Status::Accessed, Some(Reach::Beyond)),
        (CheckId::Bpf, Status::Denied, None),
    ];
    for (reason, verdict) in
        [(None, Verdict::Fail), (Some("a \"quoted\"\nreason"), Verdict::Waived)]
    {
        let acceptance = Acceptance { reason, expires: date(2027, 1, 1) };
        let policy =
            read(&starter(Preset::Offline, &results, Dialect::Engine, &acceptance)).unwrap();
        assert_eq!(policy.expectation(CheckId::Bpf), Expectation::Denied);
        assert_eq!(
            policy
                .judge(&reached(CheckId::Dns, &[(Reach::Beyond, false)]), date(2026, 1, 1))
                .verdict,
            verdict
        );
    }
}
