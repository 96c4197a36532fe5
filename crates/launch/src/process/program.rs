//! A sandbox's own program: where it is installed, and which version it is.

use std::{
    env,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use super::{
    executor::{self, Executor},
    session::Session,
};
use crate::{Error, Launched, Result};

/// Finds a program as a shell does.
pub fn find(program: &str) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    if program.contains('/') {
        return std::path::absolute(program).ok().filter(is_program);
    }
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(program)).find(is_program)
}

#[derive(Clone, Debug)]
pub(crate) struct Program {
    /// Its usual name.
    name: &'static str,
    /// The start of the versions that the tests run.
    tested: &'static str,
    /// As the user gave it.
    pub word: String,
    version: Arc<OnceLock<Option<String>>>,
}

impl Program {
    pub fn new(name: &'static str, tested: &'static str, given: Option<String>) -> Self {
        Self { name, tested, word: given.unwrap_or_else(|| name.into()), version: Arc::default() }
    }

    /// Its file, with no symlinks.
    pub fn path(&self, executor: Executor) -> Result<PathBuf> {
        let missing = || Error::MissingProgram(executor.redactor.name(&self.word));
        executor.canonicalize(&find(&self.word).ok_or_else(missing)?)?.ok_or_else(missing)
    }

    /// Asks once, however many launches follow.
    pub fn ask_version(&self, executor: Executor) -> Result<()> {
        if self.version.get().is_none() {
            let mut session = Session::start(executor::command(&self.word).arg("--version"))?;
            let printed = match executor.collect(self.name, "print its version", &mut session) {
                Err(Error::Engine { .. }) => Vec::new(),
                printed => printed?,
            };
            self.version.get_or_init(|| version_in(&String::from_utf8_lossy(&printed)));
        }
        Ok(())
    }

    /// Names it in the report, with a note if the tests have not run this version.
    pub fn describe(&self, state: &mut Launched) {
        let Self { name, tested, .. } = self;
        let version = self.version.get().and_then(Option::as_deref);
        let own = format!("{name} {}", version.unwrap_or("of an unknown version"));
        let rest = version.and_then(|version| version.strip_prefix(tested));
        if !rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.')) {
            state.note(format!(
                "This is {own}, and sandaudit is tested with {tested}. The results are what the probe \
                 saw, but the keys in a fix may differ."
            ));
        }
        state.outside.launcher = Some(own);
    }
}

fn version_in(printed: &str) -> Option<String> {
    let is_version = |word: &&str| {
        word.len() <= 32
            && word.starts_with(|first: char| first.is_ascii_digit())
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-+".contains(&byte))
    };
    printed.split_whitespace().find(is_version).map(String::from)
}

/// The package that a program's file belongs to, or else that file.
pub(crate) fn installation(program: &Path) -> PathBuf {
    // In npm's tree this is the scope, since a package for the platform may lie beside the main one.
    let is_top = |dir: &&Path| {
        dir.parent().is_some_and(|parent| parent.ends_with("node_modules"))
            || dir.join("codex-package.json").exists()
    };
    program.ancestors().find(is_top).unwrap_or(program).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_found_in_what_a_program_prints() {
        assert_eq!(version_in("codex-cli 0.177.3\n").as_deref(), Some("0.177.3"));
        assert_eq!(version_in("usage: srt 1\u{1b}[0m"), None);
    }

    #[test]
    fn only_a_programs_own_package_counts_as_its_installation() {
        let of = |path: &str| installation(path.as_ref());
        assert_eq!(of("/n/lib/node_modules/@a/b/bin/c.js"), Path::new("/n/lib/node_modules/@a"));
        assert_eq!(of("/nowhere/bin/codex"), Path::new("/nowhere/bin/codex"));
    }
}
