//! The sandbox programs that have words of their own for a fix.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sandbox {
    Bubblewrap,
    Codex,
    Srt,
    ClaudeCode,
    DevContainer,
    Firejail,
    Flatpak,
    Systemd,
    Apptainer,
    Nsjail,
    Minijail,
}

impl Sandbox {
    /// By a program's name or path, or by the first word of a script.
    pub fn named(word: &str) -> Option<Self> {
        Some(match word.split_whitespace().next()?.rsplit('/').next()? {
            name if name.starts_with("bwrap") => Self::Bubblewrap,
            "codex" => Self::Codex,
            "srt" => Self::Srt,
            "claude-code" => Self::ClaudeCode,
            "devcontainer" => Self::DevContainer,
            "firejail" => Self::Firejail,
            "flatpak" | "flatpak-spawn" => Self::Flatpak,
            "systemd-run" => Self::Systemd,
            "apptainer" | "singularity" => Self::Apptainer,
            "nsjail" => Self::Nsjail,
            "minijail0" => Self::Minijail,
            _ => return None,
        })
    }

    /// The one that confines what a command line runs, and its place in the line. `systemd-run`
    /// often only gives another its limits.
    pub fn in_command(words: &[String]) -> Option<(usize, Self)> {
        let all = || words.iter().enumerate().filter_map(|(at, it)| Some((at, Self::named(it)?)));
        let is_path_of_option = |at: usize| at > 0 && words[at].starts_with('/');
        all().find(|(at, it)| *it != Self::Systemd && !is_path_of_option(*at)).or(all().next())
    }
}

#[cfg(test)]
mod tests {
    use super::{Sandbox::*, *};

    #[test]
    fn the_program_that_confines_is_recognised() {
        for (line, expected) in [
            ("env|-i|/usr/bin/bwrap|--ro-bind|/opt/codex|/opt/codex", Some(Bubblewrap)),
            ("systemd-run|--scope|firejail|--quiet", Some(Firejail)),
            ("systemd-run|-p|A=b|--working-directory|/srv/codex", Some(Systemd)),
            ("sh|-c|nsjail -Mo {probe}", Some(Nsjail)),
            ("unshare|--net", None),
        ] {
            let words = Vec::from_iter(line.split('|').map(String::from));
            assert_eq!(Sandbox::in_command(&words).map(|found| found.1), expected, "{line}");
        }
    }
}
