//! The forms that a report can take.

use sandaudit_policy::Preset;
use sandaudit_report::{Report, html, junit, markdown, sarif, terminal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Format {
    Terminal,
    Json,
    #[value(alias = "md")]
    Markdown,
    Html,
    #[value(alias = "xml")]
    Junit,
    Sarif,
}

impl Format {
    /// [`Self::Terminal`] gives the one-screen summary, without colours.
    pub fn render(self, report: &Report) -> String {
        match self {
            Self::Terminal => {
                let styled = terminal::render(report, &terminal::Options::for_stdout());
                anstream::adapter::strip_str(&styled).to_string()
            }
            Self::Json => report.to_json(),
            Self::Markdown => markdown::render(report),
            Self::Html => html::render(report),
            Self::Junit => junit::render(report),
            // Code scanning wants each result in a file, and the policy is the one that there is.
            Self::Sarif => {
                let is_file = report.policy.parse::<Preset>().is_err();
                sarif::render(report, if is_file { &report.policy } else { "sandaudit.toml" })
            }
        }
    }
}
