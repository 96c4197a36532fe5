//! Shell scripts that run at the remote end of a connection.

/// The words that run a script. It is put on one line, which any login shell can quote, so each
/// of its commands ends in a semicolon.
pub(crate) fn command(script: &str, arguments: impl IntoIterator<Item = String>) -> Vec<String> {
    let lines = script.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let start = ["sh".into(), "-c".into(), lines.collect::<Vec<_>>().join(" "), "sandaudit".into()];
    start.into_iter().chain(arguments).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_script_needs_quoting_that_login_shells_disagree_on() {
        for script in [
            include_str!("delivery.sh"),
            include_str!("../backends/ssh/survey.sh"),
            include_str!("../backends/hosted/companion.sh"),
        ] {
            let line = &super::command(script, [])[2];
            // The C shell expands `!` even in quotes, unless a space follows.
            assert!(!line.replace("! ", "").contains(['\'', '\\', '!', '\n']), "{line}");
        }
    }
}
