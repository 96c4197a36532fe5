//! The inventory in a report of format 1.

use sandaudit_model::{Form, Grant, Item, ItemKind, Origin, Reach, Status, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Report, Row};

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
}

impl ItemRow {
    fn new(item: Item, row: Option<&Row>) -> Self {
        let verdict = match (item.grant, row.map_or(Verdict::Info, |row| row.verdict)) {
            (Some(Grant::Unasked), _) => Verdict::Info,
            (Some(_), _) => Verdict::Pass,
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
        }
    }
}

impl Report {
    /// Attaches the inventory, each item judged as its check was.
    #[doc(hidden)]
    #[must_use]
    pub fn with_inventory(mut self, items: Vec<Item>) -> Self {
        let judge = |item: Item| {
            let row = self.row(item.check.as_str());
            ItemRow::new(item, row)
        };
        self.inventory = Some(items.into_iter().map(judge).collect());
        self
    }
}
