//! What code a hosted sandbox takes.

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    Python,
    Sh,
}

impl Language {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Python => "py",
            Self::Sh => "sh",
        }
    }
}

/// What one call of the sandbox takes and gives.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Terms {
    pub language: Language,
    /// Bytes of code.
    pub most_code: Option<usize>,
    /// Bytes of output.
    pub most_output: usize,
}

impl Terms {
    pub fn new(language: Language) -> Self {
        Self { language, most_code: None, most_output: 16 << 10 }
    }
}
