//! The files that a command in a sandbox's settings would run on the host.

use std::path::{Path, PathBuf};

use serde_json::Value;

const ENDINGS: [&str; 11] =
    ["bash", "cjs", "jar", "js", "mjs", "pl", "ps1", "py", "rb", "sh", "ts"];
/// The next operand of one of these is run, whatever it is called.
const RUNNERS: [&str; 13] = [
    ".", "bash", "dash", "env", "exec", "node", "perl", "python", "python3", "ruby", "sh",
    "source", "zsh",
];
const IMPLIED: [(&str, &str); 6] = [
    ("bun", "package.json"),
    ("just", "justfile"),
    ("make", "Makefile"),
    ("npm", "package.json"),
    ("pnpm", "package.json"),
    ("yarn", "package.json"),
];

/// A command is a line, a list of words, or several of those by name.
pub(crate) fn line_of(command: &Value) -> String {
    match command {
        Value::String(text) => text.clone(),
        Value::Array(words) => Vec::from_iter(words.iter().map(line_of)).join(" "),
        Value::Object(all) => Vec::from_iter(all.values().map(line_of)).join(" & "),
        _ => String::new(),
    }
}

/// What a line that starts in `dir` may run. What those files run in turn is not followed.
pub(crate) fn run_by(line: &str, dir: &Path) -> Vec<PathBuf> {
    let (mut files, mut dir) = (Vec::new(), dir.to_owned());
    let home = std::env::home_dir().unwrap_or_default();
    for command in line.split([';', '&', '|', '\n', '(', ')', '`']) {
        let words = command.split([' ', '\t', '"', '\'']);
        let is_operand =
            |word: &&str| !word.is_empty() && !word.starts_with('-') && !word.contains('=');
        let mut before = "exec";
        for word in words.filter(is_operand) {
            let path = word.strip_prefix("~/").map_or_else(|| dir.join(word), |it| home.join(it));
            let name = word.rsplit('/').next().unwrap_or(word);
            let is_script = path.extension().is_some_and(|it| ENDINGS.iter().any(|end| it == *end));
            let implied = IMPLIED.iter().find(|(program, _)| *program == name);
            files.extend(implied.map(|(_, file)| dir.join(file)));
            match before {
                "cd" => dir = path,
                "exec" if !word.contains('/') => {}
                _ if is_script || RUNNERS.contains(&before) => files.push(path),
                _ => {}
            }
            before = name;
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_runs_its_programs_and_scripts_and_not_its_data() {
        for (line, files) in [
            ("A=b tools/up --fast data.txt", "/w/tools/up"),
            ("/bin/bash -e prepare && cp .env.example .env", "/bin/bash /w/prepare"),
            ("uv run server.py", "/w/server.py"),
            ("cd web; npm run setup | tee log", "/w/web/package.json"),
            ("touch .env", ""),
        ] {
            let found = run_by(line, "/w".as_ref());
            assert_eq!(found, Vec::from_iter(files.split_whitespace().map(PathBuf::from)));
        }
    }
}
