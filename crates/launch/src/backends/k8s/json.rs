//! Reading JSON that has no type of its own.

/// The items of a JSON list, or none if it is anything else.
pub(super) fn items(list: &serde_json::Value) -> impl Iterator<Item = &serde_json::Value> + Clone {
    list.as_array().into_iter().flatten()
}

/// A JSON string, or the empty one.
pub(super) fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}
