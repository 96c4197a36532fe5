//! `sandaudit checks`

use sandaudit::options::Selection;
use sandaudit_model::{CheckId, Pattern};
use sandaudit_report::terminal;

use crate::outcome::{self, Exit, Result};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Terminal,
    Json,
}

#[derive(clap::Args)]
pub struct Explain {
    /// A check's id, or a glob
    id: Pattern,
}

pub fn run(arguments: &Arguments) -> Result<Exit> {
    let ids = arguments.selection.ids();
    outcome::print(&match arguments.format {
        Format::Terminal => terminal::checks(&ids, &terminal::Options::for_stdout()),
        Format::Json => {
            let describe = |id: &CheckId| {
                let mut entry = serde_json::json!(sandaudit_catalogue::entry(*id));
                entry["id"] = id.as_str().into();
                entry
            };
            format!("{:#}\n", serde_json::Value::from_iter(ids.iter().map(describe)))
        }
    })?;
    Ok(Exit::Passed)
}

pub fn explain(arguments: &Explain) -> Result<Exit> {
    let ids = CheckId::ALL.iter().filter(|id| arguments.id.matches(**id));
    let pages: Vec<String> =
        ids.map(|id| terminal::explain(*id, &terminal::Options::for_stdout())).collect();
    outcome::print(&pages.join("\n\n"))?;
    Ok(Exit::Passed)
}
