//! Kubernetes' way to write an amount.

use sandaudit_model::Resource;
use serde_json::Value;

/// Reads `500m`, `1.5Gi`, `1e3` or a plain number, in the resource's own unit.
pub fn parse_quantity(resource: Resource, quantity: &Value) -> Option<u64> {
    let text = quantity.as_str().map_or_else(|| quantity.to_string(), str::to_owned);
    let digits = text.trim_end_matches(|it: char| it.is_ascii_alphabetic());
    let power = |letter: &str| ["K", "M", "G", "T", "P", "E"].iter().position(|it| *it == letter);
    let (above, below) = match &text[digits.len()..] {
        "" => (1.0, 1.0),
        "n" => (1.0, 1e9),
        "u" => (1.0, 1e6),
        "m" => (1.0, 1e3),
        "k" => (1e3, 1.0),
        suffix => match suffix.strip_suffix('i') {
            Some(letter) => (1024f64.powi(power(letter)? as i32 + 1), 1.0),
            None => (1e3f64.powi(power(suffix)? as i32 + 1), 1.0),
        },
    };
    let unit = if resource == Resource::Cpu { 1000.0 } else { 1.0 };
    let amount = digits.parse::<f64>().ok()? * unit * above / below;
    (amount >= 0.0).then(|| amount.round() as u64)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_is_read() {
        for (resource, quantity, amount) in [
            (Resource::Cpu, json!("500m"), Some(500)),
            (Resource::Cpu, json!(1.1), Some(1100)),
            (Resource::Memory, json!("1.5Gi"), Some(3 << 29)),
            (Resource::Memory, json!("2M"), Some(2_000_000)),
            (Resource::Memory, json!("12e3"), Some(12_000)),
            (Resource::Memory, json!("1GB"), None),
            (Resource::Memory, json!("-1"), None),
            (Resource::Memory, json!(null), None),
        ] {
            assert_eq!(parse_quantity(resource, &quantity), amount, "{quantity}");
        }
    }
}
