//! What the command line of gVisor's kernel says of it.

use sandaudit_model::view::Passes;

/// Whether a command line is that of gVisor's kernel with setuid and setgid bits switched off.
/// runsc passes on each flag that differs from its default.
pub(crate) fn ignores_setuid(words: &[String]) -> bool {
    let allows = |word: &String| {
        let flag = word.trim_start_matches('-');
        flag.starts_with("allow-suid") && flag != "allow-suid=false"
    };
    words.first().is_some_and(|name| name == "runsc-sandbox") && !words.iter().any(allows)
}

/// `None` unless the command line is that of gVisor's kernel.
pub(crate) fn passes(words: &[String]) -> Option<Passes> {
    let has =
        |flags: &[&str]| words.iter().any(|word| flags.contains(&word.trim_start_matches('-')));
    let sockets = ["host-uds=open", "host-uds=all", "fsgofer-host-uds", "fsgofer-host-uds=true"];
    (words.first()? == "runsc-sandbox")
        .then(|| Passes { sockets: has(&sockets), fifos: has(&["host-fifo=open"]) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_runsc_without_the_flag_ignores_setuid() {
        let ignores = |line: &str| ignores_setuid(&Vec::from_iter(line.split(' ').map(Into::into)));
        assert!(ignores("runsc-sandbox --root=/run/x boot"));
        assert!(ignores("runsc-sandbox --allow-suid=false boot"));
        assert!(!ignores("runsc-sandbox --allow-suid=true boot"));
        assert!(!ignores("runsc-sandbox -allow-suid boot"));
        assert!(!ignores("qemu-system-x86_64 boot"));
    }
}
