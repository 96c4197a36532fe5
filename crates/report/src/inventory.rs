//! The inventory's place in a report: each item judged, given its fix, and tied to its cause.

pub(crate) mod bounds;
pub(crate) mod wording;

use sandaudit_catalogue::items::{self, Permit};
use sandaudit_model::{Item, Verdict};

use crate::{CauseRow, ItemRow, Report, Row, causes};

impl Report {
    /// Attaches the inventory, each item judged as its check was.
    #[doc(hidden)]
    #[must_use]
    pub fn with_inventory(self, items: Vec<Item>) -> Self {
        let judge = |item: Item| {
            let row = self.row(item.check.as_str());
            ItemRow::new(item, row)
        };
        let rows = items.into_iter().map(judge).collect();
        self.with_item_rows(Some(rows))
    }

    /// Attaches items that are already judged, and works out their fixes and the causes anew.
    #[doc(hidden)]
    #[must_use]
    pub fn with_item_rows(mut self, rows: Option<Vec<ItemRow>>) -> Self {
        let Some(mut rows) = rows else { return self };
        let dialect = self.target.dialect();
        for row in &mut rows {
            let open = row.to_item().filter(|_| !row.granted);
            row.fix = open.as_ref().map(|item| items::fix(item, dialect));
            row.policy_line = open.as_ref().and_then(Permit::of).map(|permit| permit.to_string());
        }
        bounds::fit(&mut rows, &mut self.results);
        self.causes = causes::group(&self.results, &rows, dialect);
        Self { inventory: Some(rows), ..self }
    }

    /// Lists the inventory, the gravest item first.
    pub(crate) fn items(&self) -> Vec<&ItemRow> {
        let mut items: Vec<&ItemRow> = self.inventory.iter().flatten().collect();
        items.sort_by_cached_key(|item| item.gravity());
        items
    }

    /// Lists the failing items behind a cause, the gravest first.
    pub(crate) fn items_of(&self, cause: &CauseRow) -> Vec<&ItemRow> {
        let is_behind =
            |item: &&ItemRow| item.verdict == Verdict::Fail && cause.checks.contains(&item.check);
        let mut items: Vec<&ItemRow> = self.inventory.iter().flatten().filter(is_behind).collect();
        items.sort_by_cached_key(|item| item.gravity());
        items
    }

    /// Finds a cause's gravest result, unless the cause's `items` speak for it.
    pub(crate) fn seen_beside(&self, cause: &CauseRow, items: &[&ItemRow]) -> Option<&Row> {
        let has_no_item = |id: &&String| items.iter().all(|item| item.check != **id);
        self.row(cause.checks.first().filter(has_no_item)?)
    }

    /// Counts the items that a check found and the inventory does not list.
    pub(crate) fn unlisted(&self, check: &str) -> u64 {
        self.row(check).map_or(0, bounds::unlisted)
    }

    /// The same for all the checks of these items.
    pub(crate) fn unlisted_beside(&self, items: &[&ItemRow]) -> u64 {
        let checks = std::collections::BTreeSet::from_iter(items.iter().map(|item| &item.check));
        checks.into_iter().map(|check| self.unlisted(check)).fold(0, u64::saturating_add)
    }

    /// Counts a cause's items beyond the first `shown`, with those that are not listed.
    pub(crate) fn rest_of(&self, items: &[&ItemRow], shown: usize) -> u64 {
        self.unlisted_beside(items).saturating_add(items.len().saturating_sub(shown) as u64)
    }

    /// Counts what crosses, as in `5 items: 2 not granted, 3 granted`. `None` with no inventory.
    pub(crate) fn inventory_summary(&self) -> Option<String> {
        let items: Vec<&ItemRow> = self.inventory.as_ref()?.iter().collect();
        Some(wording::summary(&items, self.unlisted_beside(&items)))
    }
}
