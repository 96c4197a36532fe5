//! Keeps the command line and the environment out of what this program says on standard error.

use std::sync::LazyLock;

use sandaudit_model::secrets::Redactor;

pub static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
    let arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let arguments: Vec<String> = arguments.collect();
    sandaudit_audit::redactor(&arguments).quoting(&arguments)
});
