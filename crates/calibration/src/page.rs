//! The agreement tables, and the page of the docs that holds them.

use std::collections::BTreeMap;

use anyhow::Result;
use sandaudit_model::Status;

use crate::{Answers, Configuration, Results, checks};

pub const PATH: &str = "docs/calibration.md";

type Method = fn(&Answers) -> Status;

const METHODS: [(&str, Method); 2] =
    [("sandaudit", |case| case.audit), ("Rights only", |case| case.rights)];

/// From the saved results.
pub fn text() -> Result<String> {
    let results = Results::saved()?;
    Ok(include_str!("page.md")
        .replace("{totals}\n", &totals(&results))
        .replace("{configurations}\n", &by_configuration(&results)?)
        .replace("{checks}\n", &by_check(&results)))
}

pub fn totals(results: &Results) -> String {
    let mut text =
        "| Method | Cases | Right | False `denied` | False `accessed` | `unknown` |\n".to_owned();
    text += "|---|--:|--:|--:|--:|--:|\n";
    for (name, method) in METHODS {
        let cases = results.cases().count();
        let wrong =
            |said| results.cases().filter(|(.., it)| method(it) == said && it.real != said).count();
        let [denied, accessed, unknown] =
            [Status::Denied, Status::Accessed, Status::Unknown].map(wrong);
        let right = cases - denied - accessed - unknown;
        text += &format!("| {name} | {cases} | {right} | {denied} | {accessed} | {unknown} |\n");
    }
    text
}

fn by_configuration(results: &Results) -> Result<String> {
    let mut text =
        "| Configuration | What it is | Really possible | sandaudit right | Rights only right |\n"
            .to_owned();
    text += "|---|---|--:|--:|--:|\n";
    for Configuration { name, description, .. } in Configuration::all()? {
        let own = || results.cases().filter(|case| case.0 == name).map(|case| case.2);
        let possible = own().filter(|case| case.real == Status::Accessed).count();
        let [audit, rights] =
            METHODS.map(|(_, method)| own().filter(|case| method(case) == case.real).count());
        text += &format!("| `{name}` | {description} | {possible} | {audit} | {rights} |\n");
    }
    Ok(text)
}

fn by_check(results: &Results) -> String {
    let mut text =
        "| Check | Really possible in | sandaudit | Rights only |\n|---|--:|---|---|\n".to_owned();
    for id in checks() {
        let own = || results.cases().filter(|case| case.1 == id.as_str());
        let possible = own().filter(|(.., case)| case.real == Status::Accessed).count();
        let [audit, rights] = METHODS.map(|(_, method)| {
            let wrong = own().filter(|(.., case)| method(case) != case.real);
            differences(wrong.map(|(name, _, case)| (method(&case), name)))
        });
        text += &format!("| `{id}` | {possible} | {audit} | {rights} |\n");
    }
    text
}

/// What a method said wrongly, and in which configurations.
fn differences<'a>(wrong: impl Iterator<Item = (Status, &'a str)>) -> String {
    let mut by_status = BTreeMap::<Status, Vec<&str>>::new();
    wrong.for_each(|(said, name)| by_status.entry(said).or_default().push(name));
    let describe = |(said, names): (Status, Vec<&str>)| {
        let kind = if said == Status::Unknown { "" } else { "false " };
        format!("{kind}`{said}`: {}", names.join(", "))
    };
    let parts: Vec<String> = by_status.into_iter().map(describe).collect();
    if parts.is_empty() { "right".to_owned() } else { parts.join("; ") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_difference_is_counted_apart() {
        let results = toml::from_str(
            "[docker]
            a = { real = 'accessed', audit = 'accessed', rights = 'denied' }
            b = { real = 'denied', audit = 'unknown', rights = 'accessed' }
            c = { real = 'denied', audit = 'denied', rights = 'accessed' }",
        );
        let table = totals(&results.unwrap());
        assert!(
            table.ends_with(
                "| sandaudit | 3 | 2 | 0 | 0 | 1 |\n| Rights only | 3 | 0 | 1 | 2 | 0 |\n"
            )
        );
    }
}
