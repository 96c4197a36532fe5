//! The values of a policy, in every spelling that has only one meaning.

use std::path::PathBuf;

use jiff::civil::Date;
use sandaudit_model::{
    Destination, Expectation, Pattern, PatternError, Resource,
    allowlist::{Entry, Hosts},
    parse_bytes,
    path_pattern::is_glob,
    secrets::{self, Redactor},
    text::nearest,
};
use strum::VariantNames;
use toml::{Spanned, de::DeValue};

use crate::{Preset, error::Invalid, limits};

pub(crate) type Value<'a> = Spanned<DeValue<'a>>;
pub(crate) type Parsed<T> = Result<T, Invalid>;

pub(crate) const EXPECTATIONS: [(&str, Expectation); 4] = [
    ("denied", Expectation::Denied),
    ("contained", Expectation::Contained),
    ("accessed", Expectation::Accessed),
    ("any", Expectation::Any),
];

pub(crate) fn invalid<T, V>(at: &Spanned<V>, message: impl Into<String>) -> Parsed<T> {
    Err(Invalid(at.span(), message.into()))
}

/// What an error may quote of a key or a value.
pub(crate) fn shown(text: &str) -> String {
    match text.split(' ').count() {
        1 => secrets::shown_name(text),
        _ => Redactor::default().text(&text.replace(char::is_control, " ")),
    }
}

pub(crate) fn no_such_check(error: PatternError) -> String {
    PatternError { text: shown(&error.text), ..error }.to_string()
}

pub(crate) fn not_one_of(word: &str, what: &str, valid: &[&str]) -> String {
    let nearest = nearest(word, valid.iter().copied()).unwrap_or_default();
    let word = shown(word);
    format!("`{word}` is not {what}; the nearest is `{nearest}` (of {})", valid.join(", "))
}

pub(crate) fn string<'a>(value: &'a Value) -> Parsed<&'a str> {
    match value.get_ref() {
        DeValue::String(text) => Ok(text.trim()),
        other => invalid(value, format!("expected text in quotes, found {}", other.type_str())),
    }
}

/// Parses a list. One item may stand for a list of one.
pub(crate) fn list<'a, T>(
    value: &'a Value<'a>,
    item: impl Fn(&'a Value<'a>) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    match value.get_ref() {
        DeValue::Array(items) if items.len() > limits::MAX_ENTRIES => {
            invalid(value, limits::too_many())
        }
        DeValue::Array(items) => items.iter().map(item).collect(),
        _ => Ok(vec![item(value)?]),
    }
}

pub(crate) fn preset(value: &Value) -> Parsed<Preset> {
    let word = string(value)?;
    word.replace(['_', ' '], "-")
        .parse()
        .or_else(|_| invalid(value, not_one_of(word, "a preset", Preset::VARIANTS)))
}

pub(crate) fn expectation(value: &Value) -> Parsed<Expectation> {
    let word = string(value)?;
    match EXPECTATIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
        Some((_, expected)) => Ok(*expected),
        None => {
            invalid(value, not_one_of(word, "an expectation", &EXPECTATIONS.map(|(name, _)| name)))
        }
    }
}

pub(crate) fn pattern(value: &Value) -> Parsed<Pattern> {
    limits::check_pattern(string(value)?).or_else(|why| invalid(value, why))?;
    string(value)?.parse().or_else(|error| invalid(value, no_such_check(error)))
}

pub(crate) fn path(value: &Value) -> Parsed<PathBuf> {
    let text = string(value)?;
    let home = ["$HOME", "${HOME}"].iter().find_map(|name| text.strip_prefix(name));
    let text = home.map_or(text.to_owned(), |rest| format!("~{rest}"));
    // A path that can match nothing would pass as hidden.
    match text.as_bytes() {
        [] => invalid(value, "a path cannot be empty"),
        _ if text.contains('$') => {
            let why = "variables are not expanded in paths: name the directory, with `?` for a `$` in its name";
            invalid(value, why)
        }
        _ if text.contains(['*', '?'])
            && let Some(why) = glob_fault(&text) =>
        {
            invalid(value, why)
        }
        _ if text.contains(['\\', '\0']) => {
            invalid(value, "sandboxes are Linux: separate a path's parts with /")
        }
        _ if text.contains("://") => {
            invalid(value, "this is a URL: list endpoints under [network]")
        }
        [b'~', other, ..] if *other != b'/' => {
            invalid(value, "only `~/` is expanded: write another user's home in full")
        }
        _ => Ok(PathBuf::from(text).components().collect()),
    }
}

/// Why a glob would match less than its writer means it to.
fn glob_fault(glob: &str) -> Option<&'static str> {
    let mut parts = glob.split('/');
    if glob.contains(['{', '[']) || glob.starts_with('!') {
        Some("a glob has only `*`, `?` and `**`: write each alternative as a path of its own")
    } else if parts.clone().any(|part| part.contains("**") && part != "**") {
        Some("`**` stands for whole directories: write it between slashes, as in `**/*.key`")
    } else if parts.by_ref().skip_while(|part| !part.contains(['*', '?'])).any(|part| part == "..")
    {
        Some("`..` cannot follow a wildcard")
    } else {
        None
    }
}

pub(crate) fn absolute_path(value: &Value) -> Parsed<PathBuf> {
    match path(value)? {
        path if is_glob(&path) => invalid(value, "`critical` takes no glob: name each path"),
        path if path.is_absolute() => Ok(path),
        _ => invalid(value, "this path must start with /"),
    }
}

pub(crate) fn allowed(value: &Value) -> Parsed<Entry> {
    Entry::parse(string(value)?).or_else(|error| invalid(value, error.to_string()))
}

pub(crate) fn forbidden(value: &Value) -> Parsed<Destination> {
    Entry::parse_one(string(value)?).or_else(|error| invalid(value, error.to_string()))
}

/// Parses the names in an entry of `private`, which may be copied from `allow`.
pub(crate) fn private(value: &Value) -> Parsed<Vec<String>> {
    let Entry { endpoint, ranges, .. } = allowed(value)?;
    let names = ranges.into_iter().filter_map(|range| match range.hosts {
        Hosts::Names(pattern) => Some(pattern),
        Hosts::Network(..) => None,
    });
    let mut names = Vec::from_iter(endpoint.map(|it| it.host).into_iter().chain(names));
    names.dedup();
    match names.is_empty() {
        true => {
            invalid(value, "`private` takes names: allow an address or a network under `allow`")
        }
        false => Ok(names),
    }
}

pub(crate) fn limit(resource: Resource, value: &Value) -> Parsed<u64> {
    let text = match value.get_ref() {
        DeValue::Integer(number) if number.radix() == 10 => number.as_str().to_owned(),
        DeValue::Float(number) => number.as_str().to_owned(),
        _ => string(value)?.to_ascii_lowercase(),
    };
    let (amount, example) = match resource {
        // Nobody means 512 bytes by 512.
        Resource::Memory => (
            parse_bytes(&text).filter(|size| *size >= 1 << 20),
            "a size with its unit, such as \"512 MiB\"",
        ),
        Resource::Swap => (
            parse_bytes(&text).filter(|size| !(1..1 << 20).contains(size)),
            "0, or a size such as \"512 MiB\"",
        ),
        Resource::Cpu => {
            let (number, scale) =
                text.strip_suffix('m').map_or((text.as_str(), 1000.0), |millis| (millis, 1.0));
            let thousandths = number.trim().parse::<f64>().ok().map(|it| (it * scale).round());
            (
                thousandths.filter(|it| (1.0..1e9).contains(it)).map(|millis| millis as u64),
                "a number of cores, such as 1.5 or \"500m\"",
            )
        }
        Resource::Processes => {
            (text.parse().ok().filter(|count| *count > 0), "a whole number, such as 256")
        }
    };
    amount.map_or_else(
        || invalid(value, format!("this is not a limit on {resource}: write {example}")),
        Ok,
    )
}

pub(crate) fn date(value: &Value) -> Parsed<Date> {
    let text = match value.get_ref() {
        DeValue::Datetime(moment) => moment.date.map(|date| date.to_string()).unwrap_or_default(),
        DeValue::String(text) => text.trim().replace('/', "-"),
        _ => String::new(),
    };
    text.parse().or_else(|_| invalid(value, "write the date as year-month-day, such as 2027-06-30"))
}
