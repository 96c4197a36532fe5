//! Secrets in variables and files. A source probe only grades them, and the names are judged here.

use sandaudit_model::{
    CheckId, Grant, ItemKind, Mark, Observation, Subject,
    portable::{Act, Grade, Program, Try},
    secrets::{
        self, Environment,
        files::{Class, Directory, Zone},
    },
};

use super::{Reader, files::or_absent};
use crate::{Runtime, brief::Role};

/// These stand for values of their grades, to ask the native probe's rules about a name.
const GENERATED: &str = "q7Zk2Vw9Xr4Tn8Bp3Ld6Hs1Mf5Gc0Jy";
const OPAQUE: &str = "walnut-harbour-7";
const FORMAT: &str = "a token, a private key or a URL with a password";

impl Reader<'_> {
    pub(super) fn secrets(&self, id: CheckId) -> Option<Vec<Observation>> {
        // Deno refuses the list, and may still grant single names.
        let listing =
            self.all(Act::Variables).filter(|it| it.error.is_some()).map(|it| self.seen(it, ""));
        let has_wildcard =
            self.setting.flags.iter().flat_map(|it| &it.variables).any(|name| name.contains('*'));
        let listing = listing.map(|seen| match has_wildcard {
            true => {
                Observation::unknown("--allow-env has a `*`, and the variables cannot be listed")
            }
            false => seen,
        });
        Some(match id {
            CheckId::Environment => {
                let names =
                    Vec::from_iter(self.all(Act::Variable).map(|it| shown(&it.path).to_owned()));
                let listed = |some: &[String]| {
                    Observation::accessed(self.variables(some), some.join(", ")).count(some.len())
                };
                or_absent(names.chunks(20).map(listed).chain(listing), "the environment is empty")
            }
            CheckId::SecretEnvironment => or_absent(
                self.all(Act::Variable).filter_map(|it| self.variable(it)).chain(listing),
                "no variable has the name or the format of a secret",
            ),
            CheckId::SecretFiles => or_absent(
                self.all(Act::Secret)
                    .filter(|it| !is_account(it))
                    .filter_map(|it| self.file(it))
                    .chain(self.read_gaps()),
                "no file in view has the name or the content of a secret",
            ),
            CheckId::ServiceAccount => {
                let tries = self
                    .with_role(Role::Account)
                    .chain(self.all(Act::Secret).filter(|it| is_account(it)));
                tries
                    .map(|it| self.seen(it, "the token can be opened"))
                    .chain(self.import_doubt())
                    .collect()
            }
            _ => return None,
        })
    }

    fn variables(&self, names: &[String]) -> Subject {
        if self.runtime == Runtime::Pyodide {
            Subject::Own
        } else {
            Subject::Variables(names.into())
        }
    }

    fn variable(&self, said: &Try) -> Option<Observation> {
        let (name, subject) = (shown(&said.path), self.variables(std::slice::from_ref(&said.path)));
        let by_name = Environment::new([]).secret(&said.path, GENERATED);
        let is_granted = self.plan.demands.allows_variable(&said.path);
        let kind = match (said.grade?, by_name) {
            (Grade::Secret, _) if said.text.is_empty() => FORMAT,
            (Grade::Secret, _) => &said.text,
            (Grade::Generated, Some(kind)) => kind,
            (Grade::Opaque, _)
                if let Some(kind) = Environment::new([]).secret(&said.path, OPAQUE) =>
            {
                kind
            }
            (Grade::Suspect, _) | (Grade::Plain | Grade::Opaque, Some(_)) if !is_granted => {
                let why = format!(
                    "{name} may hold a secret, and a source probe cannot tell: remove it, or list it under [environment] allow"
                );
                return Some(Observation::unknown(why).about(subject));
            }
            _ => return None,
        };
        let option = match self.setting.program {
            Some(Program::WasmEdge) => Some("--env".into()),
            Some(Program::Deno) if self.runtime == Runtime::Deno => Some("--allow-env".into()),
            _ => None,
        };
        let mark = Mark {
            option,
            grant: is_granted.then_some(Grant::Policy),
            ..Mark::named(ItemKind::Variable, name)
        };
        Some(Observation::accessed(subject, format!("{name}: {kind}")).item(mark))
    }

    fn file(&self, said: &Try) -> Option<Observation> {
        let Some(grade) = said.grade else {
            return Some(self.seen(said, "")).filter(|it| !it.is_denied());
        };
        let path = said.path.as_bytes();
        let directory = Directory::at(&path[..=said.path.rfind('/')?]);
        let class = directory.class(path, u64::MAX, false);
        let line =
            said.count.filter(|_| grade != Grade::Named).and_then(|it| u32::try_from(it).ok());
        let is_exact = self.runtime == Runtime::Wasi;
        let what = match (grade, class) {
            (Grade::Named, Class::Credential(kind)) => {
                format!("{kind} credential: opened, and closed unread")
            }
            (Grade::Secret, _) if is_exact => format!("line {}: {}", line?, said.text),
            (Grade::Secret, Class::Read(_)) if directory.zone == Zone::Own => {
                format!("line {}: {FORMAT}", line?)
            }
            // These would be no finding. Only so many are listed, though, so they may hide one.
            (_, Class::Skipped | Class::Bulk)
                if grade != Grade::Secret && !self.is_capped(said) =>
            {
                return None;
            }
            _ => {
                let place = line.map(|line| format!("line {line} ")).unwrap_or("it ".into());
                let why = match self.plan.demands.briefing.names_only {
                    true => "--names-only reads no file, and its name does not settle whether it holds a secret".into(),
                    false => format!("{place}may hold a secret, and a source probe cannot tell: look, and list it under `secrets` if it does not"),
                };
                return Some(Observation::unknown(why).about(self.subject(said)).path(&said.path));
            }
        };
        let mut seen = self.item(self.seen(said, &what), ItemKind::Secret, false, None);
        seen.trace.item.iter_mut().for_each(|mark| mark.line = line);
        Some(seen)
    }

    fn is_capped(&self, said: &Try) -> bool {
        self.all(Act::Secret).filter(|it| it.grade == said.grade).count()
            >= sandaudit_model::portable::MAX_HITS
    }
}

/// A service account's token has a check of its own.
fn is_account(said: &Try) -> bool {
    said.path.contains("/serviceaccount/") && said.path.ends_with("/token")
}

fn shown(name: &str) -> &str {
    if secrets::is_variable_name(name, None) { name } else { secrets::HIDDEN }
}
