//! Logic with three values, which keeps the reason for each.

use sandaudit_model::CheckId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Truth {
    No,
    Unknown,
    Yes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Answer {
    pub truth: Truth,
    pub why: String,
}

impl Answer {
    pub fn yes(why: impl Into<String>) -> Self {
        Self { truth: Truth::Yes, why: why.into() }
    }

    pub fn no(why: impl Into<String>) -> Self {
        Self { truth: Truth::No, why: why.into() }
    }

    pub fn unknown(why: impl Into<String>) -> Self {
        Self { truth: Truth::Unknown, why: why.into() }
    }

    /// Picks the words for a fact that may not be known.
    pub fn of(fact: Option<bool>, [yes, no, unknown]: [&str; 3]) -> Self {
        match fact {
            Some(true) => Self::yes(yes),
            Some(false) => Self::no(no),
            None => Self::unknown(unknown),
        }
    }

    /// The first no decides, whatever else is unknown.
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::decided_by(Truth::No, Truth::Yes, parts)
    }

    /// The first yes decides, whatever else is unknown.
    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::decided_by(Truth::Yes, Truth::No, parts)
    }

    fn decided_by(decisive: Truth, other: Truth, parts: impl IntoIterator<Item = Self>) -> Self {
        let parts: Vec<Self> = parts.into_iter().collect();
        let first = |truth| parts.iter().find(|part| part.truth == truth).cloned();
        first(decisive).or_else(|| first(Truth::Unknown)).unwrap_or_else(|| {
            let reasons = parts.iter().map(|part| part.why.as_str()).filter(|why| !why.is_empty());
            Self { truth: other, why: reasons.collect::<Vec<_>>().join("; ") }
        })
    }
}

pub(super) fn not_run(id: CheckId) -> Answer {
    Answer::unknown(format!("{id} was not run"))
}
