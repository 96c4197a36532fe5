//! Opens a JSON file that sandaudit wrote for itself.

use sandaudit_model::{secrets::Redactor, text};
use serde::de::DeserializeOwned;

/// `name` is `ticket` or the like. The file's key `sandaudit_NAME` holds its format.
pub(crate) fn parse<T: DeserializeOwned>(
    bytes: &[u8],
    name: &str,
    format: u64,
) -> Result<T, String> {
    let text = text::decode(bytes).map_err(|error| error.to_string())?;
    let unfit = |error: serde_json::Error| {
        format!(
            "it is not a whole {name}: {}",
            Redactor::default().parser_error(&error.to_string())
        )
    };
    let value: serde_json::Value = serde_json::from_str(&text).map_err(unfit)?;
    match value[format!("sandaudit_{name}")].as_u64() {
        Some(found) if found == format => serde_json::from_value(value).map_err(unfit),
        Some(other) => Err(format!("its format is {other}, and this sandaudit reads {format}")),
        None => Err(format!("it is not a {name}")),
    }
}
