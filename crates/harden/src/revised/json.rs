//! Edits JSON with comments, and keeps all else as it was typed.

use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstRootNode};
use serde_json::Value;

/// The byte order mark, which an edit keeps, and the rest.
pub(super) fn split_mark(text: &str) -> (&str, &str) {
    const BOM: &str = "\u{feff}";
    text.strip_prefix(BOM).map_or(("", text), |body| (BOM, body))
}

/// Text that does not parse is returned as it is.
pub(super) fn edit(text: &str, change: impl FnOnce(&CstObject)) -> String {
    let (mark, body) = split_mark(text);
    let Ok(root) = CstRootNode::parse(body, &Default::default()) else { return text.into() };
    change(&root.object_value_or_set());
    format!("{mark}{root}")
}

pub(super) fn parse(text: &str) -> Option<Value> {
    jsonc_parser::parse_to_serde_value(text, &Default::default()).ok()
}

pub(super) fn set(object: &CstObject, key: &str, value: impl Into<CstInputValue>) {
    match object.get(key) {
        Some(property) => property.set_value(value.into()),
        None => drop(object.append(key, value.into())),
    }
}

pub(super) fn remove(object: &CstObject, key: &str) {
    object.get(key).into_iter().for_each(|property| property.remove());
}

/// Appends a string, unless the list has it.
pub(super) fn add(list: &CstArray, text: &str) {
    if !list.elements().iter().any(|it| it.to_serde_value().is_some_and(|it| it == text)) {
        append(list, text.into());
    }
}

pub(super) fn append(list: &CstArray, value: CstInputValue) {
    list.append(value);
    if list.to_string().len() > 60 {
        list.ensure_multiline();
    }
}

pub(super) fn retain(list: &CstArray, keeps: impl Fn(&Value) -> bool) {
    for element in list.elements() {
        if element.to_serde_value().is_some_and(|value| !keeps(&value)) {
            element.remove();
        }
    }
}
