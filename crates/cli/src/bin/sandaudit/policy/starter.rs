//! `policy init`: a policy from a report, with all that the report's own policy had settled.

use anstyle::AnsiColor;
use sandaudit_catalogue::Dialect;
use sandaudit_model::{CheckId, Expectation, Reach, Status, Verdict};
use sandaudit_policy::{Acceptance, Inherited, Policy, Preset, starter_with};
use sandaudit_report::{ItemRow, Report, Row, terminal::plain};

use crate::outcome::{self, Failure, Result};

/// A preset that is asked for by name is not loosened.
pub fn write(
    report: Option<&Report>,
    extends: Option<Preset>,
    acceptance: &Acceptance,
) -> Result<String> {
    let demands = report.and_then(Report::demands);
    let has_lists = demands.is_some();
    if let Some(report) = report.filter(|report| !has_lists && report.rests_on_lists()) {
        let warning = format!(
            "this report does not record the lists of `{}`: copy its [paths], [network] and \
             [environment] into the new policy, or audit again",
            plain(&report.policy)
        );
        outcome::remark(AnsiColor::Yellow, "warning", &warning);
    }
    let mut inherited = Inherited { demands: demands.unwrap_or_default(), ..Inherited::default() };
    // What no grant could cover is kept too, since it decides a cause's fix.
    let inventory = report.and_then(|report| report.inventory.as_ref());
    let open = inventory.into_iter().flatten().filter(|item| !item.granted);
    inherited.items = open.filter_map(ItemRow::to_item).collect();
    // With an inventory and no lists, what is allowed is allowed by every policy.
    let keeps_grants = has_lists || inventory.is_some();
    let mut results = Vec::new();
    for row in report.iter().flat_map(|report| &report.results) {
        let Ok(id) = row.id.parse::<CheckId>() else { continue };
        let (status, reach) =
            if keeps_grants { beyond_lists(row) } else { (row.status, row.reach) };
        results.push((id, status, reach));
        if extends.is_none() {
            inherited.requirements.insert(id, row.expected);
        }
        if let Some(waiver) = &row.waiver {
            inherited.waivers.entry((waiver.reason.clone(), waiver.expires)).or_default().push(id);
        } else if extends.is_none() && row.verdict != Verdict::Fail {
            inherited.expectations.insert(id, row.expected);
        }
    }
    let dialect = report.map_or(Dialect::General, |report| report.target.dialect());
    // Its rules for the checks that the audit left out are in no row.
    let own = report
        .and_then(|it| it.policy.parse().ok())
        .filter(|it| matches!(it, Preset::CodingAgent | Preset::Eval));
    let text = starter_with(
        &inherited,
        extends.or(own).unwrap_or_default(),
        &results,
        dialect,
        acceptance,
    );
    let checked = Policy::from_bytes("the policy from that report", text.as_bytes());
    checked.map(|_| text).map_err(Failure::usage)
}

/// The result without the evidence that the policy's lists allow.
fn beyond_lists(row: &Row) -> (Status, Option<Reach>) {
    if row.expected == Expectation::Accessed || !row.evidence.iter().any(|item| item.allowed) {
        return (row.status, row.reach);
    }
    let rest = || row.evidence.iter().filter(|item| !item.allowed);
    let status = rest().map(|item| item.status).min().unwrap_or(Status::Denied);
    let accessed = rest().filter(|item| item.status == Status::Accessed);
    (status, accessed.filter_map(|item| item.reach).max())
}
