//! What the user sees while an audit runs.

use anstyle::AnsiColor;
use indicatif::{ProgressBar, ProgressStyle};
use sandaudit::Notice;
use sandaudit_model::command_log;

use crate::outcome;

/// The bar draws only on a terminal, and goes when this is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start() -> Self {
        let style = ProgressStyle::with_template("{pos}/{len} {wide_msg}");
        // The log would be drawn over.
        let bar = if command_log::is_enabled() {
            ProgressBar::hidden()
        } else {
            ProgressBar::no_length()
        };
        Self(bar.with_style(style.expect("the template is valid")))
    }

    pub fn show(&self, notice: Notice) {
        let announce =
            |label, text| self.0.suspend(|| outcome::remark(AnsiColor::Yellow, label, text));
        match &notice {
            Notice::Planned(checks) => {
                self.0.set_length(*checks as u64);
                self.0.set_position(0);
            }
            Notice::Nodes(nodes) => {
                self.0.set_length(*nodes as u64);
                self.0.set_message("nodes");
            }
            Notice::Node(name) => {
                self.0.inc(1);
                self.0.set_message(format!("nodes, the last {}", name.escape_default()));
                self.count_in_log();
            }
            Notice::Trying(text) => announce("trying", text),
            Notice::Check(id) => {
                self.0.inc(1);
                self.0.set_message(id.as_str());
            }
            Notice::Testing(text) => announce("testing", text),
            Notice::Entrypoint => announce(
                "note",
                "the entrypoint runs first, with the container's real mounts and network. If it is \
                 the job itself, pass --skip-entrypoint",
            ),
            Notice::Warning(text) => announce("warning", text),
            Notice::Instruction(text) => announce("waiting", text),
            _ => {}
        }
    }

    /// Where there is no bar, as in a CronJob's log, each tenth of the nodes gets a line.
    fn count_in_log(&self) {
        let (done, all) = (self.0.position(), self.0.length().unwrap_or(1).max(1));
        if self.0.is_hidden() && done * 10 / all != (done - 1) * 10 / all {
            outcome::remark(AnsiColor::Cyan, "done", &format!("{done} of {all} nodes"));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
