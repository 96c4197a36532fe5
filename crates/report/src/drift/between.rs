//! Compares a report with its baseline.

use super::{Change, Drift, items, shift};
use crate::{Report, fleet};

impl Drift {
    pub fn between(old: &Report, new: &Report) -> Self {
        let mut drift = Self::default();
        let has_fleet = old.fleet.is_some() || new.fleet.is_some();
        if has_fleet {
            fleet::drift::compare(old, new, &mut drift);
        }
        if old.audited_no_node() || new.audited_no_node() {
            return drift;
        }
        for row in &new.results {
            let before = old.row(&row.id);
            let list = match before {
                None => &mut drift.added,
                Some(_) if has_fleet => continue,
                Some(before) => {
                    let same_rule = old.policy == new.policy && before.expected == row.expected;
                    let [from, to] = [before, row].map(|row| (row.state(), row.verdict));
                    let Some(shift) = shift(&row.id, from, to, same_rule) else { continue };
                    drift.list(shift)
                }
            };
            let before = before.map(|row| row.state());
            list.push(Change::new(&row.id, before, Some(row.state()), row.explanation()));
        }
        for row in old.results.iter().filter(|row| new.row(&row.id).is_none()) {
            drift.dropped.push(Change::new(&row.id, Some(row.state()), None, String::new()));
        }
        items::compare(old, new, &mut drift);
        drift
    }
}
