//! The options that the audit's container goes without, and what the report says of them.

use super::{LEFT_OUT, RunArguments, is_off};

impl RunArguments {
    /// Warns of `-e NAME` where this process has no such variable to pass on.
    pub fn unset_variables(&self) -> Option<String> {
        let variables = self.options.iter().filter(|it| ["-e", "--env"].contains(&it.0.as_str()));
        let names =
            variables.filter_map(|it| it.1.as_deref()).filter(|it| !it.contains(['=', '*']));
        let count = names.filter(|name| std::env::var_os(name).is_none()).count();
        (count > 0).then(|| {
            format!("Of the variables that `-e NAME` passes on, this shell lacks {count}, so what they would hold was not audited.")
        })
    }

    /// For the report: how the audit's container differs from the one that these arguments make.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.command.is_empty() {
            notes.push("The probe ran in place of the command after the image.".into());
        }
        let is_as_audited = |name: &str, value: Option<&str>| match name {
            "--rm" => !value.is_some_and(is_off),
            "--restart" => value == Some("no"),
            _ => false,
        };
        let is_lost = |name: &&str| self.has(name) && !is_as_audited(name, self.value(&[name]));
        let lost: Vec<&str> = LEFT_OUT.into_iter().filter(is_lost).collect();
        if !lost.is_empty() {
            notes.push(format!(
                "These options were left out: {}. The audit's container has a name of its own, \
                 runs once while attached, and is then removed.",
                lost.join(", ")
            ));
        }
        if self.value(&["--log-driver"]).is_some_and(|it| it.starts_with("passthrough")) {
            notes.push(
                "With this --log-driver the container gets its caller's own streams. Here those \
                 were pipes, so a terminal that it would be given is not in these results."
                    .into(),
            );
        }
        notes
    }
}
