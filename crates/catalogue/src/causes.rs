//! The few causes behind many failing checks, and how to close each.

use std::{collections::BTreeMap, sync::LazyLock};

use sandaudit_model::{CheckId, Reach};
use serde::{Deserialize, Serialize};

use crate::{
    CauseId,
    dialect::{Dialect, PHRASEBOOKS},
};

static CAUSES: LazyLock<Vec<Cause>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        cause: Vec<Cause>,
    }
    let file: File =
        toml::from_str(include_str!("../data/causes.toml")).expect("the causes are valid");
    file.cause
});

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Cause {
    pub id: CauseId,
    pub title: String,
    pub why: String,
    pub checks: Vec<CheckId>,
    pub fix: Fix,
}

/// One fix, in each dialect that has words for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Fix {
    pub general: String,
    /// Flags of `docker run` and `podman run`.
    pub engine: Option<String>,
    pub compose: Option<String>,
    pub pod: Option<String>,
    pub bubblewrap: Option<String>,
    /// By the name of another sandbox, such as `codex`. A report holds only its own target's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sandboxes: BTreeMap<String, String>,
}

impl Fix {
    pub fn dialects(&self) -> impl Iterator<Item = (Dialect, &str)> {
        [
            (Dialect::General, Some(&self.general)),
            (Dialect::Engine, self.engine.as_ref()),
            (Dialect::Compose, self.compose.as_ref()),
            (Dialect::Pod, self.pod.as_ref()),
            (Dialect::Bubblewrap, self.bubblewrap.as_ref()),
        ]
        .into_iter()
        .chain(self.sandboxes.iter().filter_map(|(key, text)| {
            Some((PHRASEBOOKS.iter().find(|book| book.key == key)?.dialect, Some(text)))
        }))
        .filter_map(|(dialect, text)| Some((dialect, text?.as_str())))
    }

    pub fn spoken_in(&self, wanted: Dialect) -> &str {
        self.dialects()
            .find(|(dialect, _)| *dialect == wanted)
            .map_or(&self.general, |(_, text)| text)
    }
}

impl Cause {
    /// Its fix, with the words of every sandbox that has some for it.
    #[doc(hidden)]
    pub fn fix_everywhere(&self) -> Fix {
        PHRASEBOOKS.iter().fold(self.fix.clone(), |fix, book| self.adding(fix, book.dialect))
    }

    /// Its fix, with this dialect's words among the others.
    #[doc(hidden)]
    pub fn fix_for(&self, dialect: Dialect) -> Fix {
        self.adding(self.fix.clone(), dialect)
    }

    fn adding(&self, mut fix: Fix, dialect: Dialect) -> Fix {
        let book = dialect.phrasebook();
        let own =
            book.and_then(|it| Some((it.key.into(), it.phrases.causes.get(&self.id)?.clone())));
        fix.sandboxes.extend(own);
        fix
    }
}

impl CauseId {
    pub fn cause(self) -> &'static Cause {
        CAUSES.iter().find(|cause| cause.id == self).expect("every cause is described")
    }
}

/// What is behind a check. The same ability has another cause when it stays inside the sandbox.
pub fn cause_of(check: CheckId, reach: Option<Reach>) -> &'static Cause {
    let listed =
        CAUSES.iter().find(|cause| cause.checks.contains(&check)).expect("every check has a cause");
    match (listed.id, reach) {
        (CauseId::HostStorage, Some(Reach::Sandbox)) => CauseId::WritableRoot.cause(),
        (CauseId::HostFiles, Some(Reach::Sandbox)) if check != CheckId::HiddenPaths => {
            CauseId::Root.cause()
        }
        _ => listed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_check_has_exactly_one_cause() {
        let mut listed: Vec<CheckId> =
            CAUSES.iter().flat_map(|cause| cause.checks.clone()).collect();
        listed.sort();
        assert_eq!(listed, CheckId::ALL);
    }
}
