//! Where the witness's key comes from: a file, or else a variable.

use std::{ffi::OsString, path::Path, sync::OnceLock};

use sandaudit_witness::Key;

use crate::{
    files,
    outcome::{Failure, Result},
};

const VARIABLE: &str = "SANDAUDIT_WITNESS_KEY";

static VALUE: OnceLock<Option<OsString>> = OnceLock::new();

/// Takes the variable out of the environment, so that no sandbox inherits it or reads it in `/proc`.
/// It must come before any thread.
pub fn withdraw_variable() {
    VALUE.get_or_init(|| sandaudit_sys::environment::take(VARIABLE));
}

/// Reads the flag's file once, so that it may be a pipe, or else takes the variable. An empty
/// variable is an error, since that is how a missing secret looks in CI.
pub fn find(flag: &str, file: Option<&Path>) -> Result<Option<Key>> {
    let key = match (file, VALUE.get().and_then(Option::as_ref)) {
        (Some(path), _) => files::read_for(flag, path, Key::read)?,
        (None, Some(value)) => value
            .to_string_lossy()
            .parse()
            .map_err(|error| Failure::usage(format!("{VARIABLE}: {error}")))?,
        (None, None) => return Ok(None),
    };
    Ok(Some(key))
}
