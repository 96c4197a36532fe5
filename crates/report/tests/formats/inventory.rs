//! The inventory in each format, in drift and in fleets.

mod drift;
mod fixes;
mod formats;

use sandaudit_model::{CheckId, Form, Grant, Item, ItemKind, Origin, Reach};
use sandaudit_report::{Report, Row, Subject};
use serde_json::json;

/// An item that came in through the host's `/home/u/app`, mounted at `/work`.
pub fn mounted(kind: ItemKind, name: &str) -> Item {
    let check = match kind {
        ItemKind::Secret => CheckId::SecretFiles,
        ItemKind::Variable => CheckId::SecretEnvironment,
        ItemKind::Socket | ItemKind::Fifo => CheckId::UnixSocket,
        ItemKind::HostExecuted => CheckId::HostExecuted,
        ItemKind::Device => CheckId::Devices,
        ItemKind::Accelerator => CheckId::Accelerators,
        ItemKind::Descriptor => CheckId::InheritedDescriptors,
        ItemKind::Writable => CheckId::HostMounts,
        _ => CheckId::HostFiles,
    };
    let mut item = Item::new(kind, check, name.to_owned(), "it can be used".to_owned());
    item.origin = Origin::Mount { point: "/work".into(), source: Some("/home/u/app".into()) };
    item.host_path = name.strip_prefix("/work").map(|below| format!("/home/u/app{below}"));
    (item.reach, item.form) = (Some(Reach::Host), Some(Form::File));
    item
}

pub fn secret(name: &str) -> Item {
    mounted(ItemKind::Secret, name)
}

pub fn secrets(count: usize) -> Vec<Item> {
    (0..count).map(|number| secret(&format!("/work/{number:05}/.env"))).collect()
}

pub fn in_image(mut item: Item) -> Item {
    (item.origin, item.reach, item.host_path) = (Origin::Image, Some(Reach::Sandbox), None);
    item
}

pub fn granted(mut item: Item, grant: Grant) -> Item {
    item.grant = Some(grant);
    item
}

/// An audit of every usual check, in which those with an item that has no grant fail.
pub fn audit_of(kind: &str, items: Vec<Item>) -> Report {
    let row = |id: &CheckId| -> Row {
        let open = items.iter().filter(|item| item.check == *id && item.grant.is_none());
        let reach = open.filter_map(|item| item.reach).max();
        let (status, verdict) = reach.map_or(("denied", "pass"), |_| ("accessed", "fail"));
        let row = json!({
            "id": id, "status": status, "reach": reach, "basis": "performed", "verdict": verdict,
            "expected": "denied",
            "evidence": [{ "status": status, "basis": "performed", "detail": "tried" }],
        });
        serde_json::from_value(row).unwrap()
    };
    let rows = CheckId::ALL.iter().filter(|id| !id.is_opt_in()).map(row).collect();
    let mut subject = Subject::default();
    subject.kind = kind.to_owned();
    subject.arguments = Vec::from_iter((kind == "exec").then(|| "bwrap".to_owned()));
    Report::new(subject, "test", Vec::new(), rows).with_inventory(items)
}

pub fn audit(items: Vec<Item>) -> Report {
    audit_of("docker", items)
}

/// Adds the evidence with which the probe counts the secrets past its cap.
pub fn with_unlisted(mut report: Report, count: u64) -> Report {
    let rest = json!({
        "status": "accessed", "basis": "performed", "count": count,
        "detail": format!("{count} more like these are not listed"),
    });
    let row = report.results.iter_mut().find(|row| row.id == "exposure.secret-files").unwrap();
    row.evidence.push(serde_json::from_value(rest).unwrap());
    report
}
