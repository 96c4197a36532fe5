//! SARIF 2.1.0, within the subset that GitHub's code scanning reads.

use sandaudit_catalogue::{Dialect, Severity, diagnose, fix_for};
use sandaudit_model::{Item, Verdict};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    BatchEntry, Change, Conclusion, Fleet, ItemEvent, ItemRow, Report, Row, fleet::COVERAGE,
    markdown::escape::prose, wording::plain,
};

/// Code scanning shows 5,000 results of a run. A notification counts the items past this.
const MAX_ITEMS: usize = 1000;
/// The rule for a batch's entries.
const ENTRY: &str = "batch.entry";

/// Renders SARIF. A sandbox has no source line, so each result points at the start of `location`.
pub fn render(report: &Report, location: &str) -> String {
    let is_worse = |row: &Row| worsenings(report, &row.id).next().is_some();
    let is_reported = |row: &&Row| row.verdict <= Verdict::Waived || is_worse(row);
    let rows: Vec<&Row> = report.results.iter().filter(is_reported).collect();
    let results = rows.iter().enumerate().map(|(index, row)| result(report, row, index, location));
    let mut items = report.items();
    items.retain(|item| item.verdict <= Verdict::Waived);
    let of_item = |item: &&ItemRow| {
        let index = rows.iter().position(|row| row.id == item.check)?;
        Some(item_result(report, rows[index], item, index, location))
    };
    let results = results.chain(items.iter().take(MAX_ITEMS).filter_map(of_item));
    let rest = Some(report.rest_of(&items, MAX_ITEMS)).filter(|rest| *rest > 0);
    let rest = rest.map(|rest| format!("{rest} more items have no result of their own."));
    let open: Vec<Item> = items.iter().filter_map(|item| item.to_item()).collect();
    let (coverage_rule, coverage) = coverage(report, rows.len(), location).unzip();
    let bad = report.bad_entries();
    let entry_rule = (!bad.is_empty()).then(entry_rule);
    let entry_index = rows.len() + usize::from(coverage_rule.is_some());
    let entries =
        bad.iter().take(MAX_ITEMS).map(|entry| entry_result(report, entry, entry_index, location));
    let more = Some(bad.len().saturating_sub(MAX_ITEMS)).filter(|more| *more > 0);
    let more = more.map(|more| format!("{more} more sandboxes have no result of their own."));
    let untested = format!("Not tested: {}", report.untested.join("; "));
    let notes = report.target.disclaimer().into_iter().chain(report.notes.clone());
    let notes = notes.chain(report.target.omissions()).chain(rest).chain(more).chain([untested]);
    let notes = notes.map(|note| json!({ "level": "note", "message": message(&note) }));
    let mut properties =
        json!({ "target": plain(&report.target.command()), "policy": plain(&report.policy) });
    if let Some(identity) = &report.identity {
        properties["identity"] = json!(identity.printable());
    }
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "sandaudit",
                "version": plain(&report.version),
                "rules": rows.iter().map(|row| rule(row, &open)).chain(coverage_rule).chain(entry_rule).collect::<Value>(),
            }},
            "invocations": [{
                "executionSuccessful": true,
                "endTimeUtc": report.time,
                "toolExecutionNotifications": notes.collect::<Value>(),
            }],
            "results": results.chain(coverage).chain(entries).collect::<Value>(),
            "properties": properties,
        }],
    });
    format!("{log:#}\n")
}

fn worsenings<'a>(report: &'a Report, id: &'a str) -> impl Iterator<Item = &'a Change> {
    report.drift.iter().flat_map(|drift| &drift.worse).filter(move |change| change.id == id)
}

/// Names the nodes that got worse. A result's own evidence may be from one that did not.
fn worse_nodes(report: &Report, id: &str) -> Option<String> {
    let of_fleet = worsenings(report, id).filter(|it| !it.nodes.is_empty() || !it.is_of_a_check());
    // A changed item has a result of its own.
    let of_fleet = of_fleet.filter(|change| change.item.is_none());
    let changes: Vec<String> = of_fleet.map(Change::summary).collect();
    (!changes.is_empty()).then(|| format!("Since the baseline: {}.", changes.join("; ")))
}

/// A rule and its result, if nodes are missing from this report or its baseline.
fn coverage(report: &Report, rule_index: usize, location: &str) -> Option<(Value, Value)> {
    let gap = report.fleet.as_ref().and_then(|fleet| {
        let causes = fleet.unaudited.iter().map(|missed| missed.sentence());
        let parts: Vec<String> = [fleet.gap()?].into_iter().chain(causes).collect();
        Some(format!("Inconclusive: {}.", parts.join("; ")))
    });
    let parts: Vec<String> = gap.into_iter().chain(worse_nodes(report, COVERAGE)).collect();
    let unit = report.fleet.as_ref().map(Fleet::unit).unwrap_or_default();
    let text = json!({ "text": format!("Whether every {unit} was audited") });
    let help =
        json!({ "text": format!("The results say nothing of a {unit} that was not audited.") });
    let rule =
        json!({ "id": COVERAGE, "shortDescription": text, "fullDescription": text, "help": help });
    (!parts.is_empty())
        .then(|| (rule, alert(report, COVERAGE, rule_index, "warning", &parts, location)))
}

fn entry_rule() -> Value {
    let text = json!({ "text": "Whether a sandbox of the batch keeps its policy" });
    let help = json!({ "text": "Audit that sandbox alone for all its evidence and fixes." });
    json!({ "id": ENTRY, "shortDescription": text, "fullDescription": text, "help": help })
}

fn entry_result(report: &Report, entry: &BatchEntry, rule: usize, location: &str) -> Value {
    let level = if entry.verdict == Conclusion::Fail { "error" } else { "warning" };
    let lines = [format!("{}: {}", entry.name, entry.reason())].into_iter().chain(entry.details());
    let parts = Vec::from_iter(lines.map(|line| line + "."));
    let mut result = alert(report, ENTRY, rule, level, &parts, location);
    let fingerprint = format!("{}:{ENTRY}:{:x}", report.target.kind, Sha256::digest(&entry.name));
    result["partialFingerprints"]["primaryLocationLineHash"] = plain(&fingerprint).into();
    result["locations"][0]["logicalLocations"] =
        json!([{ "name": plain(&entry.name), "kind": "resource" }]);
    result
}

fn rule(row: &Row, open: &[Item]) -> Value {
    let id = plain(&row.id);
    let (Ok(check), Some(entry)) = (row.id.parse(), row.entry()) else {
        let text = json!({ "text": "A check from a newer version of sandaudit" });
        return json!({ "id": id, "shortDescription": text, "fullDescription": text, "help": text });
    };
    let cause = diagnose(check, row.reach, open).cause();
    let fix = fix_for(cause.id, &[check], open, Dialect::General);
    let fixes = || fix.dialects();
    let text: String = fixes().map(|(name, fix)| format!("\n{name}: {fix}")).collect();
    let list: String =
        fixes().map(|(name, fix)| format!("\n- **{name}:** {}", prose(fix))).collect();
    json!({
        "id": id,
        "shortDescription": { "text": format!("Whether sandboxed code can {}", entry.can) },
        "fullDescription": { "text": entry.method },
        "help": {
            "text": format!("{}\n{text}", cause.why),
            "markdown": format!("{}\n{list}", prose(&cause.why)),
        },
        "properties": {
            "tags": ["security", row.family()],
            "security-severity": security_severity(entry.severity),
        },
    })
}

fn result(report: &Report, row: &Row, rule_index: usize, location: &str) -> Value {
    let (level, lead) = match row.verdict {
        Verdict::Fail | Verdict::Waived => ("error", None),
        Verdict::Inconclusive => ("warning", Some("Inconclusive.")),
        Verdict::Pass | Verdict::Info => ("warning", Some("Worse than in the baseline.")),
    };
    let fix = report.cause_of(row).map(|cause| cause.fix.spoken_in(report.target.dialect()));
    let parts = [
        report.target.disclaimer(),
        lead.map(str::to_owned),
        Some(row.finding()),
        Some(format!("Evidence: {}.", row.explanation())),
        worse_nodes(report, &row.id),
        fix.map(|fix| format!("Fix: {fix}")),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    let mut result = alert(report, &row.id, rule_index, level, &parts, location);
    result["suppressions"] = suppressions(row);
    result
}

/// The item is a related location, since code scanning wants the first to be in the repository.
fn item_result(report: &Report, row: &Row, item: &ItemRow, rule: usize, location: &str) -> Value {
    let is_new =
        worsenings(report, &item.check).filter_map(|change| change.item.as_ref()).any(|changed| {
            (changed.event, changed.kind, &changed.name) == (ItemEvent::New, item.kind, &item.name)
        });
    let is_inconclusive = item.verdict == Verdict::Inconclusive;
    let leads = [(is_inconclusive, "Inconclusive."), (is_new, "New since the baseline.")];
    let leads = leads.into_iter().filter(|(applies, _)| *applies).map(|(_, lead)| lead.to_owned());
    let body = [item.sentence()].into_iter().chain(item.advice()).map(|text| text + ".");
    let parts: Vec<String> =
        report.target.disclaimer().into_iter().chain(leads).chain(body).collect();
    let level = if is_inconclusive { "warning" } else { "error" };
    let mut result = alert(report, &row.id, rule, level, &parts, location);
    let (kind, name) = item.identity();
    let fingerprint =
        format!("{}:{}:{kind}:{:x}", report.target.kind, row.id, Sha256::digest(name));
    result["partialFingerprints"]["primaryLocationLineHash"] = plain(&fingerprint).into();
    result["locations"][0]["logicalLocations"] =
        json!([{ "name": plain(&item.name), "kind": "resource" }]);
    if item.name.starts_with('/') {
        let mut place = json!({ "artifactLocation": { "uri": uri(&item.name) } });
        if let Some(line @ 1..) = item.line {
            place["region"] = json!({ "startLine": line });
        }
        let text = message("Its path in the sandbox");
        result["relatedLocations"] =
            json!([{ "id": 1, "physicalLocation": place, "message": text }]);
    }
    result["suppressions"] = suppressions(row);
    result
}

fn suppressions(row: &Row) -> Value {
    let waivers = row.waiver.iter().filter(|_| row.verdict == Verdict::Waived).map(|waiver| {
        let justification = plain(&format!("{} (until {})", waiver.reason, waiver.expires));
        json!({ "kind": "external", "status": "accepted", "justification": justification })
    });
    waivers.collect()
}

fn alert(
    report: &Report,
    id: &str,
    rule_index: usize,
    level: &str,
    sentences: &[String],
    location: &str,
) -> Value {
    // Evidence and arguments vary from run to run, and must not open a new alert.
    let fingerprint = plain(&format!("{}:{id}", report.target.kind));
    json!({
        "ruleId": plain(id),
        "ruleIndex": rule_index,
        "level": level,
        "message": message(&sentences.join(" ")),
        "locations": [{ "physicalLocation": {
            "artifactLocation": { "uri": uri(location) },
            "region": { "startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 2 },
        }}],
        "partialFingerprints": { "primaryLocationLineHash": fingerprint },
        "suppressions": [],
    })
}

/// Escapes a SARIF message, in which brackets make links, and braces placeholders.
fn message(text: &str) -> Value {
    let text = plain(text).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}

/// A number inside the band to which GitHub gives the same name.
fn security_severity(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical => "9.5",
        Severity::High => "8.0",
        Severity::Medium => "5.5",
        Severity::Low | Severity::Info => "2.0",
    }
}

fn uri(path: &str) -> String {
    let encode = |byte: u8| match byte {
        b'/' | b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let encoded: String = path.trim_start_matches("./").bytes().map(encode).collect();
    if encoded.starts_with('/') { format!("file://{encoded}") } else { encoded }
}
