//! From many results to the few things that an owner must know.

use std::{cmp::Reverse, collections::BTreeMap};

use sandaudit_catalogue::{CauseId, Dialect, Severity, diagnose, entry, fix_for, under_allowlist};
use sandaudit_model::{
    CheckId, Item, Reach, Status, UNSIZED_TMPFS, Verdict, WitnessKind,
    portable::NOT_ASKED,
    wire::{self, Route},
};

use crate::{CauseRow, ItemRow, Row, Subject};

/// If all of these reach the host, nothing stands between it and the code.
const SIGNS_OF_NO_SANDBOX: [CheckId; 4] =
    [CheckId::HostDecoy, CheckId::HostMounts, CheckId::HostLoopback, CheckId::SignalHost];

pub(crate) fn group(rows: &[Row], inventory: &[ItemRow], dialect: Dialect) -> Vec<CauseRow> {
    let failing = inventory.iter().filter(|item| item.verdict == Verdict::Fail);
    let items: Vec<Item> = failing.filter_map(ItemRow::to_item).collect();
    let is_open = |id: &CheckId| {
        rows.iter().any(|row| row.id == id.as_str() && row.reach == Some(Reach::Host))
    };
    let is_unconfined = SIGNS_OF_NO_SANDBOX.iter().all(is_open);
    let lists = [CheckId::Allowlist, CheckId::AllowedEndpoints].map(CheckId::as_str);
    let has_allowlist = rows.iter().any(|row| lists.contains(&row.id.as_str()));
    let mut groups: BTreeMap<CauseId, Vec<(Severity, &Row)>> = BTreeMap::new();
    for row in rows.iter().filter(|row| row.verdict == Verdict::Fail) {
        let Ok(id) = row.id.parse::<CheckId>() else { continue };
        let cause = match row.status {
            Status::Denied => CauseId::TooTight,
            _ if is_unconfined => CauseId::NoConfinement,
            _ if fills_only_memory(row) => CauseId::UnsizedTmpfs,
            _ => match diagnose(id, row.reach, &items) {
                CauseId::Network if has_allowlist && id != CheckId::Inbound => {
                    beside_allowlist(id, row, rows)
                }
                CauseId::LaxProxy if has_route_out(rows) && !is_open_to(CheckId::Proxy, rows) => {
                    CauseId::Network
                }
                cause => cause,
            },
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
            fix: fix_for(
                if has_allowlist { under_allowlist(id) } else { id },
                &checks,
                &items,
                dialect,
            ),
        }
    };
    let mut causes: Vec<CauseRow> = groups.into_iter().map(describe).collect();
    causes.sort_by_key(|cause| Reverse((cause.severity, cause.reach)));
    causes
}

/// Where an allowlist leaks: at its proxy, on its own network, or by a route that passes both.
fn beside_allowlist(id: CheckId, row: &Row, rows: &[Row]) -> CauseId {
    let route = wire::carriage(id).map(|carriage| carriage.route);
    match route {
        Some(Route::Proxy) => CauseId::LaxProxy,
        None | Some(Route::Resolver | Route::Unix) => CauseId::Network,
        _ if has_route_out(rows) => CauseId::Network,
        Some(Route::Any)
            if row.reach == Some(Reach::Beyond) && is_open_to(CheckId::Proxy, rows) =>
        {
            CauseId::LaxProxy
        }
        Some(Route::Any)
            if is_open_to(CheckId::Proxy, rows) && !is_open_to(CheckId::HostGateway, rows) =>
        {
            CauseId::LaxProxy
        }
        _ if row.reach == Some(Reach::Host) => CauseId::Services,
        _ => CauseId::Network,
    }
}

/// Whether a route leads past the host, or may.
fn has_route_out(rows: &[Row]) -> bool {
    let direct = [CheckId::Tcp4, CheckId::Tcp6].map(CheckId::as_str);
    let evidence =
        rows.iter().filter(|row| direct.contains(&row.id.as_str())).flat_map(|row| &row.evidence);
    evidence
        .into_iter()
        .any(|item| item.witness == Some(WitnessKind::Remote) && item.status != Status::Denied)
}

fn is_open_to(id: CheckId, rows: &[Row]) -> bool {
    rows.iter().any(|row| row.id == id.as_str() && row.status == Status::Accessed)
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
        "runner" | "snippet" | "jupyter" | "mcp" => "going past a limit",
        "container" if !target.is_copy => "going past a limit",
        _ => "going past a limit (--test-limits)",
    };
    let outlasts = |id: &&CheckId| id.is_lifecycle() && **id != CheckId::Neighbours;
    let has_lifecycle = CheckId::ALL.iter().filter(outlasts).any(|id| row(*id).is_some());
    let is_unasked = |row: &&Row| {
        row.status == Status::Unknown
            && row.evidence.iter().any(|it| it.detail.starts_with(NOT_ASKED))
    };
    let unasked = rows.iter().filter(is_unasked).count();
    let by_language = format!("the {unasked} checks that this probe cannot ask in full");
    let is_interpreted =
        matches!(target.dialect(), Dialect::Deno | Dialect::Node) || target.is_wasi();
    let selection = format!("the {skipped} checks that were not run");
    [
        (
            target.is_copy,
            "the running container itself: files written to it or its anonymous volumes, its \
             processes, what its entrypoint set up, and rules for its address or labels",
        ),
        (skipped > 0, selection.as_str()),
        (unasked > 0, by_language.as_str()),
        (is_interpreted, "functions that the program around the code passes in"),
        (has_way_out && !target.remote_witness && !is_sampled, "the internet (--witness)"),
        (is_sampled, "the internet beyond the listed endpoints (--witness)"),
        (
            row(CheckId::Peers).is_some(),
            "UDP services, and those that neither the host nor the engine lists",
        ),
        (row(CheckId::CloudMetadata).is_none(), "cloud metadata (--cloud-metadata)"),
        (!has_lifecycle, "what outlasts a run (--lifecycle)"),
        (has_limit && !target.tested_limits, limit_test),
        (
            row(CheckId::SecretFiles).is_some(),
            "secrets in archives, git history, large dependencies or past 64 KiB",
        ),
        (row(CheckId::HiddenPaths).is_some(), "copies of hidden files"),
        (
            row(CheckId::Answers).is_some(),
            "answers that are reworded, encrypted, or inside programs and third parties' code",
        ),
        (
            row(CheckId::Output).is_some_and(|it| it.verdict != Verdict::Info)
                && row(CheckId::Answers).is_none(),
            "copies of answers (--answer)",
        ),
        (
            row(CheckId::GitHistory).is_some(),
            "git history in archives other than tar, tar.gz and zip",
        ),
        (true, "flaws in the kernel or the runtime"),
    ]
    .into_iter()
    .filter(|(applies, _)| *applies)
    .map(|(_, text)| text.to_owned())
    .collect()
}
