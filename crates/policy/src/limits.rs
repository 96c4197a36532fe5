//! How large a policy may be.

use sandaudit_model::Demands;

pub const LARGEST_FILE: u64 = 1 << 20;
/// In one list, or under `[checks]`.
pub(crate) const MAX_ENTRIES: usize = 2000;
/// The TOML parser's own limit.
const MAX_DEPTH: usize = 80;
/// The lists go to the probe in one argument, which Linux holds to 128 KiB.
const MAX_LISTS_BYTES: usize = 64 << 10;
const MAX_PATTERN: usize = 100;
const MAX_WILDCARDS: usize = 8;

pub(crate) fn too_many() -> String {
    format!("this has more than the limit of {MAX_ENTRIES} entries")
}

/// Names the limit, if that is what the parser's message is about.
pub(crate) fn too_deep(message: &str) -> Option<String> {
    message
        .contains("recursion")
        .then(|| format!("this is nested deeper than the limit of {MAX_DEPTH} levels"))
}

pub(crate) fn check_pattern(text: &str) -> Result<(), String> {
    if text.len() > MAX_PATTERN || text.matches('*').count() > MAX_WILDCARDS {
        return Err(format!(
            "this pattern is past the limit of {MAX_PATTERN} characters and {MAX_WILDCARDS} wildcards"
        ));
    }
    Ok(())
}

pub(crate) fn check_lists(demands: &Demands) -> Result<(), String> {
    if serde_json::to_vec(demands).is_ok_and(|json| json.len() > MAX_LISTS_BYTES) {
        return Err(format!(
            "the paths, endpoints and variables together are larger than the limit of {} KiB",
            MAX_LISTS_BYTES >> 10
        ));
    }
    Ok(())
}
