//! From many results to the few things that an owner must know.

use std::{cmp::Reverse, collections::BTreeMap};

use sandaudit_catalogue::{CauseId, Severity, diagnose, entry, fix_for};
use sandaudit_model::{CheckId, Item, Reach, Status, UNSIZED_TMPFS, Verdict, wire};

use crate::{CauseRow, ItemRow, Row, Subject};

/// If all of these reach the host, nothing stands between it and the code.
const SIGNS_OF_NO_SANDBOX: [CheckId; 4] =
    [CheckId::HostDecoy, CheckId::HostMounts, CheckId::HostLoopback, CheckId::SignalHost];

pub(crate) fn group(rows: &[Row], inventory: &[ItemRow]) -> Vec<CauseRow> {
    let failing = inventory.iter().filter(|item| item.verdict == Verdict::Fail);
    let items: Vec<Item> = failing.filter_map(ItemRow::to_item).collect();
    let is_open = |id: &CheckId| {
        rows.iter().any(|row| row.id == id.as_str() && row.reach == Some(Reach::Host))
    };
    let is_unconfined = SIGNS_OF_NO_SANDBOX.iter().all(is_open);
    let mut groups: BTreeMap<CauseId, Vec<(Severity, &Row)>> = BTreeMap::new();
    for row in rows.iter().filter(|row| row.verdict == Verdict::Fail) {
        let Ok(id) = row.id.parse::<CheckId>() else { continue };
        let cause = match row.status {
            Status::Denied => CauseId::TooTight,
            _ if is_unconfined => CauseId::NoConfinement,
            _ if fills_only_memory(row) => CauseId::UnsizedTmpfs,
            _ => diagnose(id, row.reach, &items),
        };
        // A violation is worth at least a look, whatever the check's usual weight.
        groups.entry(cause).or_default().push((entry(id).severity.max(Severity::Low), row));
    }
    let describe = |(id, mut rows): (CauseId, Vec<(Severity, &Row)>)| {
        rows.sort_by_key(|(severity, row)| Reverse((*severity, row.reach)));
        let cause = id.cause();
        let checks: Vec<CheckId> = rows.iter().filter_map(|(_, row)| row.id.parse().ok()).collect();
        CauseRow {
            id: id.to_string(),
            title: cause.title.clone(),
            why: cause.why.clone(),
            severity: rows[0].0,
            reach: rows.iter().filter_map(|(_, row)| row.reach).max(),
            checks: rows.iter().map(|(_, row)| row.id.clone()).collect(),
            fix: fix_for(id, &checks, &items),
        }
    };
    let mut causes: Vec<CauseRow> = groups.into_iter().map(describe).collect();
    causes.sort_by_key(|cause| Reverse((cause.severity, cause.reach)));
    causes
}

fn fills_only_memory(row: &Row) -> bool {
    let mut open = row.evidence.iter().filter(|item| item.status == Status::Accessed).peekable();
    open.peek().is_some() && open.all(|item| item.detail.ends_with(UNSIZED_TMPFS))
}

pub(crate) fn untested(target: &Subject, rows: &[Row]) -> Vec<String> {
    let row = |id: CheckId| rows.iter().find(|row| row.id == id.as_str());
    let skipped = CheckId::ALL.iter().filter(|id| !id.is_opt_in() && row(**id).is_none()).count();
    let is_egress = |id: &&CheckId| wire::carriage(**id).is_some_and(|it| !it.route.ends_at_host());
    let has_way_out = CheckId::ALL
        .iter()
        .filter(is_egress)
        .filter_map(|id| row(*id))
        .any(|row| row.status != Status::Denied);
    let limits = [CheckId::MemoryLimit, CheckId::CpuLimit, CheckId::ProcessLimit];
    let has_limit = limits.into_iter().filter_map(row).any(|row| row.status == Status::Denied);
    let is_sampled = !target.public_endpoints.is_empty() && !target.remote_witness;
    let limit_test = match target.kind.as_str() {
        "container" => "going past a limit",
        _ => "going past a limit (--test-limits)",
    };
    let has_lifecycle = CheckId::ALL.iter().any(|id| id.is_lifecycle() && row(*id).is_some());
    let selection = format!("the {skipped} checks that were not run");
    [
        (skipped > 0, selection.as_str()),
        (has_way_out && !target.remote_witness && !is_sampled, "the internet (--witness)"),
        (is_sampled, "the internet beyond the listed endpoints (--witness)"),
        (row(CheckId::CloudMetadata).is_none(), "cloud metadata (--cloud-metadata)"),
        (!has_lifecycle, "what outlasts a run (--lifecycle)"),
        (has_limit && !target.tested_limits, limit_test),
        (
            row(CheckId::SecretFiles).is_some(),
            "secrets in archives, git history, large dependencies or past 64 KiB",
        ),
        (row(CheckId::HiddenPaths).is_some(), "copies of hidden files"),
        (true, "flaws in the kernel or the runtime"),
    ]
    .into_iter()
    .filter(|(applies, _)| *applies)
    .map(|(_, text)| text.to_owned())
    .collect()
}
