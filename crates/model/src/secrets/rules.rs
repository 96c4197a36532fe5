//! Reads the data files that hold the rules.

/// The lines that are neither empty nor comments.
pub(super) fn lines(file: &'static str) -> impl Iterator<Item = &'static str> + Clone {
    file.split('\n').filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The words of every line that starts with `label` and a space.
pub(super) fn list(file: &'static str, label: &str) -> Vec<&'static str> {
    let labelled = lines(file).filter_map(|line| line.strip_prefix(label)?.strip_prefix(' '));
    labelled.flat_map(|words| words.split(' ')).collect()
}
