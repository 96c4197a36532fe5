//! Makes a recording fit to leave the machine.

use std::collections::BTreeSet;

use sandaudit_model::{Subject, secrets::Redactor};
use serde_json::Value;

use crate::{Recording, reach::USUAL_VARIABLES};

/// What stands for any variable that the host has too, and for any other.
const SHARED_VARIABLE: &str = "SHARED";
const OWN_VARIABLE: &str = "OWN";

impl Recording {
    /// Passes every sentence through `prose`, and every path and name through `names`. `None` if a
    /// secret is part of something that cannot be rewritten, such as an address.
    pub fn redacted(&self, names: &Redactor, prose: &Redactor) -> Option<Self> {
        let mut copy = self.clone();
        copy.forget_variables();
        let mut json = serde_json::to_value(copy).ok()?;
        rewrite(&mut json, false, &|text, is_prose| match is_prose {
            true => prose.message(text),
            false => names.message(text),
        });
        serde_json::from_value(json).ok()
    }

    /// A variable's name can itself be a secret, and only whether the host shares it matters.
    fn forget_variables(&mut self) {
        let hosts =
            std::mem::replace(&mut self.view.host.variables, [SHARED_VARIABLE.into()].into());
        for seen in self.observations.values_mut().chain(&mut self.host_settings).flatten() {
            let Subject::Variables(names) = &mut seen.subject else { continue };
            let unusual = names.iter().filter(|name| !USUAL_VARIABLES.contains(&name.as_str()));
            let kinds: BTreeSet<_> = unusual
                .map(|name| if hosts.contains(name) { SHARED_VARIABLE } else { OWN_VARIABLE })
                .collect();
            *names = kinds.into_iter().map(Into::into).collect();
        }
    }
}

/// Works on the JSON, so that a field which is added later cannot be forgotten.
fn rewrite(value: &mut Value, is_detail: bool, shown: &dyn Fn(&str, bool) -> String) {
    let is_path = |text: &str| text.starts_with('/');
    match value {
        Value::String(text) => {
            *text = shown(text, is_detail || text.contains(' ') && !is_path(text))
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, false, shown)),
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                rewrite(&mut field, key == "detail", shown);
                fields.insert(if is_path(&key) { shown(&key, false) } else { key }, field);
            }
        }
        _ => {}
    }
}
