//! Versions as kernels and runtimes print them. Few are semantic versions: `5.8-rc1` has two
//! numbers, `rc10` follows `rc9`, and in `5.15.0-91-generic` the dash marks no pre-release.

use std::fmt;

use sandaudit_model::view::Component;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Version {
    numbers: [u32; 3],
    stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Alpha(u32),
    Beta(u32),
    Candidate(u32),
    Final,
}

/// One build of a component.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Release {
    pub version: Version,
    /// Somebody has added to upstream's name for it, and so perhaps to its code.
    pub is_vendors: bool,
    /// A distribution's kernel that keeps its first number whatever is backported into it.
    pub is_frozen: bool,
}

impl Release {
    /// A kernel's text is its release, optionally followed by its build string.
    pub fn parse(component: Component, text: &str) -> Option<Self> {
        let mut words = text.split_whitespace();
        let (version, rest) = Version::leading(words.next()?)?;
        let mut release = Self { version, is_vendors: !rest.is_empty(), is_frozen: false };
        if component == Component::Kernel {
            // WSL 1 is not Linux, and makes up a release.
            if rest.ends_with("-Microsoft") {
                return None;
            }
            // Debian's release stays at x.y.0, and its build string has the upstream version.
            let built =
                words.skip_while(|word| *word != "Debian").nth(1).and_then(Version::leading);
            match built.filter(|(real, _)| real.is_beside(version)) {
                Some((real, _)) => release.version = real,
                None => release.is_frozen = is_frozen(version, rest),
            }
        }
        Some(release)
    }
}

/// Tells from what follows a kernel's version whether that version stands still.
fn is_frozen(version: Version, suffix: &str) -> bool {
    let is_tagged = |tag: &str| {
        suffix.split(['.', '-']).any(|part| part.strip_prefix(tag).and_then(number).is_some())
    };
    let Some((build, after)) = suffix.strip_prefix('-').and_then(number) else { return false };
    // Fedora, ELRepo and Amazon number their builds too, and follow upstream.
    if is_tagged("fc") || is_tagged("amzn") || suffix.contains(".elrepo") {
        return false;
    }
    // SUSE's build is `150500.55`, or before that `122.37`. Tumbleweed's has no dot.
    let is_suse = after.starts_with('.') && (build >= 150_000 || suffix.ends_with("-default"));
    // RHEL and its rebuilds, Alibaba's and Anolis.
    let is_enterprise = ["el", "al", "an"].into_iter().any(is_tagged);
    version.numbers[2] == 0 || is_suse || is_enterprise || suffix.ends_with("-pve")
}

impl Version {
    /// Whether the two are on one stable branch.
    pub fn is_beside(self, other: Self) -> bool {
        self.numbers[..2] == other.numbers[..2]
    }

    /// The version that a word starts with, and the rest of the word.
    fn leading(word: &str) -> Option<(Self, &str)> {
        let (major, rest) = number(word.strip_prefix('v').unwrap_or(word))?;
        let (minor, rest) = number(rest.strip_prefix('.')?)?;
        let (patch, rest) = match rest.strip_prefix('.') {
            Some(rest) => number(rest)?,
            None => (0, rest),
        };
        let (stage, rest) = Stage::leading(rest).unwrap_or((Stage::Final, rest));
        Some((Self { numbers: [major, minor, patch], stage }, rest))
    }
}

impl Stage {
    fn leading(text: &str) -> Option<(Self, &str)> {
        // Fedora writes `-0.rc3`, and Debian `~rc3`.
        let text = text.strip_prefix("-0.").or_else(|| text.strip_prefix(['-', '~']))?;
        let (name, rest) = text.split_at(text.find(|it: char| !it.is_ascii_alphabetic())?);
        let (count, rest) = number(rest.strip_prefix('.').unwrap_or(rest))?;
        match name {
            "alpha" => Some((Self::Alpha(count), rest)),
            "beta" => Some((Self::Beta(count), rest)),
            "rc" => Some((Self::Candidate(count), rest)),
            _ => None,
        }
    }
}

fn number(text: &str) -> Option<(u32, &str)> {
    let rest = text.trim_start_matches(|it: char| it.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match Self::leading(&text) {
            Some((version, "")) => Ok(version),
            _ => Err(format!("`{text}` is not a version")),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(formatter, "{major}.{minor}.{patch}")?;
        match self.stage {
            Stage::Alpha(count) => write!(formatter, "-alpha{count}"),
            Stage::Beta(count) => write!(formatter, "-beta{count}"),
            Stage::Candidate(count) => write!(formatter, "-rc{count}"),
            Stage::Final => Ok(()),
        }
    }
}
