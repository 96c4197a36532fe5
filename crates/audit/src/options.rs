//! Which of an engine's options lets in a variable or a device.

use std::collections::BTreeMap;

use sandaudit_launch::{RunOption, Target};
use sandaudit_model::{CheckId, ItemKind, Mark, Observation, Subject};

/// Options that pass variables without naming them.
const VARIABLE_SOURCES: [&str; 3] = ["--env-file", "--env-host", "--secret"];
const DEVICE_SOURCES: [&str; 3] = ["--device", "--gpus", "--privileged"];

/// The Dev Container CLI copies the container's variables into this.
const SYSTEM_VARIABLES: &str = "/etc/environment";

/// Adds the option to each item that has one.
pub(crate) fn attribute(seen: &mut BTreeMap<CheckId, Vec<Observation>>, target: &Target) {
    let Some(line) = target.run_line() else {
        return by_settings(seen, &target.own_files().variables);
    };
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

fn by_settings(seen: &mut BTreeMap<CheckId, Vec<Observation>>, variables: &[(String, &str)]) {
    let key_of = |seen: &Observation| {
        let Subject::Variables(names) = &seen.subject else { return None };
        seen.trace.item.as_ref()?;
        variables.iter().find(|(name, _)| names.contains(name)).map(|(_, key)| *key)
    };
    let copied = seen.values().flatten().filter_map(key_of).find(|key| *key == "containerEnv");
    for observation in seen.values_mut().flatten() {
        let is_copy = observation.trace.path.as_deref() == Some(SYSTEM_VARIABLES);
        let key = key_of(observation);
        if let Some(mark) = &mut observation.trace.item {
            let key = key.or(copied.filter(|_| is_copy && mark.kind == ItemKind::Secret));
            mark.option = key.map(Into::into).or(mark.option.take());
        }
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
