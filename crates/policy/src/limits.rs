//! How large a policy may be.

use sandaudit_model::Demands;

pub const LARGEST_FILE: u64 = 1 << 20;
/// In one list, or under `[checks]`.
pub(crate) const MOST_ENTRIES: usize = 2000;
/// The TOML parser's own limit.
const DEEPEST: usize = 80;
/// The lists go to the probe in one argument, which Linux holds to 128 KiB.
const LARGEST_LISTS: usize = 64 << 10;
const LONGEST_PATTERN: usize = 100;
const MOST_WILDCARDS: usize = 8;

pub(crate) fn too_many() -> String {
    format!("this has more than the limit of {MOST_ENTRIES} entries")
}

/// Names the limit, if that is what the parser's message is about.
pub(crate) fn too_deep(message: &str) -> Option<String> {
    message
        .contains("recursion")
        .then(|| format!("this is nested deeper than the limit of {DEEPEST} levels"))
}

pub(crate) fn check_pattern(text: &str) -> Result<(), String> {
    if text.len() > LONGEST_PATTERN || text.matches('*').count() > MOST_WILDCARDS {
        return Err(format!(
            "this pattern is past the limit of {LONGEST_PATTERN} characters and {MOST_WILDCARDS} wildcards"
        ));
    }
    Ok(())
}

pub(crate) fn check_lists(demands: &Demands) -> Result<(), String> {
    if serde_json::to_vec(demands).is_ok_and(|json| json.len() > LARGEST_LISTS) {
        return Err(format!(
            "the paths, endpoints and variables together are larger than the limit of {} KiB",
            LARGEST_LISTS >> 10
        ));
    }
    Ok(())
}
