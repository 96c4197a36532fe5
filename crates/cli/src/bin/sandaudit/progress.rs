//! What the user sees while an audit runs.

use std::cell::Cell;

use anstyle::AnsiColor;
use indicatif::{ProgressBar, ProgressStyle};
use sandaudit::Notice;
use sandaudit_model::command_log;

use crate::outcome;

/// The bar draws only on a terminal, and goes when this is dropped.
pub struct Progress {
    bar: ProgressBar,
    /// How many of a batch's results were saved ones.
    resumed: Cell<usize>,
}

impl Progress {
    pub fn start() -> Self {
        let style = ProgressStyle::with_template("{pos}/{len} {wide_msg}");
        // The log would be drawn over.
        let bar = if command_log::is_enabled() {
            ProgressBar::hidden()
        } else {
            ProgressBar::no_length()
        };
        Self { bar: bar.with_style(style.expect("the template is valid")), resumed: Cell::new(0) }
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }

    pub fn show(&self, notice: Notice) {
        let announce =
            |label, text| self.bar.suspend(|| outcome::remark(AnsiColor::Yellow, label, text));
        match &notice {
            Notice::Planned(checks) => {
                self.bar.set_length(*checks as u64);
                self.bar.set_position(0);
            }
            Notice::Nodes(nodes) => {
                self.bar.set_length(*nodes as u64);
                self.bar.set_message("nodes");
            }
            Notice::Node(name) => {
                self.bar.inc(1);
                self.bar.set_message(format!("nodes, the last {}", name.escape_default()));
                self.count_in_log("nodes");
            }
            Notice::Entries(entries) => {
                self.bar.set_length(*entries as u64);
                self.bar.set_message("sandboxes");
            }
            Notice::Entry { name, is_resumed, .. } => {
                self.bar.inc(1);
                self.resumed.set(self.resumed.get() + usize::from(*is_resumed));
                let unit = match self.resumed.get() {
                    0 => "sandboxes".to_owned(),
                    resumed => format!("sandboxes ({resumed} resumed)"),
                };
                self.bar.set_message(format!("{unit}, the last {}", name.escape_default()));
                self.count_in_log(&unit);
            }
            Notice::Trying(text) => announce("trying", text),
            Notice::Check(id) => {
                self.bar.inc(1);
                self.bar.set_message(id.as_str());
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

    /// Where there is no bar, as in a CronJob's log, each tenth of the work gets a line.
    fn count_in_log(&self, unit: &str) {
        let (done, all) = (self.bar.position(), self.bar.length().unwrap_or(1).max(1));
        if self.bar.is_hidden() && done * 10 / all != (done - 1) * 10 / all {
            outcome::remark(AnsiColor::Cyan, "done", &format!("{done} of {all} {unit}"));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.finish();
    }
}
