//! Resource limits, as read inside a sandbox or from outside it.

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[strum(serialize_all = "lowercase")]
pub enum Resource {
    /// In bytes.
    Memory,
    /// In bytes.
    Swap,
    /// In millicores.
    #[strum(to_string = "CPU")]
    Cpu,
    Processes,
}

impl Resource {
    pub fn amount(self, value: u64) -> String {
        match self {
            Self::Memory | Self::Swap => bytes(value),
            Self::Cpu if value == 1000 => "1 core".to_owned(),
            Self::Cpu => format!("{} cores", value as f64 / 1000.0),
            Self::Processes => value.to_string(),
        }
    }
}

/// How the evidence ends for a tmpfs that only a limit on memory would bound.
pub const UNSIZED_TMPFS: &str = "it is in memory, with no size and no limit that counts it";

/// One reading of one limit. `source` names the file, call or setting that gave it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ceiling {
    #[default]
    Unread,
    Unlimited {
        source: String,
    },
    At {
        value: u64,
        source: String,
    },
}

impl Ceiling {
    pub fn at(value: u64, source: impl Into<String>) -> Self {
        Self::At { value, source: source.into() }
    }

    pub fn value(&self) -> Option<u64> {
        match self {
            Self::At { value, .. } => Some(*value),
            _ => None,
        }
    }

    /// The reading that binds when both apply. Of two equal ones, the first.
    pub fn tighter(self, other: Self) -> Self {
        let rank = |ceiling: &Self| match ceiling {
            Self::At { value, .. } => (0, *value),
            Self::Unlimited { .. } => (1, 0),
            Self::Unread => (2, 0),
        };
        if rank(&other) < rank(&self) { other } else { self }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub memory: Ceiling,
    pub swap: Ceiling,
    pub cpu: Ceiling,
    pub processes: Ceiling,
}

impl Limits {
    pub fn of(&self, resource: Resource) -> &Ceiling {
        match resource {
            Resource::Memory => &self.memory,
            Resource::Swap => &self.swap,
            Resource::Cpu => &self.cpu,
            Resource::Processes => &self.processes,
        }
    }
}

/// Formats a size in binary units, such as `1.5 GiB`.
pub fn bytes(value: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = value.checked_ilog(1024).unwrap_or(0);
    let tenths = (u128::from(value) * 10 + (1 << (10 * power)) / 2) >> (10 * power);
    let unit = UNITS[power as usize];
    match tenths % 10 {
        0 => format!("{} {unit}", tenths / 10),
        fraction => format!("{}.{fraction} {unit}", tenths / 10),
    }
}

/// Reads `512m`, `512 MiB`, `512Mi` or `0.5gb`. As for Docker, every unit is a power of 1024.
pub fn parse_bytes(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) =
        text.split_at(text.find(|c: char| c.is_alphabetic()).unwrap_or(text.len()));
    let letter = ["ib", "i", "b"].iter().find_map(|end| unit.strip_suffix(end)).unwrap_or(unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == letter)?;
    let value = number.trim().replace('_', "").parse::<f64>().ok()? * 1024_f64.powi(power as i32);
    (0.0..1e18).contains(&value).then_some(value as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_people_write_them() {
        let sizes = [0, 1023, 128 << 20, 1536 << 20, u64::MAX].map(bytes);
        assert_eq!(sizes, ["0 B", "1023 B", "128 MiB", "1.5 GiB", "16 EiB"]);
        for text in ["512m", "512 MiB", "512Mi", "0.5gb", " 524288K", "536870912"] {
            assert_eq!(parse_bytes(text), Some(512 << 20), "{text}");
        }
        assert_eq!(["", "-1m", "1,5g", "2 gigs", "nan"].map(parse_bytes), [None; 5]);
    }
}
