//! Opens a JSON file that sandaudit wrote for itself.

use sandaudit_model::{secrets::Redactor, text};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{Error, Result};

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Kind {
    Recording,
    Ticket,
}

/// The keys that give a file's kind and format. The rest is skipped: as a tree, JSON can take a
/// hundred times its size.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct Formats {
    sandaudit_recording: Option<u64>,
    sandaudit_ticket: Option<u64>,
}

/// `origin` is the hint for a file of another kind.
pub(crate) fn parse<T: DeserializeOwned>(
    bytes: &[u8],
    kind: Kind,
    format: u64,
    origin: &str,
) -> Result<T> {
    let text = text::decode(bytes).map_err(Error::usage)?;
    let unfit = |error: serde_json::Error| {
        let cause = Redactor::default().parser_error(&error.to_string());
        let hint = if error.is_eof() { "it was cut short: copy it again" } else { origin };
        Error::usage(format!("it is not a whole {kind}: {cause}")).with_hint(hint)
    };
    // serde would take a list's items for the keys' values.
    let formats = match text.trim_start().starts_with('[') {
        true => Formats::default(),
        false => serde_json::from_str(&text).map_err(unfit)?,
    };
    let found = match kind {
        Kind::Recording => formats.sandaudit_recording,
        Kind::Ticket => formats.sandaudit_ticket,
    };
    match found {
        Some(found) if found == format => serde_json::from_str(&text).map_err(unfit),
        Some(other) => {
            let cause = format!("its format is {other}, and this sandaudit reads {format}");
            Err(Error::usage(cause).with_hint("upgrade sandaudit"))
        }
        None => Err(Error::usage(format!("it is not a {kind}")).with_hint(origin)),
    }
}
