//! An item's own fix, from the rules in `data/items.toml`.

use std::{path::Path, sync::LazyLock};

use sandaudit_model::{CheckId, Form, Item, ItemKind, Origin, allowlist::Entry};
use serde::Deserialize;

use super::names::is_exact;
use crate::{Dialect, Fix, dialect::Need};

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        rule: Vec<Rule>,
    }
    let file: File =
        toml::from_str(include_str!("../../data/items.toml")).expect("the rules are valid");
    file.rule
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    checks: Option<Vec<CheckId>>,
    kinds: Option<Vec<ItemKind>>,
    ways: Option<Vec<Way>>,
    forms: Option<Vec<Form>>,
    fix: Fix,
}

/// How an item got in, as far as its fix depends on that.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Way {
    Mount,
    InMount,
    BelowMount,
    Image,
    Sandbox,
    Option,
    Launcher,
    NetworkNamespace,
    Unknown,
}

#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Placeholder {
    Name,
    Dir,
    Point,
    Below,
    Source,
    Host,
    Option,
}

/// Says how to close an item, with its real names. Backticks hold what is to be typed.
pub fn fix(item: &Item, dialect: Dialect) -> String {
    let rule = RULES.iter().find(|rule| rule.fits(item)).expect("the last rule fits every item");
    let mut pieces = own_phrase(item, dialect).unwrap_or(rule.fix.spoken_in(dialect)).split('$');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = piece.find(|next: char| !next.is_ascii_lowercase()).unwrap_or(piece.len());
        let placeholder: Placeholder = piece[..end].parse().expect("the rules are valid");
        text += &placeholder.fill(item, dialect);
        text += &piece[end..];
    }
    text
}

/// What a sandbox's own file of fixes has for an item that comes from the host.
fn own_phrase(item: &Item, dialect: Dialect) -> Option<&'static str> {
    let (phrases, way) = (&dialect.phrasebook()?.phrases.items, Way::of(item));
    let need = match (item.kind, item.form) {
        _ if matches!(way, Way::Image | Way::Sandbox | Way::NetworkNamespace) => return None,
        _ if item.check == CheckId::OtherEnvironments => return None,
        (ItemKind::Variable, _) => Need::Variable,
        _ if way == Way::Option && !matches!(dialect, Dialect::Deno | Dialect::Node) => {
            return None;
        }
        (ItemKind::HostExecuted, Some(Form::MissingFile)) => Need::MissingFile,
        (ItemKind::HostExecuted, Some(Form::MissingDirectory)) => Need::MissingDirectory,
        (ItemKind::HostExecuted | ItemKind::Writable, _) => Need::Writable,
        (ItemKind::Readable | ItemKind::Secret | ItemKind::Socket | ItemKind::Fifo, form) => {
            match form {
                _ if way == Way::Mount && phrases.contains_key(&Need::Mount) => Need::Mount,
                Some(Form::Directory) => Need::Directory,
                _ => Need::File,
            }
        }
        _ => return None,
    };
    phrases.get(&need).map(String::as_str)
}

impl Rule {
    fn fits(&self, item: &Item) -> bool {
        fn admits<T: PartialEq>(filter: &Option<Vec<T>>, value: T) -> bool {
            filter.as_ref().is_none_or(|values| values.contains(&value))
        }
        admits(&self.checks, item.check)
            && admits(&self.kinds, item.kind)
            && admits(&self.ways, Way::of(item))
            && admits(&self.forms, item.form.unwrap_or(Form::File))
    }
}

impl Way {
    fn of(item: &Item) -> Self {
        match &item.origin {
            Origin::Mount { .. } => match below_mount(item).map(|below| below.iter().count()) {
                Some(0) => Self::Mount,
                Some(1) | None => Self::InMount,
                Some(_) => Self::BelowMount,
            },
            Origin::Image => Self::Image,
            Origin::Sandbox => Self::Sandbox,
            Origin::Option { .. } => Self::Option,
            Origin::Launcher => Self::Launcher,
            Origin::NetworkNamespace => Self::NetworkNamespace,
            _ => Self::Unknown,
        }
    }
}

fn below_mount(item: &Item) -> Option<&Path> {
    let Origin::Mount { point, .. } = &item.origin else { return None };
    Path::new(&item.name).strip_prefix(point).ok()
}

impl Placeholder {
    /// Gives the quoted value, or a word in capitals if it is unknown or not safe to paste.
    fn fill(self, item: &Item, dialect: Dialect) -> String {
        let (point, source, option) = match &item.origin {
            Origin::Mount { point, source } => (Some(point.as_str()), source.as_deref(), None),
            Origin::Option { option } => (None, None, Some(option.as_str())),
            _ => (None, None, None),
        };
        let volume = source.and_then(volume_name);
        let (value, stand_in) = match self {
            Self::Name if item.kind == ItemKind::Variable => (Some(item.name.as_str()), "NAME"),
            Self::Name => (Some(item.name.as_str()), "PATH"),
            Self::Dir => (Path::new(&item.name).parent().and_then(Path::to_str), "DIRECTORY"),
            Self::Point => (point, "MOUNT_POINT"),
            Self::Below => (below_mount(item).and_then(Path::to_str), "SUBPATH"),
            Self::Source if dialect == Dialect::Engine && volume.is_some() => (volume, "SOURCE"),
            Self::Source => (source, "SOURCE"),
            Self::Host => (item.host_path.as_deref(), "HOST_PATH"),
            Self::Option => (option, "OPTION"),
        };
        // No quoting keeps a colon from splitting the argument of -v or --tmpfs.
        let splits = |value: &str| {
            dialect == Dialect::Engine && value.contains(':') && item.origin != Origin::Network
        };
        let value = value.filter(|value| is_exact(value) && !value.contains('`') && !splits(value));
        value.and_then(|value| quoted(value, dialect)).unwrap_or_else(|| stand_in.to_owned())
    }
}

/// The name of the volume that an engine keeps at this path.
fn volume_name(source: &str) -> Option<&str> {
    let (store, name) = source.strip_suffix("/_data")?.rsplit_once('/')?;
    store.ends_with("/volumes").then_some(name)
}

fn quoted(value: &str, dialect: Dialect) -> Option<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte);
    match dialect {
        // JSON's strings are TOML's too.
        Dialect::Codex | Dialect::Srt | Dialect::ClaudeCode | Dialect::DevContainer => {
            serde_json::to_string(value).ok()
        }
        _ if value.bytes().all(is_plain) || Entry::parse_one(value).is_ok() => {
            Some(value.to_owned())
        }
        // Compose expands variables even inside quotes.
        Dialect::Compose => serde_json::to_string(&value.replace('$', "$$")).ok(),
        Dialect::Pod => serde_json::to_string(value).ok(),
        _ => Some(format!("'{}'", value.replace('\'', r"'\''"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_volume_is_named_as_it_was_typed() {
        let mut item = Item::new(ItemKind::Readable, CheckId::HostFiles, "/d".into(), "".into());
        let source = Some("/var/lib/docker/volumes/data/_data".into());
        item.origin = Origin::Mount { point: "/d".into(), source };
        assert!(fix(&item, Dialect::Engine).contains("`-v data:/d`"));
    }

    #[test]
    fn every_placeholder_is_known_and_stands_in_backticks() {
        let shared = RULES.iter().flat_map(|rule| rule.fix.dialects()).map(|(_, text)| text);
        let own = crate::dialect::PHRASEBOOKS.iter().flat_map(|book| book.phrases.items.values());
        for text in shared.chain(own.map(String::as_str)) {
            assert!(text.split('`').step_by(2).all(|prose| !prose.contains('$')), "{text}");
            for piece in text.split('$').skip(1) {
                let word = piece.split(|next: char| !next.is_ascii_lowercase()).next().unwrap();
                assert!(word.parse::<Placeholder>().is_ok(), "{text}");
            }
        }
        let mut kinds = RULES.iter().flat_map(|rule| rule.kinds.iter().flatten());
        assert!(kinds.all(|kind| *kind != ItemKind::Other), "a kind is misspelt");
    }
}
