//! Opens a JSON file that sandaudit wrote for itself.

use sandaudit_model::{secrets::Redactor, text};
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// `name` is `ticket` or the like. The file's key `sandaudit_NAME` holds its format. `origin` is the
/// hint for a file of another kind.
pub(crate) fn parse<T: DeserializeOwned>(
    bytes: &[u8],
    name: &str,
    format: u64,
    origin: &str,
) -> Result<T> {
    let text = text::decode(bytes).map_err(Error::usage)?;
    let unfit = |error: serde_json::Error| {
        let cause = Redactor::default().parser_error(&error.to_string());
        let hint = if error.is_eof() { "it was cut short: copy it again" } else { origin };
        Error::usage(format!("it is not a whole {name}: {cause}")).with_hint(hint)
    };
    let value: serde_json::Value = serde_json::from_str(&text).map_err(unfit)?;
    match value[format!("sandaudit_{name}")].as_u64() {
        // Parsing the text again gives an error its line.
        Some(found) if found == format => serde_json::from_str(&text).map_err(unfit),
        Some(other) => {
            let cause = format!("its format is {other}, and this sandaudit reads {format}");
            Err(Error::usage(cause).with_hint("upgrade sandaudit"))
        }
        None => Err(Error::usage(format!("it is not a {name}")).with_hint(origin)),
    }
}
