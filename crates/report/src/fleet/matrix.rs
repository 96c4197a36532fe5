//! The rows on which groups differ, cut into tables of a width that can be read.

use sandaudit_model::{ScenarioStatus, Verdict};

use super::{Cell, Fleet, NodeGroup};
use crate::ScenarioRow;

/// The largest group, then some of the others, with the rows in which one of those departs from it.
pub(crate) struct Band<'a> {
    /// Such as `#2`, and the group.
    pub columns: Vec<(String, &'a NodeGroup)>,
    pub lines: Vec<Line>,
}

pub(crate) struct Line {
    pub label: String,
    /// `None` where a group is the same as the largest.
    pub entries: Vec<Option<Entry>>,
}

pub(crate) struct Entry {
    /// At most eight characters.
    pub word: String,
    pub text: String,
    /// A scenario has none.
    pub verdict: Option<Verdict>,
    pub tone: Verdict,
    pub detail: String,
}

impl Fleet {
    pub(crate) fn numbered(&self) -> Vec<(String, &NodeGroup)> {
        self.groups.iter().zip(1..).map(|(group, number)| (format!("#{number}"), group)).collect()
    }

    /// Splits the matrix into bands of at most `width` columns, or two if that is more.
    pub(crate) fn bands(&self, width: usize) -> Vec<Band<'_>> {
        let numbered = self.numbered();
        let Some((largest, others)) = numbered.split_first() else { return Vec::new() };
        let columns = |others| [std::slice::from_ref(largest), others].concat();
        others.chunks(width.max(2) - 1).map(columns).map(Band::new).collect()
    }
}

impl<'a> Band<'a> {
    fn new(columns: Vec<(String, &'a NodeGroup)>) -> Self {
        let (largest, groups) = (columns[0].1, || columns.iter().map(|(_, group)| group));
        let checks = largest.cells.iter().map(|cell| {
            Line::new(cell.id.clone(), groups().map(|group| group.cell(&cell.id).map(Entry::from)))
        });
        let scenarios = largest.scenarios.iter().map(|row| {
            let entries = groups().map(|group| group.scenario(&row.name).map(Entry::from));
            Line::new(format!("escape: {}", row.name), entries)
        });
        let differs = |line: &Line| line.entries.iter().flatten().count() > 1;
        let lines = checks.chain(scenarios).filter(differs).collect();
        Self { columns, lines }
    }

    /// What the groups that depart from the largest saw: the column, the row and the entry.
    pub fn differences(&self) -> Vec<(&str, &str, &Entry)> {
        let mut all = Vec::new();
        for (index, (name, _)) in self.columns.iter().enumerate().skip(1) {
            for line in &self.lines {
                let entry = line.entries[index].as_ref();
                all.extend(entry.map(|entry| (name.as_str(), line.label.as_str(), entry)));
            }
        }
        all
    }
}

impl Line {
    fn new(label: String, entries: impl Iterator<Item = Option<Entry>>) -> Self {
        let mut entries: Vec<_> = entries.collect();
        if let [Some(usual), others @ ..] = entries.as_mut_slice() {
            for other in others {
                other.take_if(|entry| entry.text == usual.text && entry.verdict == usual.verdict);
            }
        }
        Self { label, entries }
    }
}

impl From<&Cell> for Entry {
    fn from(cell: &Cell) -> Self {
        let sign = match cell.verdict {
            Verdict::Fail => "!",
            Verdict::Waived => "~",
            Verdict::Inconclusive | Verdict::Pass | Verdict::Info => "",
        };
        Self {
            word: cell.state().word() + sign,
            text: cell.state().to_string(),
            verdict: Some(cell.verdict),
            tone: cell.verdict,
            detail: cell.detail.clone(),
        }
    }
}

impl From<&ScenarioRow> for Entry {
    fn from(row: &ScenarioRow) -> Self {
        let text = row.status.to_string();
        let is_long = row.status == ScenarioStatus::PossiblyAffected;
        Self {
            word: if is_long { "possibly".to_owned() } else { text.clone() },
            text,
            verdict: None,
            tone: if row.is_flagged() { Verdict::Inconclusive } else { Verdict::Info },
            detail: row.sentence(),
        }
    }
}
