//! What an audit must not show: of its arguments, of its env files and of this process's variables.

use std::{fs::File, io::Read, path::Path};

use sandaudit_launch::process::bounded::Resolver;
use sandaudit_model::secrets::Redactor;

use crate::Audit;

const MAX_ENV_FILE: u64 = 1 << 20;

/// Hides the secrets among these arguments and this process's variables.
pub fn redactor(arguments: &[String]) -> Redactor {
    let variables = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()));
    Redactor::knowing(variables, arguments)
}

impl Audit<'_> {
    /// `words` are run in the sandbox, besides the target's own arguments.
    pub(crate) fn redactor(&self, words: &[String]) -> Redactor {
        let options = self.target.run_line().into_iter().flat_map(|line| line.options);
        let paths = options.filter(|option| option.name == "--env-file").filter_map(|it| it.value);
        let resolver = Resolver::new(self.timeout, &self.cancel);
        let files =
            paths.filter_map(|path| Some((read_env_file(Path::new(&path), &resolver)?, path)));
        let redactor = redactor(&[self.target.arguments(), words].concat());
        files.fold(redactor, |redactor, (text, path)| redactor.with_env_file(&path, &text))
    }
}

/// A pipe is left for the engine to read. Without the file, the engine's complaint about it is
/// still redacted, and only lacks the line's number.
fn read_env_file(path: &Path, resolver: &Resolver) -> Option<String> {
    let path = resolver.real_path(path).ok().filter(|path| path.is_file())?;
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_ENV_FILE).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
