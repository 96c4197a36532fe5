//! How far an item's name can be relied on.

use sandaudit_model::secrets::HIDDEN;

/// Replaces the parts of a name that differ at each run and mean nothing.
pub fn stable_name(name: &str) -> String {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    // What /proc/PID/fd shows for a file that has no path, as in `pipe:[8412]`.
    if let Some((kind, inode)) = name.strip_suffix(']').and_then(|rest| rest.rsplit_once(":["))
        && is_number(inode)
        && !kind.contains('/')
    {
        return format!("{kind}:[INODE]");
    }
    // The kernel names an autobound socket with five hexadecimal digits.
    let is_autobound = |id: &str| id.len() == 5 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    if name.strip_prefix('@').is_some_and(is_autobound) {
        return "@AUTOBIND".to_owned();
    }
    // The kubelet keeps a volume's files in a directory such as `..2026_01_31_09_00_00.123`.
    let is_kubelets = |part: &str| {
        let stamp = part.strip_prefix("..").unwrap_or_default();
        stamp.matches('_').count() == 5 && stamp.split(['_', '.']).all(is_number)
    };
    let mut parts: Vec<&str> = Vec::new();
    for part in name.split('/') {
        parts.push(match parts.as_slice() {
            ["", "proc"] | ["", "proc", "PID", "task"] if is_number(part) => "PID",
            ["", "dev", "pts"] if is_number(part) => "N",
            _ if is_kubelets(part) => "..data",
            _ => part,
        });
    }
    parts.join("/")
}

/// Whether a name is the real one, and prints as it is: not redacted, cut short or decoded lossily.
pub(super) fn is_exact(name: &str) -> bool {
    let is_printable = |character: char| {
        character.is_ascii_graphic() || character == ' ' || character.is_alphanumeric()
    };
    !name.is_empty()
        && !name.contains(HIDDEN)
        && !name.ends_with("...")
        && name.chars().all(is_printable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_without_meaning_are_replaced() {
        for (first, second, is_same) in [
            ("pipe:[1]", "pipe:[22]", true),
            ("pipe:[1]", "socket:[1]", false),
            ("/w/a:[1]", "/w/a:[2]", false),
            ("/proc/1/task/2/environ", "/proc/30/task/40/environ", true),
            ("/proc/1/fd/3", "/proc/1/fd/4", false),
            ("/w/proc/1", "/w/proc/2", false),
            ("/dev/pts/0", "/dev/pts/7", true),
            ("/dev/nvidia0", "/dev/nvidia1", false),
            ("@0001f", "@a03b2", true),
            ("@agent", "@other", false),
            ("/s/..2026_01_31_09_00_00.12/token", "/s/..2026_02_01_10_30_00.7/token", true),
        ] {
            assert_eq!(stable_name(first) == stable_name(second), is_same, "{first} and {second}");
        }
    }
}
