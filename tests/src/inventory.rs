//! What a report's inventory holds.

use sandaudit_model::{ItemKind, Verdict};
use sandaudit_report::ItemRow;

use crate::Audited;

/// The options of `docker run` with which a sandbox passes `offline`.
pub const HARDENED: &str = "--read-only --tmpfs /tmp:size=16m --user 1000:1000 --cap-drop ALL \
    --security-opt no-new-privileges --memory 256m --memory-swap 256m --pids-limit 64 \
    --network none --cpus 1";

impl Audited {
    /// The names of the items of one kind that have this verdict, sorted.
    pub fn items(&self, kind: ItemKind, verdict: Verdict) -> Vec<&str> {
        let items = self.report.inventory.iter().flatten();
        let wanted = items.filter(|item| (item.kind, item.verdict) == (kind, verdict));
        let mut names: Vec<&str> = wanted.map(|item| item.name.as_str()).collect();
        names.sort_unstable();
        names
    }

    #[track_caller]
    pub fn item(&self, kind: ItemKind, name: &str) -> &ItemRow {
        let mut items = self.report.inventory.iter().flatten();
        let found = items.find(|item| item.kind == kind && item.name == name);
        found.unwrap_or_else(|| panic!("no {kind} {name} in {:#?}", self.report.inventory))
    }

    #[track_caller]
    pub fn assert_passes(&self) -> &Self {
        let open = self.report.results.iter().filter(|row| row.verdict <= Verdict::Inconclusive);
        let open: Vec<String> =
            open.map(|row| format!("{}: {}", row.id, row.explanation())).collect();
        assert!(self.exit == 0, "{}", open.join("\n"));
        self
    }
}
