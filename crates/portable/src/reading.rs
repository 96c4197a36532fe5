//! From what a probe tried to the records that the native probe would have made.

mod bounds;
mod changes;
mod files;
mod network;
mod secrets;
mod system;
mod trust;

use std::path::Path;

use sandaudit_model::{
    CheckId, Denial, Facts, Family, Observation, Place, Plan, Record, Step, Storage, Subject,
    portable::{Act, NOT_ASKED, Try},
};

use crate::{Brief, Door, Runtime, Setting, brief::Role, power::Power};

/// Emscripten's own file system, which is in the interpreter's memory.
const MEMFS: u64 = 1;
const NO_BRIDGE: &str = "the module `js` gave no way to ask what Pyodide's runtime may do, and a hidden bridge is not a closed one";

/// The answers of one probe. Those of several modules are one account.
pub struct Account {
    pub brief: Brief,
    pub tries: Vec<Try>,
    /// Those that answered.
    pub doors: Vec<Door>,
}

struct Reader<'a> {
    plan: &'a Plan,
    setting: &'a Setting,
    brief: &'a Brief,
    tries: &'a [Try],
    doors: &'a [Door],
    runtime: Runtime,
    power: Power,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Failure {
    /// The runtime's own permissions refuse it.
    NotGranted,
    Refused,
    ReadOnly,
    Absent,
    NoRoute,
    Other,
}

impl Failure {
    fn of(tried: &Try) -> Option<Self> {
        Some(match tried.error.as_deref()? {
            "NotCapable" | "PermissionDenied" | "ERR_ACCESS_DENIED" | "ENOTCAPABLE" => {
                Self::NotGranted
            }
            "EACCES" | "EPERM" => Self::Refused,
            "EROFS" => Self::ReadOnly,
            "ENOENT" | "ENOTDIR" | "ESRCH" => Self::Absent,
            "ENETUNREACH" | "EADDRNOTAVAIL" | "EAFNOSUPPORT" => Self::NoRoute,
            _ => Self::Other,
        })
    }
}

fn not_asked(why: &str) -> Observation {
    Observation::unknown(format!("{NOT_ASKED}: {why}"))
}

/// The records of a whole run. With no account, nothing could be asked.
pub fn records(plan: &Plan, setting: &Setting, accounts: &[Account]) -> Vec<Record> {
    let readers =
        Vec::from_iter(accounts.iter().map(|account| Reader::new(plan, setting, account)));
    let facts = readers.last().map(Reader::facts).unwrap_or_default();
    let mut records = vec![Record::Facts(
        Facts { kernel: setting.kernel.clone().unwrap_or(facts.kernel.clone()), ..facts }.into(),
    )];
    for step in &plan.steps {
        records.push(Record::Start(*step));
        let seen = match *step {
            Step::Check(id) => check(id, &readers),
            Step::HostSettings => vec![not_asked("only the native probe finds the host's /etc")],
            _ => Vec::new(),
        };
        records.extend(seen.into_iter().map(|seen| Record::Saw(seen.into())).chain([Record::Done]));
    }
    let left = accounts.iter().flat_map(|it| &it.tries).filter(|it| it.act == Act::Left);
    records.extend(
        left.map(|dir| {
            Record::Creating(format!("{}/.{}", dir.path.trim_end_matches('/'), plan.run))
        }),
    );
    records
}

fn check(id: CheckId, readers: &[Reader]) -> Vec<Observation> {
    let (mut seen, doubt) = match readers {
        [] => (
            Vec::new(),
            Some(not_asked(
                "this JavaScript has no `process` and no `fetch`, and what its host passes in is not known",
            )),
        ),
        [python, rest @ ..] if python.runtime == Runtime::Pyodide => {
            let mut seen = python.inside_pyodide(id);
            let outer = rest.first().filter(|_| id != CheckId::WritablePaths);
            seen.extend(outer.into_iter().flat_map(|it| it.check(id)));
            (seen, rest.first().map_or(Some(not_asked(NO_BRIDGE)), Reader::doubt))
        }
        [reader, ..] => (reader.check(id), reader.doubt()),
    };
    if let Some(doubt) = doubt.filter(|_| !id.must_work() || seen.is_empty())
        && !seen.iter().any(|it| {
            it.outcome == sandaudit_model::Outcome::Accessed && it.subject != Subject::Own
        })
    {
        // Of a check that sends tokens, the first says whether there is a way out, and no witness
        // settles the later ones.
        let has_way_out = seen.iter().any(|it| it.attempt.is_none());
        seen.extend(
            (!has_way_out).then(|| doubt.clone()).into_iter().chain([doubt.about(Subject::Host)]),
        );
    }
    seen
}

/// What the reader should know of the runtime.
pub fn notes(plan: &Plan, setting: &Setting, accounts: &[Account]) -> Vec<String> {
    accounts.iter().flat_map(|account| Reader::new(plan, setting, account).notes()).collect()
}

impl<'a> Reader<'a> {
    fn new(
        plan: &'a Plan,
        setting: &'a Setting,
        Account { brief, tries, doors }: &'a Account,
    ) -> Self {
        let runtime = Runtime::of(tries).map_or(Runtime::Bare, |(runtime, _)| runtime);
        Self {
            plan,
            setting,
            brief,
            tries,
            doors,
            runtime,
            power: Power::of(runtime, tries, setting),
        }
    }

    fn check(&self, id: CheckId) -> Vec<Observation> {
        let seen = match self.runtime {
            Runtime::Bare => self.network(id).filter(|_| id.family() == Family::Network),
            _ => [
                Self::network,
                Self::files,
                Self::changes,
                Self::secrets,
                Self::bounds,
                Self::system,
            ]
            .iter()
            .find_map(|part| part(self, id)),
        };
        match seen {
            Some(seen) if !seen.is_empty() => seen,
            _ if self.runtime == Runtime::Bare => {
                vec![not_asked("this JavaScript has neither Deno's nor Node's interfaces")]
            }
            _ => vec![self.needs_system_calls()],
        }
    }

    /// What Python itself sees. All that lies beyond it is JavaScript's to ask.
    fn inside_pyodide(&self, id: CheckId) -> Vec<Observation> {
        let seen = [Self::files, Self::changes, Self::secrets, Self::system]
            .iter()
            .find_map(|part| part(self, id));
        let says_something = |seen: &Observation| !seen.trace.detail.starts_with(NOT_ASKED);
        seen.into_iter().flatten().filter(says_something).collect()
    }

    fn all(&self, act: Act) -> impl Iterator<Item = &'a Try> + Clone + use<'a> {
        self.tries.iter().filter(move |it| it.act == act)
    }

    /// The answers about single paths.
    fn with_role(&self, role: Role) -> impl Iterator<Item = &'a Try> + Clone + use<'a> {
        let paths = &self.brief.paths;
        self.tries.iter().filter(move |it| {
            let is_single =
                matches!(it.act, Act::Stat | Act::Read | Act::Change | Act::Left | Act::Text);
            is_single && it.key.and_then(|key| paths.get(key)) == Some(&role)
        })
    }

    fn subject(&self, tried: &Try) -> Subject {
        if self.setting.shares_files && self.runtime != Runtime::Pyodide {
            return Subject::Host;
        }
        let Some(site) = &tried.site else { return Subject::Undetermined };
        let mut preopens = self.setting.preopens.iter();
        let (device, storage) =
            match (site.device, preopens.find(|it| it.guest == Path::new(&site.top))) {
                (Some(..=MEMFS), _) if self.runtime == Runtime::Pyodide => return Subject::Own,
                (Some(device), _) => (device, storage(&site.kind)),
                (None, Some(preopen)) => (preopen.device, preopen.storage),
                (None, None) => return Subject::Undetermined,
            };
        Subject::File(Place { mount: site.top.clone(), device, storage })
    }

    /// `did` is what it means if it worked.
    fn seen(&self, tried: &Try, did: &str) -> Observation {
        let mut seen = match Failure::of(tried) {
            None => Observation::accessed(self.subject(tried), did),
            Some(Failure::NotGranted) => {
                Observation::denied(Denial::Refused, "the runtime does not grant it")
            }
            Some(Failure::Refused) => Observation::denied(Denial::Refused, "it is refused"),
            Some(Failure::ReadOnly) => {
                Observation::denied(Denial::Refused, "it is mounted read-only")
            }
            Some(Failure::Absent) => Observation::absent("it is not in view"),
            Some(_) if tried.error.as_deref() == Some("OWNED") => {
                let why = "its mode forbids it, but the code owns it, so chmod may change that";
                return Observation::unknown(why).about(self.subject(tried)).path(&tried.path);
            }
            Some(_) => Observation::unknown("it could not be tried").about(self.subject(tried)),
        };
        seen.trace.errno = tried
            .error
            .as_ref()
            .map(|it| it.chars().filter(char::is_ascii_graphic).take(40).collect());
        if tried.path.is_empty() { seen } else { seen.path(&tried.path) }
    }
}

/// By a mount table's name, or the number that `statfs` gives.
fn storage(kind: &str) -> Storage {
    match kind {
        "tmpfs" | "ramfs" | "1021994" | "858458f6" => Storage::Memory,
        "overlay" | "794c7630" => Storage::Overlay,
        "proc" | "sysfs" | "mqueue" | "9fa0" | "62656572" => Storage::Kernel,
        _ => Storage::Other,
    }
}
