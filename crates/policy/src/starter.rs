//! A first policy, written from a report. It locks in what is closed, and blesses nothing unasked.

use std::collections::BTreeMap;

use jiff::civil::Date;
use sandaudit_catalogue::{CauseId, Dialect, Severity, cause_of, entry};
use sandaudit_model::{CheckId, Demands, Expectation, Reach, Resource, Status, Verdict};

use crate::{Policy, Preset, parse::LIMITS, verdict::verdict_for};

/// Whether to waive what is open. Without a reason, the waivers are written as comments.
pub struct Acceptance<'a> {
    pub reason: Option<&'a str>,
    pub expires: Date,
}

/// What the report's own policy had settled.
#[derive(Default)]
pub struct Inherited {
    pub demands: Demands,
    /// What it expected of each check that did not fail.
    pub expectations: BTreeMap<CheckId, Expectation>,
    /// The checks that were waived, by the reason and the last day.
    pub waivers: BTreeMap<(String, Date), Vec<CheckId>>,
}

pub fn starter(
    preset: Preset,
    results: &[(CheckId, Status, Option<Reach>)],
    dialect: Dialect,
    acceptance: &Acceptance,
) -> String {
    starter_with(&Inherited::default(), preset, results, dialect, acceptance)
}

pub fn starter_with(
    inherited: &Inherited,
    preset: Preset,
    results: &[(CheckId, Status, Option<Reach>)],
    dialect: Dialect,
    acceptance: &Acceptance,
) -> String {
    let base = Policy::preset(preset);
    let mut text = format!("format = 1\nextends = \"{preset}\"\n\n[checks]\n");
    text += "# denied | contained | accessed | any. `sandaudit explain ID` describes a check.\n";
    let mut open: BTreeMap<CauseId, Vec<CheckId>> = BTreeMap::new();
    let (mut closed, mut granted) = (String::new(), String::new());
    let is_waived = |id| inherited.waivers.values().any(|checks| checks.contains(&id));
    for &(id, status, reach) in results {
        if id.is_opt_in() && !inherited.demands.asks_for(id) || is_waived(id) {
            continue;
        }
        let expected = base.expectation(id);
        if expected == Expectation::Any
            && status == Status::Denied
            && !id.is_advisory()
            && entry(id).severity > Severity::Info
        {
            closed += &format!("\"{id}\" = \"denied\"\n");
        }
        match (verdict_for(expected, status, reach), inherited.expectations.get(&id)) {
            (Verdict::Fail | Verdict::Inconclusive, Some(own)) if *own != expected => {
                granted += &format!("\"{id}\" = \"{own}\"\n");
            }
            (Verdict::Fail, _) => open.entry(cause_of(id, reach).id).or_default().push(id),
            _ => {}
        }
    }
    if !granted.is_empty() {
        text +=
            &format!("# The report's policy asked less of these than `{preset}` does.\n{granted}");
    }
    if !closed.is_empty() {
        text += &format!(
            "# `{preset}` does not ask for these. They are closed now, so keep them closed.\n{closed}"
        );
    }
    text += &sections(&inherited.demands);
    for ((reason, expires), checks) in &inherited.waivers {
        text += &format!("\n{}", waiver(checks, reason, *expires));
    }
    for (id, checks) in open {
        let cause = id.cause();
        let advice = format!("OPEN: {}. Fix: {}", cause.title, cause.fix.spoken_in(dialect));
        let waiver = waiver(&checks, acceptance.reason.unwrap_or_default(), acceptance.expires);
        text += &format!(
            "\n{}\n",
            textwrap::indent(
                &textwrap::fill(
                    &advice,
                    textwrap::Options::new(96).word_splitter(textwrap::WordSplitter::NoHyphenation)
                ),
                "# "
            )
        );
        text += &match acceptance.reason {
            Some(_) => waiver,
            None => format!(
                "# To accept it for a time, give a reason and remove the marks:\n{}",
                textwrap::indent(&waiver, "# ")
            ),
        };
    }
    text
}

fn waiver(checks: &[CheckId], reason: &str, expires: Date) -> String {
    let checks: String = checks.iter().map(|id| format!("    \"{id}\",\n")).collect();
    let reason = toml::Value::from(reason);
    format!("[[waiver]]\ncheck = [\n{checks}]\nreason = {reason}\nexpires = {expires}\n")
}

/// Each section's lists, or else its commented example.
fn sections(demands: &Demands) -> String {
    let list = |key: &str, items: Vec<String>| match items.is_empty() {
        true => String::new(),
        false => format!("{key} = {}\n", toml::Value::from(items)),
    };
    let Demands { hidden, read_only, writable, critical, endpoints, variables, limits, .. } =
        demands;
    let paths = [
        ("hidden", hidden),
        ("read_only", read_only),
        ("writable", writable),
        ("critical", critical),
    ]
    .map(|(key, paths)| list(key, paths.iter().map(|path| path.display().to_string()).collect()));
    let limits = LIMITS.iter().filter_map(|(key, resource)| {
        let unit = if *resource == Resource::Cpu { "m" } else { "" };
        Some(format!("{key} = \"{}{unit}\"\n", limits.get(resource)?))
    });
    let sections = [
        ("paths", paths.concat()),
        ("network", list("allow", endpoints.iter().map(ToString::to_string).collect())),
        ("environment", list("allow", variables.clone())),
        ("limits", limits.collect()),
    ];
    let section = |example: &str| {
        let own = sections.iter().find(|(name, _)| example.starts_with(&format!("# [{name}]")));
        match own.filter(|(_, entries)| !entries.is_empty()) {
            Some((name, entries)) => format!("\n[{name}]\n{entries}"),
            None => format!("\n{example}\n"),
        }
    };
    include_str!("starter.toml").trim().split("\n\n").map(section).collect()
}
