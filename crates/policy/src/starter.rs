//! A first policy, written from a report. It locks in what is closed, and blesses nothing unasked.

mod sections;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::civil::Date;
use sandaudit_catalogue::{CauseId, Dialect, Severity, diagnose, entry, fix_for, under_allowlist};
use sandaudit_model::{CheckId, Demands, Expectation, Item, Reach, Status, Trait, Verdict};

use crate::{Policy, Preset, verdict::verdict_for};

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
    /// What it expected of each check, unless a preset is to be held to in its place.
    pub requirements: BTreeMap<CheckId, Expectation>,
    /// The items that it did not grant.
    pub items: Vec<Item>,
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
    let mut required = String::new();
    let is_waived = |id| inherited.waivers.values().any(|checks| checks.contains(&id));
    for &(id, status, reach) in results {
        let is_idle = id.is_opt_in() && !inherited.demands.asks_for(id);
        let mut expected = base.expectation(id);
        if !(is_idle && id.is_driven())
            && let Some((pattern, own)) = stricter_rule(inherited, &base, id)
        {
            required += &format!("\"{pattern}\" = \"{own}\"\n");
            expected = own;
        }
        if is_idle || is_waived(id) {
            continue;
        }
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
            (Verdict::Fail, _) => {
                open.entry(diagnose(id, reach, &inherited.items)).or_default().push(id)
            }
            _ => {}
        }
    }
    if !required.is_empty() {
        text +=
            &format!("# The report's policy asked more of these than `{preset}` does.\n{required}");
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
    text += &sections::write(&inherited.demands, base.demands(), &inherited.items);
    for ((reason, expires), checks) in &inherited.waivers {
        text += &format!("\n{}", waiver(checks, reason, *expires));
    }
    for (id, checks) in open {
        let closing =
            if inherited.demands.asks_for(CheckId::Allowlist) { under_allowlist(id) } else { id };
        let fix = fix_for(closing, &checks, &inherited.items, dialect);
        let advice = format!("OPEN: {}. Fix: {}", id.cause().title, fix.spoken_in(dialect));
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

/// Gives the rule that keeps what the report's policy asked of a check, if `base` asks less.
fn stricter_rule(
    inherited: &Inherited,
    base: &Policy,
    id: CheckId,
) -> Option<(String, Expectation)> {
    let (own, usual) = (*inherited.requirements.get(&id)?, base.expectation(id));
    let is_in_full = inherited.demands.in_full.contains(&id);
    let is_stricter = match (own, usual) {
        (Expectation::Any, _) => false,
        (_, Expectation::Any) | (Expectation::Denied, Expectation::Contained) => true,
        _ => own == usual && is_in_full && !base.names(id),
    };
    // The whole id would ask more of a widened check than the glob that it was under.
    let wildcard = if id.has(Trait::Widened) && !is_in_full { "*" } else { "" };
    is_stricter.then(|| (format!("{id}{wildcard}"), own))
}

fn waiver(checks: &[CheckId], reason: &str, expires: Date) -> String {
    let checks: String = checks.iter().map(|id| format!("    \"{id}\",\n")).collect();
    let reason = toml::Value::from(reason);
    format!("[[waiver]]\ncheck = [\n{checks}]\nreason = {reason}\nexpires = {expires}\n")
}
