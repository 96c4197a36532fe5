//! The options that pass a device or a GPU.

use std::path::Path;

/// Whether a value of `--device`, `HOST[:INSIDE][:PERMISSIONS]`, puts a node at `path`.
pub(crate) fn passes(value: &str, path: &Path) -> bool {
    let inside = value.split(':').take(2).filter(|field| field.starts_with('/')).last();
    inside.is_some_and(|inside| path.starts_with(inside))
}

/// Whether a value of `--device` is a CDI name, such as `nvidia.com/gpu=all`.
pub(crate) fn is_cdi(value: &str) -> bool {
    !value.starts_with('/') && value.contains('=')
}
