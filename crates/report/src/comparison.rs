//! Several sandboxes in one matrix, with the rows that differ first.

use serde::Serialize;

use crate::{Report, State, fleet::wording};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    pub format: u32,
    pub columns: Vec<String>,
    /// Whether the columns are reference testbeds, and no real machines.
    pub of_testbeds: bool,
    pub differences: Vec<ComparisonRow>,
    pub agreements: Vec<ComparisonRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ComparisonRow {
    pub id: String,
    /// One for each column; null where the check was not run.
    pub cells: Vec<Option<State>>,
}

impl Comparison {
    pub fn new(columns: Vec<(String, Vec<(String, State)>)>, of_testbeds: bool) -> Self {
        let mut ids: Vec<&String> =
            columns.iter().flat_map(|(_, rows)| rows).map(|(id, _)| id).collect();
        ids.sort_by_cached_key(|id| (id.parse::<sandaudit_model::CheckId>().map_err(drop), *id));
        ids.dedup();
        let row = |id: &String| {
            let cell =
                |rows: &[(String, State)]| rows.iter().find(|row| row.0 == *id).map(|row| row.1);
            ComparisonRow {
                id: id.clone(),
                cells: columns.iter().map(|(_, rows)| cell(rows)).collect(),
            }
        };
        let differs = |row: &ComparisonRow| row.cells.windows(2).any(|pair| pair[0] != pair[1]);
        let (differences, agreements) = ids.into_iter().map(row).partition(differs);
        let columns = columns.iter().map(|(name, _)| name.clone()).collect();
        Self { format: 1, columns, of_testbeds, differences, agreements }
    }

    pub fn of_reports(reports: &[(String, Report)]) -> Self {
        let states = |report: &Report| {
            report.results.iter().map(|row| (row.id.clone(), row.state())).collect()
        };
        let title = |name: &String, report: &Report| match &report.fleet {
            Some(fleet) => {
                let gap = fleet.gap().map(|gap| format!("; {gap}")).unwrap_or_default();
                format!("{name} (the worst of {}{gap})", wording::count(fleet.audited_count()))
            }
            None => name.clone(),
        };
        let columns = reports.iter().map(|(name, it)| (title(name, it), states(it))).collect();
        Self::new(columns, reports.iter().all(|(_, report)| report.target.testbed.is_some()))
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a comparison is plain data") + "\n"
    }
}
