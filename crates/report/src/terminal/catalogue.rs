//! The catalogue, as a list and one check at a time.

use sandaudit_catalogue::{cause_of, entry};
use sandaudit_model::CheckId;

use super::{
    Options,
    page::{self, Page, paint},
};

pub fn checks(ids: &[CheckId], options: &Options) -> String {
    let mut page = Page::new(options.width);
    let id_width = ids.iter().map(|id| id.as_str().len()).max().unwrap_or(0);
    let header = format!("{:id_width$}  {:8}  {:5}  ", "check", "severity", "paper");
    page.beside(&paint(page::STRONG, &header), page::STRONG, "The code can...");
    for id in ids {
        let entry = entry(*id);
        let paper = if entry.paper.is_some() { "yes" } else { "" };
        page.beside(
            &format!("{id:id_width$}  {:8}  {paper:5}  ", entry.severity),
            page::PLAIN,
            &entry.can,
        );
    }
    page.finish()
}

pub fn explain(id: CheckId, options: &Options) -> String {
    let (mut page, entry, cause) = (Page::new(options.width), entry(id), cause_of(id, None));
    page.text(page::STRONG, &format!("{id} ({})", entry.severity));
    page.text(page::PLAIN, &format!("Asks whether the code can {}.", entry.can));
    if let Some(paper) = entry.paper {
        page.text(
            page::FAINT,
            &format!("One of SandboxEval's tests, in its group \"{}\".", paper.group),
        );
    }
    for (title, text) in
        [("What it does and touches", &entry.method), ("Why it matters", &cause.why)]
    {
        page.heading(page::PLAIN, title);
        page.beside("  ", page::PLAIN, text);
    }
    page.heading(page::PLAIN, "Fix");
    for (dialect, text) in cause.fix_everywhere().dialects() {
        page.beside(&paint(page::FAINT, &format!("  {dialect:16}")), page::PLAIN, text);
    }
    page.finish()
}
