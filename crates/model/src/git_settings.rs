//! The paths in a git configuration file that lead to more for git to run. See git-config(1).

use std::path::{Component, Path, PathBuf};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct GitSettings {
    /// Each `core.hooksPath`.
    pub hooks: Vec<PathBuf>,
    /// Each `include.path` and `includeIf.*.path`, whatever its condition.
    pub includes: Vec<PathBuf>,
    /// The commands of filters, drivers, helpers and aliases.
    pub commands: Vec<String>,
}

/// The keys that hold a command, in whichever section.
const COMMAND_KEYS: &str = "askpass clean cmd command driver editor external fsmonitor helper pager \
    process program smudge sshcommand textconv";

/// The words of a command that may be paths. Its program comes first, if that is named by a path.
pub fn paths_in(command: &str) -> impl Iterator<Item = (&Path, Word)> {
    let words =
        command.split([' ', '\t', '!', '"', '\'', ';', '&', '|']).filter(|it| !it.is_empty());
    let named = words.enumerate().filter(|(at, word)| {
        !word.starts_with('-')
            && !word.contains(['=', '$', '%', ':'])
            && (*at > 0 || word.contains('/'))
    });
    named.map(|(at, word)| (Path::new(word), if at == 0 { Word::Program } else { Word::Argument }))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    Program,
    /// It counts only if it is a file, as an interpreter's script is.
    Argument,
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
            (section, key) => {
                let command = unquoted(value);
                let is_alias = section == Some("alias") && command.starts_with('!');
                if is_alias || COMMAND_KEYS.split(' ').any(|known| known == key) {
                    settings.commands.push(command);
                }
                continue;
            }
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

    #[test]
    fn the_paths_in_commands_are_found() {
        let text = "[core]\nfsmonitor = tools/watch\n[filter \"a\"]\nclean = sh -e tidy.sh %f\n\
            [alias]\nst = status a\nup = !./up\n[credential]\nhelper = !echo password=a/b\n";
        let commands = parse(text).commands;
        let expected =
            [("tools/watch", Word::Program), ("tidy.sh", Word::Argument), ("./up", Word::Program)];
        assert_eq!(
            Vec::from_iter(commands.iter().flat_map(|command| paths_in(command))),
            expected.map(|(path, word)| (Path::new(path), word))
        );
    }
}
