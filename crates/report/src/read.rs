//! Opens a saved report, however it was saved.

use sandaudit_model::{
    secrets::{self, Redactor},
    text::{self, EncodingError},
};
use serde_json::Value;

use crate::{Oversize, Report, causes, limits, v1::FORMAT};

/// Fields whose values are words of a fixed set, in which letter case means nothing.
const KEYWORDS: [&str; 11] = [
    "id", "status", "basis", "reach", "verdict", "expected", "reason", "witness", "severity",
    "kind", "checks",
];

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    #[error("this is not a sandaudit report: {}", Redactor::default().parser_error(&.0.to_string()))]
    Invalid(#[from] serde_json::Error),
    #[error(
        "this is not a sandaudit report: it has no `format` that is a whole number, such as 1; save one with --format json"
    )]
    Unmarked,
    #[error("the report has format {0}, and this version of sandaudit reads format {FORMAT}")]
    Format(u64),
    #[error("the report has two results for `{}`", secrets::shown_name(.0).escape_default())]
    Repeated(String),
    #[error(transparent)]
    Encoding(#[from] EncodingError),
    #[error(transparent)]
    Oversize(#[from] Oversize),
}

impl Report {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ReadError> {
        Self::from_json(&text::decode(bytes)?)
    }

    pub fn from_json(json: &str) -> Result<Self, ReadError> {
        if !json.trim_start().starts_with('{') {
            return Err(ReadError::Unmarked);
        }
        limits::check_text(json)?;
        let mut value: Value = serde_json::from_str(json)?;
        match value["format"].as_u64().ok_or(ReadError::Unmarked)? {
            format if format != u64::from(FORMAT) => return Err(ReadError::Format(format)),
            _ => lower_keywords(&mut value, false),
        }
        // Reading the text again costs little, and gives the error a line number.
        let with_line = |error: serde_json::Error| {
            let located = serde_json::from_str::<Self>(json).err();
            located.filter(|it| it.to_string().starts_with(&error.to_string())).unwrap_or(error)
        };
        let mut report: Self = serde_json::from_value(value).map_err(with_line)?;
        limits::check_lists(&report)?;
        limits::check_repeated(&report)?;
        let mut ids = std::collections::BTreeSet::new();
        if let Some(repeated) = report.results.iter().find(|row| !ids.insert(&row.id)) {
            return Err(ReadError::Repeated(repeated.id.clone()));
        }
        if report.untested.is_empty() {
            let items = report.inventory.as_deref().unwrap_or_default();
            report.causes = causes::group(&report.results, items, report.target.dialect());
            report.untested = causes::untested(&report.target, &report.results);
        }
        Ok(report)
    }
}

fn lower_keywords(value: &mut Value, is_keyword: bool) {
    match value {
        Value::String(word) if is_keyword => *word = word.trim().to_ascii_lowercase(),
        Value::Array(items) => items.iter_mut().for_each(|item| lower_keywords(item, is_keyword)),
        Value::Object(fields) => {
            // A waiver's reason is a sentence.
            for (name, field) in fields.iter_mut().filter(|(name, _)| *name != "waiver") {
                lower_keywords(field, KEYWORDS.contains(&name.as_str()));
            }
        }
        _ => {}
    }
}
