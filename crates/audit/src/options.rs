//! Which of an engine's options lets in a variable or a device.

use std::collections::BTreeMap;

use sandaudit_launch::{RunOption, Target};
use sandaudit_model::{CheckId, ItemKind, Mark, Observation, Subject};

/// Options that pass variables without naming them.
const VARIABLE_SOURCES: [&str; 3] = ["--env-file", "--env-host", "--secret"];
const DEVICE_SOURCES: [&str; 3] = ["--device", "--gpus", "--privileged"];

/// Adds the option to each item that has one. Only `docker run` and its like have options.
pub(crate) fn attribute(seen: &mut BTreeMap<CheckId, Vec<Observation>>, target: &Target) {
    let Some(line) = target.run_line() else { return };
    for observation in seen.values_mut().flatten() {
        let Some(mark) = &mut observation.trace.item else { continue };
        mark.option = match (mark.kind, &observation.subject) {
            (ItemKind::Variable, Subject::Variables(names)) => {
                Some(of_variable(&line.options, names))
            }
            (ItemKind::Device | ItemKind::Accelerator, _) => of_device(&line.options, mark),
            _ => None,
        };
    }
}

/// Empty if no option passes it, so that it is the image's.
fn of_variable(options: &[RunOption], names: &[String]) -> String {
    let names_it = |option: &&RunOption| {
        let pattern = option.value.as_deref().and_then(|value| value.split('=').next());
        ["-e", "--env"].contains(&option.name.as_str())
            && pattern.is_some_and(|it| names.iter().any(|name| sandaudit_model::glob(it, name)))
    };
    let may_pass_it = |option: &&RunOption| VARIABLE_SOURCES.contains(&option.name.as_str());
    let option = options.iter().find(names_it).or_else(|| options.iter().find(may_pass_it));
    option.map(|option| option.name.clone()).unwrap_or_default()
}

fn of_device(options: &[RunOption], mark: &Mark) -> Option<String> {
    let given = |name: &&&str| options.iter().any(|option| option.name == **name);
    let name = DEVICE_SOURCES
        .iter()
        .filter(|name| mark.kind == ItemKind::Accelerator || **name != "--gpus")
        .rfind(given);
    name.filter(|_| mark.host_path.is_none()).map(|name| (*name).to_owned())
}
