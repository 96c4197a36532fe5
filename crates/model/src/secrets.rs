//! Recognises secrets by name and by shape, so that they can be reported and never shown.

mod assignments;
mod clients;
mod command;
#[doc(hidden)]
pub mod content;
#[doc(hidden)]
pub mod files;
mod formats;
mod loose;
mod names;
mod naming;
mod output;
#[doc(hidden)]
pub mod patterns;
mod placeholders;
mod quotes;
mod randomness;
mod redact;
mod rigor;
mod rules;
mod shapes;
mod values;
mod variables;
mod words;

#[doc(hidden)]
pub use command::{Purpose, Syntax};
pub use loose::{by_shape, classify, in_command};
#[doc(hidden)]
pub use names::{is_variable_name, shown_name};
#[doc(hidden)]
pub use output::shown_prose;
pub use redact::Redactor;
pub(crate) use shapes::without_tokens;
#[doc(hidden)]
pub use variables::Environment;

/// Stands in the place of what is not shown.
#[doc(hidden)]
pub const HIDDEN: &str = "[hidden]";
