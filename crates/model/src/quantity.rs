//! Kubernetes quantities, such as `500m`, `1Gi` and `1e3`.

use serde_json::Value;

use crate::Resource;

const BINARY: [(&str, u32); 6] =
    [("Ei", 60), ("Pi", 50), ("Ti", 40), ("Gi", 30), ("Mi", 20), ("Ki", 10)];
const DECIMAL: [(&str, i32); 10] = [
    ("n", -9),
    ("u", -6),
    ("m", -3),
    ("", 0),
    ("k", 3),
    ("M", 6),
    ("G", 9),
    ("T", 12),
    ("P", 15),
    ("E", 18),
];

/// Parses a quantity into bytes or millicores, rounded up as Kubernetes does.
pub fn amount(resource: Resource, quantity: &Value) -> Option<u64> {
    let text = quantity.as_str().map_or_else(|| quantity.to_string(), String::from);
    let text = text.trim().trim_start_matches('+');
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, suffix) = text.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let (shift, power) = scale(suffix)?;
    let unit = if resource == Resource::Cpu { 3 } else { 0 };
    let power = power.saturating_add(unit).saturating_sub(fraction.len().try_into().ok()?);
    let (digits, factor) =
        (digits.saturating_mul(1 << shift), 10_u128.saturating_pow(power.unsigned_abs()));
    let amount = if power < 0 { digits.div_ceil(factor) } else { digits.saturating_mul(factor) };
    Some(amount.try_into().unwrap_or(u64::MAX))
}

pub fn spell(resource: Resource, amount: u64) -> String {
    match resource {
        Resource::Cpu if amount.is_multiple_of(1000) => (amount / 1000).to_string(),
        Resource::Cpu => format!("{amount}m"),
        _ => {
            let fits = |(_, shift): &(&str, u32)| amount.trailing_zeros() >= *shift;
            let (unit, shift) = BINARY.into_iter().find(fits).unwrap_or_default();
            format!("{}{unit}", amount >> shift)
        }
    }
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    let binary = BINARY.iter().find(|(unit, _)| *unit == suffix).map(|(_, shift)| (*shift, 0));
    let decimal = DECIMAL.iter().find(|(unit, _)| *unit == suffix).map(|(_, power)| (0, *power));
    binary.or(decimal).or_else(|| Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_notation_is_read_and_rounded_up() {
        let cores = [json!("500m"), json!(0.5), json!("5e-1"), json!("+.5"), json!("499001u")];
        assert_eq!(cores.map(|text| amount(Resource::Cpu, &text)), [Some(500); 5]);
        for (text, bytes) in [
            ("1Gi", 1 << 30),
            ("1.5Ki", 1536),
            ("1G", 1_000_000_000),
            ("1e3", 1000),
            ("1E3", 1000),
            ("1E", 1_000_000_000_000_000_000),
            ("500m", 1),
            ("1e99", u64::MAX),
        ] {
            assert_eq!(amount(Resource::Memory, &json!(text)), Some(bytes), "{text}");
        }
        for bad in [json!(""), json!("1g"), json!("-1"), json!("1.2.3"), json!("Gi"), json!(null)] {
            assert_eq!(amount(Resource::Memory, &bad), None, "{bad}");
        }
    }

    #[test]
    fn amounts_are_spelt_exactly() {
        let sizes = [1 << 30, 1536 << 20, 1000].map(|size| spell(Resource::Memory, size));
        assert_eq!(sizes, ["1Gi", "1536Mi", "1000"]);
        assert_eq!([500, 2000].map(|share| spell(Resource::Cpu, share)), ["500m", "2"]);
    }
}
