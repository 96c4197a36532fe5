//! What every format says about an item. It is plain text, for each format to escape.

use sandaudit_model::{Grant, ItemKind, Origin, Verdict};

use crate::ItemRow;

pub(crate) const VERDICTS: [Verdict; 5] =
    [Verdict::Fail, Verdict::Inconclusive, Verdict::Waived, Verdict::Info, Verdict::Pass];

/// What an item's verdict means.
pub(crate) fn standing(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Fail => "not granted",
        Verdict::Inconclusive => "unknown",
        Verdict::Waived => "waived",
        Verdict::Info => "not judged",
        Verdict::Pass => "granted",
    }
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn summary(items: &[&ItemRow], unlisted: u64) -> String {
    if items.is_empty() {
        return "the checks that ran found no item".to_owned();
    }
    let part = |verdict| match items.iter().filter(|item| item.verdict == verdict).count() {
        0 if verdict != Verdict::Pass => None,
        count => Some(format!("{count} {}", standing(verdict))),
    };
    let parts: Vec<String> = VERDICTS.into_iter().filter_map(part).collect();
    let rest = (unlisted > 0).then(|| format!("; {unlisted} more are not listed"));
    format!("{}: {}{}", counted(items.len(), "item"), parts.join(", "), rest.unwrap_or_default())
}

impl ItemRow {
    /// Its name, with the line if there is one.
    pub(crate) fn place(&self) -> String {
        self.line.map_or_else(|| self.name.clone(), |line| format!("{}:{line}", self.name))
    }

    /// What it is, with how many entries it stands for and the nodes that have it.
    pub(crate) fn description(&self) -> String {
        let count = self.count.filter(|count| *count != 1).map(|count| format!(" (count {count})"));
        let nodes = self.nodes.as_ref().map(|nodes| format!(", on {nodes}"));
        format!("{}{}{}", self.what, count.unwrap_or_default(), nodes.unwrap_or_default())
    }

    /// How it got into the sandbox.
    pub(crate) fn way_in(&self) -> String {
        match &self.origin {
            Origin::Mount { point, source: Some(source) } if source != point => {
                format!("the mount of {source} at {point}")
            }
            Origin::Mount { point, .. } => format!("the mount at {point}"),
            Origin::Image => "the image".to_owned(),
            Origin::Sandbox => "the sandbox's own storage".to_owned(),
            Origin::Option { option } => format!("the option {option}"),
            Origin::Launcher => "the launcher".to_owned(),
            Origin::NetworkNamespace => "a shared network namespace".to_owned(),
            Origin::Network => "its network".to_owned(),
            _ => "an unknown source".to_owned(),
        }
    }

    /// What granted it.
    pub(crate) fn grantor(&self) -> Option<&'static str> {
        match self.grant? {
            Grant::Policy => Some("The policy names it."),
            Grant::BuiltIn => Some("Every policy grants it."),
            _ => None,
        }
    }

    pub(crate) fn sentence(&self) -> String {
        if self.origin == Origin::Network && self.what.contains(&self.name) {
            return self.description();
        }
        if self.kind == ItemKind::Variable && self.what.starts_with(&self.name) {
            return format!("{}; from {}", self.description(), self.way_in());
        }
        format!("{}: {}; from {}", self.place(), self.description(), self.way_in())
    }

    /// Its fix, then the policy's line that would grant it.
    pub(crate) fn advice(&self) -> impl Iterator<Item = String> {
        let fix = self.fix.iter().map(|fix| format!("Fix: {fix}"));
        fix.chain(self.policy_line.iter().map(|line| format!("Or grant it: {line}")))
    }
}
