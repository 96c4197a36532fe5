//! Finds a snippet's lines in whatever was captured. None of it is trusted.

use std::collections::BTreeMap;

use sandaudit_model::{
    Plan, Progress, Record, Token,
    packed::{self, Sign},
    quota::Excess,
    text,
};
use serde::de::DeserializeOwned;

use super::HostedFault;
use crate::{Launched, Outside, cleanup::leftovers};

/// How JSON and Python's `repr` spell the characters that a terminal acts on.
const ESCAPES: [(&str, &str); 5] =
    [("\\u001b", "\x1b"), ("\\u001B", "\x1b"), ("\\x1b", "\x1b"), ("\\033", "\x1b"), ("\\r", "")];
const MAX_VALUE: usize = 64;
/// Their data is more than the limit on records, even if it was not deflated at all.
const MAX_LINES: usize = 250_000;

/// The output of any number of calls, in any order.
pub struct Capture<'a> {
    run: &'a Token,
    /// The last of each kind, in order.
    signs: Vec<(Sign, String)>,
    lines: BTreeMap<usize, String>,
    count: Option<usize>,
    has_conflict: bool,
    has_stranger: bool,
}

impl<'a> Capture<'a> {
    pub fn new(run: &'a Token) -> Self {
        let (signs, lines) = Default::default();
        Self { run, signs, lines, count: None, has_conflict: false, has_stranger: false }
    }

    pub fn add(&mut self, output: &[u8]) {
        let text = plain(output);
        let tags = text.match_indices("sdt").filter_map(|(start, _)| {
            let (tag, rest) = text[start..].split_at_checked(self.run.tag().len())?;
            Some((tag, rest.strip_prefix('.')?))
        });
        for (tag, rest) in tags {
            let rest = &rest[..rest.len().min(2 * packed::WIDTH)];
            let fields: Vec<&str> = rest.splitn(4, '.').collect();
            let line = match fields[..] {
                [number, count, data, _] if data.len() == packed::WIDTH => {
                    number.parse().ok().zip(count.parse().ok()).map(|place| (place, data))
                }
                _ => None,
            };
            let sign = match fields[..] {
                [sign, value, _, ..] if value.len() <= MAX_VALUE => {
                    sign.parse().ok().map(|sign| (sign, value.to_owned()))
                }
                _ => None,
            };
            if tag != self.run.tag() {
                self.has_stranger |= line.is_some() || sign.is_some();
                continue;
            }
            if let Some(sign) = sign {
                self.signs.retain(|it| it.0 != sign.0);
                self.signs.push(sign);
            }
            if let Some(((number, count), data)) = line {
                self.has_conflict |= !(1..=count).contains(&number)
                    || *self.count.get_or_insert(count) != count
                    || count > MAX_LINES
                    || self.lines.entry(number).or_insert_with(|| data.to_owned()) != data;
            }
        }
    }

    pub(super) fn run(&self) -> &'a Token {
        self.run
    }

    pub(super) fn is_empty(&self) -> bool {
        self.signs.is_empty() && self.lines.is_empty()
    }

    pub(super) fn signs(&self) -> &[(Sign, String)] {
        &self.signs
    }

    pub(crate) fn value(&self, sign: Sign) -> Option<&str> {
        self.signs.iter().rfind(|it| it.0 == sign).map(|it| it.1.as_str())
    }

    /// Why there is nothing to read, by the last that the snippet said.
    pub(super) fn fault(&self) -> HostedFault {
        let said = self.signs.iter().rev().find_map(|(sign, it)| HostedFault::after(*sign, it));
        said.unwrap_or(if self.has_stranger { HostedFault::Stranger } else { HostedFault::Silent })
    }

    /// Succeeds only if every line is there, unaltered, and every step of the plan is answered.
    pub fn finish(&self, plan: &Plan, outside: Outside) -> Result<Launched, HostedFault> {
        let progress = self.progress(plan)?;
        let notes = leftovers::notes(&plan.run, &progress, |_| false);
        Ok(Launched::new(progress, outside, notes))
    }

    pub(super) fn progress(&self, plan: &Plan) -> Result<Progress, HostedFault> {
        progress_of(plan, self.unpacked()?)
    }

    /// Succeeds only if every line is there, unaltered.
    pub(crate) fn unpacked<T: DeserializeOwned>(&self) -> Result<Vec<T>, HostedFault> {
        let count = self.count.ok_or_else(|| self.fault())?;
        if count > MAX_LINES {
            return Err(Excess::Size.into());
        }
        if self.has_conflict {
            return Err(HostedFault::Altered);
        }
        if let Some(first) = (1..=count).find(|number| !self.lines.contains_key(number)) {
            return Err(match self.fault() {
                fault @ (HostedFault::Unfetched(_) | HostedFault::Forgotten)
                    if first > self.lines.len() =>
                {
                    fault
                }
                _ => HostedFault::Cut { first, missing: count - self.lines.len(), count },
            });
        }
        let data: String = self.lines.values().map(String::as_str).collect();
        packed::unpack_any(self.run, &data)?.ok_or(HostedFault::Altered)
    }
}

/// Succeeds only if every step of the plan is answered.
pub(crate) fn progress_of(plan: &Plan, records: Vec<Record>) -> Result<Progress, HostedFault> {
    let mut progress = Progress::new(plan);
    for record in records {
        progress.admit(&record)?;
        progress.apply(record).map_err(|_| HostedFault::Altered)?;
    }
    progress.is_complete().then_some(progress).ok_or(HostedFault::Altered)
}

/// Only the visible ASCII characters, so that a line may be coloured, quoted or wrapped.
fn plain(output: &[u8]) -> String {
    let mut text = text::decode(output).unwrap_or_else(|_| String::from_utf8_lossy(output).into());
    // JSON within JSON doubles each backslash.
    while text.contains("\\\\") {
        text = text.replace("\\\\", "\\");
    }
    // An escape sequence that was cut short must not swallow the lines after it.
    let text = text.replace("\\n", "\n");
    let unescaped = |line: &str| {
        ESCAPES.iter().fold(line.to_owned(), |line, (from, to)| line.replace(from, to))
    };
    let visible = |line: String| anstream::adapter::strip_str(&line).to_string();
    let mut text: String = text.lines().map(unescaped).map(visible).collect();
    text.retain(|character| character.is_ascii_graphic());
    text
}

#[cfg(test)]
mod tests;
