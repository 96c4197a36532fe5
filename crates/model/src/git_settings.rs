//! The paths in a git configuration file that lead to more for git to run. See git-config(1).

use std::path::{Component, Path, PathBuf};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct GitSettings {
    /// Each `core.hooksPath`.
    pub hooks: Vec<PathBuf>,
    /// Each `include.path` and `includeIf.*.path`, whatever its condition.
    pub includes: Vec<PathBuf>,
}

pub fn parse(text: &str) -> GitSettings {
    let (mut settings, mut section) = (GitSettings::default(), String::new());
    let text = text.replace("\\\r\n", "").replace("\\\n", "");
    for mut line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((header, rest)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
            (section, line) = (header.trim().to_ascii_lowercase(), rest);
        }
        let Some((key, value)) = line.split_once('=') else { continue };
        let list = match (section.split(' ').next(), &*key.trim().to_ascii_lowercase()) {
            (Some("core"), "hookspath") => &mut settings.hooks,
            (Some("include" | "includeif"), "path") => &mut settings.includes,
            _ => continue,
        };
        list.extend(Some(unquoted(value)).filter(|path| !path.is_empty()).map(PathBuf::from));
    }
    settings
}

fn unquoted(value: &str) -> String {
    let (mut plain, mut is_quoted, mut characters) = (String::new(), false, value.trim().chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' => plain.extend(characters.next()),
            '#' | ';' if !is_quoted => break,
            _ => plain.push(character),
        }
    }
    plain.trim_end().to_owned()
}

/// Removes `.` and `..` from an absolute path that need not exist.
pub fn normalized(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hooks_and_includes_are_found_in_every_spelling() {
        let text = "\u{feff}[Core] HooksPath = \"my #hooks\" ; why\r\n\
            [remote \"a\"]\n\tpath = other\n# hookspath = no\n\
            [includeIf \"gitdir:~/w/\"]\n\tpath = ../a\\\nb\n[include]\npath=~/c\n";
        let settings = parse(text);
        assert_eq!(settings.hooks, [Path::new("my #hooks")]);
        assert_eq!(settings.includes, ["../ab", "~/c"].map(Path::new));
    }
}
