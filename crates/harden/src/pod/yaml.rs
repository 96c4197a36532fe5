//! Writes YAML the way that manifests are written.

use serde_json::Value;

/// What says which thing a map is about comes first.
const LEADING: [&str; 6] = ["apiVersion", "kind", "metadata", "name", "mountPath", "devicePath"];
/// Kubernetes reads YAML 1.1, where these are not text.
const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

pub(super) fn document(value: &Value) -> String {
    lines(value).into_iter().map(|line| line + "\n").collect()
}

fn lines(value: &Value) -> Vec<String> {
    match value {
        Value::Object(map) if !map.is_empty() => {
            let mut fields: Vec<_> = map.iter().collect();
            let place = |key: &str| LEADING.iter().position(|it| *it == key).unwrap_or(usize::MAX);
            fields.sort_by_key(|(key, _)| place(key));
            fields.into_iter().flat_map(|(key, value)| field(key, value)).collect()
        }
        Value::Array(items) if !items.is_empty() => {
            let marked = |(at, line)| format!("{} {line}", if at == 0 { '-' } else { ' ' });
            items.iter().flat_map(|item| lines(item).into_iter().enumerate().map(marked)).collect()
        }
        Value::String(text) => vec![scalar(text)],
        other => vec![other.to_string()],
    }
}

fn field(key: &str, value: &Value) -> Vec<String> {
    let (key, below) = (scalar(key), lines(value));
    let is_block = value.as_object().is_some_and(|map| !map.is_empty())
        || value.as_array().is_some_and(|items| !items.is_empty());
    match is_block {
        true => {
            let indented = below.iter().map(|line| format!("  {line}"));
            [format!("{key}:")].into_iter().chain(indented).collect()
        }
        false => vec![format!("{key}: {}", below.concat())],
    }
}

fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic() || "/$".contains(c))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "/$._-".contains(c))
        && !KEYWORDS.contains(&text.to_ascii_lowercase().as_str());
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    if is_word || ["m", "Ki", "Mi", "Gi", "Ti"].contains(&unit) {
        return text.to_owned();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        ' '..='~' => c.to_string(),
        _ => format!("\\U{:08x}", u32::from(c)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_could_be_read_as_something_else_is_quoted() {
        for text in ["", "1", "1e3", "No", "null", "a: b", "a #b", "-a", "*a", ".inf"] {
            assert_eq!(scalar(text), format!("\"{text}\""));
        }
        assert_eq!(scalar("a\n\"\u{2028}"), r#""a\U0000000a\"\U00002028""#);
        for text in ["/tmp", "256Mi", "500m", "$patch", "app.kubernetes.io/name"] {
            assert_eq!(scalar(text), text);
        }
    }
}
