//! The inventory in a report of format 1.

use std::cmp::Reverse;

use sandaudit_catalogue::{entry, items::stable_name};
use sandaudit_model::{Expectation, Form, Grant, Item, ItemKind, Origin, Reach, Status, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Row;

/// One thing that the code can read, write, connect to or hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ItemRow {
    pub kind: ItemKind,
    /// Its path in the sandbox, a variable's name, or `@` and an abstract socket's name.
    pub name: String,
    /// What it is, and what the probe did with it.
    pub what: String,
    /// The id of the check whose result it is part of.
    pub check: String,
    /// `accessed`, or `unknown` if it cannot be told whether the code can use it or whose it is.
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reach: Option<Reach>,
    /// Whether the policy grants it.
    pub granted: bool,
    /// Why it is no finding, if it is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<Grant>,
    /// `pass` if it is granted, and `info` if the policy asks nothing of it.
    pub verdict: Verdict,
    pub origin: Origin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub form: Option<Form>,
    /// Its path on the host, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_path: Option<String>,
    /// The line of the first secret in a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// How many entries it stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// How to close it, in the target's dialect. An item that is granted has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// What would grant it and nothing else, as in `[paths] sockets = ["/run/app.sock"]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy_line: Option<String>,
    /// In a fleet, the nodes on which it has this verdict, as in `node-7 and 2 more`, unless all do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nodes: Option<String>,
}

impl ItemRow {
    pub(crate) fn new(item: Item, row: Option<&Row>) -> Self {
        let is_contained = item.reach == Some(Reach::Sandbox)
            && row.is_some_and(|row| row.expected == Expectation::Contained);
        let verdict = match (item.grant, row.map_or(Verdict::Info, |row| row.verdict)) {
            (Some(Grant::Unasked), _) => Verdict::Info,
            (Some(_), _) => Verdict::Pass,
            (None, _) if is_contained => Verdict::Info,
            (None, Verdict::Fail) if item.status == Status::Unknown => Verdict::Inconclusive,
            // The check's rule, such as `contained`, lets it pass.
            (None, Verdict::Pass) => Verdict::Info,
            (None, verdict) => verdict,
        };
        let Item { kind, name, what, check, status, reach, grant, origin, form, .. } = item;
        Self {
            kind,
            name,
            what,
            check: check.to_string(),
            status,
            reach,
            granted: verdict == Verdict::Pass,
            grant,
            verdict,
            origin,
            form,
            host_path: item.host_path,
            line: item.line,
            count: item.count,
            fix: None,
            policy_line: None,
            nodes: None,
        }
    }

    /// Gives the model's item back, unless its check is from a later version.
    #[doc(hidden)]
    pub fn to_item(&self) -> Option<Item> {
        let check = self.check.parse().ok()?;
        let mut item = Item::new(self.kind, check, self.name.clone(), self.what.clone());
        (item.status, item.reach, item.grant) = (self.status, self.reach, self.grant);
        (item.origin, item.host_path) = (self.origin.clone(), self.host_path.clone());
        (item.form, item.line, item.count) = (self.form, self.line, self.count);
        Some(item)
    }

    /// What makes it the same item in another run.
    pub(crate) fn identity(&self) -> (ItemKind, String) {
        (self.kind, stable_name(&self.name))
    }

    /// Sorts the gravest first.
    pub(crate) fn gravity(&self) -> impl Ord + '_ {
        let severity = self.check.parse().ok().map(|check| entry(check).severity);
        let is_missing = matches!(self.form, Some(Form::MissingFile | Form::MissingDirectory));
        let weight = Reverse((severity, self.reach));
        (verdict_rank(self.verdict), weight, self.kind, is_missing, &self.name)
    }
}

/// Orders items' verdicts, the gravest first. What nobody judged is graver than what is granted.
pub(crate) fn verdict_rank(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Fail => 0,
        Verdict::Inconclusive => 1,
        Verdict::Waived => 2,
        Verdict::Info => 3,
        Verdict::Pass => 4,
    }
}
