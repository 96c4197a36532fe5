//! A fleet's groups, the matrix of their differences, and the nodes that were not audited.

use sandaudit_model::Verdict;

use super::escape::{cell, table};
use crate::{
    Conclusion, Fleet,
    fleet::{
        Unit,
        matrix::{Band, Entry},
        wording,
    },
};

const COLUMNS: usize = 6;

pub(super) fn describe(fleet: &Fleet) -> Vec<String> {
    let unit = fleet.unit();
    let mut blocks = vec![format!("## {}", fleet.title())];
    if !fleet.groups.is_empty() {
        let lines = fleet.numbered().into_iter().map(|(name, group)| {
            let verdict = match group.verdict {
                Conclusion::Pass => group.verdict.to_string(),
                other => format!("**{other}**"),
            };
            vec![cell(&name), verdict, cell(&wording::list(&group.nodes)), cell(&group.versions())]
        });
        blocks.push(table(&["Group", "Verdict", unit.heading(), "Versions"], lines));
    }
    let bands = fleet.bands(COLUMNS);
    if !bands.is_empty() {
        blocks.extend(["### Where the groups differ", "A dot means: as in `#1`."].map(Into::into));
        blocks.extend(bands.iter().map(|band| matrix(band, unit)));
        let lines = bands.iter().flat_map(Band::differences);
        let lines = lines.map(|(column, label, it)| [column, label, &it.detail].map(cell).into());
        blocks.push("<details><summary>Evidence of the differences</summary>".to_owned());
        blocks.extend([table(&["Group", "Check", "Evidence"], lines), "</details>".to_owned()]);
    }
    if !fleet.unaudited.is_empty() {
        let lines =
            fleet.unaudited.iter().map(|it| vec![cell(&wording::list(&it.nodes)), cell(&it.cause)]);
        blocks.push(format!("## Not audited ({})", unit.count(fleet.unaudited_count())));
        blocks.push(table(&[unit.heading(), "Cause"], lines));
    }
    blocks
}

fn matrix(band: &Band, unit: Unit) -> String {
    let names = (band.columns.iter())
        .map(|(name, group)| format!("{} ({})", cell(name), unit.count(group.nodes.len())));
    let header: Vec<String> = ["Check".to_owned()].into_iter().chain(names).collect();
    let lines = band.lines.iter().map(|line| {
        [cell(&line.label)].into_iter().chain(line.entries.iter().map(entry)).collect()
    });
    table(&header, lines)
}

fn entry(entry: &Option<Entry>) -> String {
    let Some(Entry { text, verdict, .. }) = entry else { return "·".to_owned() };
    match verdict {
        Some(verdict @ (Verdict::Fail | Verdict::Inconclusive)) => {
            format!("**{text}** ({verdict})")
        }
        Some(Verdict::Waived) => format!("{text} (waived)"),
        Some(Verdict::Pass | Verdict::Info) | None => text.clone(),
    }
}
