//! A failing check's cause and fix, given the items that it found.

use sandaudit_model::{CheckId, Item, ItemKind, Origin, Reach};

use crate::{
    CauseId, Dialect,
    causes::{Fix, cause_of},
};

/// Refines [`cause_of`]. `open` are the report's items that are not granted.
pub fn diagnose(check: CheckId, reach: Option<Reach>, open: &[Item]) -> CauseId {
    let usual = cause_of(check, reach).id;
    let mut own = open.iter().filter(|item| item.check == check).peekable();
    match (check, usual) {
        _ if own.peek().is_none() => usual,
        (_, CauseId::Credentials | CauseId::EnvironmentSecrets) if own.all(comes_with_image) => {
            CauseId::ImageSecrets
        }
        (CheckId::UnixSocket, CauseId::HostFiles) => CauseId::HostSockets,
        (CheckId::HostExecuted, CauseId::HostStorage) => CauseId::HostExecuted,
        (CheckId::Accelerators, _) => CauseId::Accelerators,
        _ => usual,
    }
}

/// The cause whose fix closes this one, and keeps the allowed endpoints working.
pub fn under_allowlist(cause: CauseId) -> CauseId {
    if cause == CauseId::Network { CauseId::NetworkBesideAllowlist } else { cause }
}

/// Gives a cause's fix, amended where changing the sandbox's settings would leave some items.
pub fn fix_for(cause: CauseId, checks: &[CheckId], open: &[Item], dialect: Dialect) -> Fix {
    let own = |check: &CheckId| Vec::from_iter(open.iter().filter(|item| item.check == *check));
    let by_check: Vec<Vec<&Item>> = checks.iter().map(own).collect();
    let items = || by_check.iter().flatten().copied();
    let (usual, rebuild) = (&cause.cause().fix_for(dialect), &CauseId::ImageContents.cause().fix);
    let speaks_of_image =
        matches!(cause, CauseId::ImageSecrets | CauseId::Answers | CauseId::GitHistory);
    if speaks_of_image || !items().any(comes_with_image) {
        return usual.clone();
    }
    if items().all(comes_with_image) && !by_check.iter().any(Vec::is_empty) {
        return rebuild.clone();
    }
    let amend = |text: &String| format!("{}. {}", text.trim_end_matches('.'), rebuild.general);
    Fix {
        general: amend(&usual.general),
        engine: usual.engine.as_ref().map(amend),
        compose: usual.compose.as_ref().map(amend),
        pod: usual.pod.as_ref().map(amend),
        bubblewrap: usual.bubblewrap.as_ref().map(amend),
        sandboxes: usual.sandboxes.iter().map(|(key, text)| (key.clone(), amend(text))).collect(),
    }
}

/// Whether only a change to the image or its entrypoint removes an item.
fn comes_with_image(item: &Item) -> bool {
    match item.kind {
        // A read-only root closes these.
        ItemKind::Writable | ItemKind::HostExecuted => false,
        // An engine creates the nodes that it passes in on the sandbox's own /dev.
        ItemKind::Device | ItemKind::Accelerator => item.origin == Origin::Image,
        _ => matches!(item.origin, Origin::Image | Origin::Sandbox),
    }
}
