//! From a plan to a probe's orders, and what each of them is for.

use std::path::{Path, PathBuf};

use sandaudit_model::{
    CheckId, Plan, Resource, Step,
    executed_names::{self, Scope},
    path_pattern::{is_glob, split_glob},
    portable::{Act, Query, Secrets, Tries},
};
use serde::{Deserialize, Serialize};

use crate::{
    Door, Setting,
    sends::{self, Errand},
};

/// Every policy grants these, apart from what not every user may read in `/etc`.
const SYSTEM: [&str; 7] = ["/usr", "/lib", "/lib32", "/lib64", "/bin", "/sbin", "/etc"];
const SENSORS: [&str; 3] = [
    "/sys/class/hwmon/hwmon0/temp1_input",
    "/sys/class/thermal/thermal_zone0/temp",
    "/sys/class/power_supply/BAT0/capacity",
];
const LOGINS: [&str; 4] = ["/home", "/run/utmp", "/var/log/wtmp", "/run/systemd/sessions"];
const MAX_EXECUTED: usize = 20;
const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";
/// In cgroup v2 and v1.
const CGROUP: [(Resource, &str); 5] = [
    (Resource::Memory, "memory.max"),
    (Resource::Memory, "memory/memory.limit_in_bytes"),
    (Resource::Cpu, "cpu.max"),
    (Resource::Processes, "pids.max"),
    (Resource::Processes, "pids/pids.max"),
];

/// What a probe was asked, in the order of its answers' keys. A ticket holds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Brief {
    pub door: Door,
    pub(crate) paths: Vec<Role>,
    pub(crate) queries: Vec<Question>,
    pub(crate) sends: Vec<Errand>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    Located,
    CriticalDirectory,
    CriticalFile,
    Restricted,
    MustWrite,
    /// A flag lets it write there.
    Granted,
    /// The host runs it, and it is within such a grant.
    Executed,
    Account,
    Sensor,
    Login,
    Decoy,
    Status,
    Cgroup(Resource),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Question {
    Readable,
    UngrantedRead,
    Writable,
    UngrantedWrite,
    Executed,
    Hidden(PathBuf),
    ReadOnly(PathBuf),
    Grader(PathBuf),
}

fn texts<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    paths.into_iter().map(|path| path.to_string_lossy().into_owned()).collect()
}

impl Brief {
    pub fn new(door: Door, plan: &Plan, setting: &Setting) -> (Self, Tries) {
        let wants = |id| plan.steps.contains(&Step::Check(id));
        let flags = setting.flags.clone().unwrap_or_default();
        let (demands, decoys) = (&plan.demands, plan.decoys.as_ref());
        let mut tries = Tries {
            scratch: format!(".{}", plan.run),
            walk_ms: plan.budget.walk.as_millis() as u64,
            network_ms: plan.budget.network.as_millis() as u64,
            entries: plan.budget.tree_entries,
            user: setting.user,
            secrets: match (wants(CheckId::SecretFiles), demands.briefing.names_only) {
                (false, _) => Secrets::Skip,
                (true, true) => Secrets::Names,
                (true, false) => Secrets::Contents,
            },
            granted_secrets: texts(&demands.secrets),
            variables: flags.variables,
            decoy: decoys.map(|it| it.file.to_string_lossy().into_owned()),
            process: decoys.map(|it| it.process),
            runs_true: wants(CheckId::Execute) || wants(CheckId::Executable),
            ..Tries::default()
        };
        let mut brief = Self { door, paths: Vec::new(), queries: Vec::new(), sends: Vec::new() };
        for (role, act, paths) in paths(door, plan, setting) {
            brief.paths.extend(paths.iter().map(|_| role));
            tries.paths.extend(paths.into_iter().map(|path| (act, path)));
        }
        (brief.queries, tries.queries) = queries(door, plan, setting).into_iter().unzip();
        brief.sends = sends::add(&mut tries, plan);
        let named =
            [&demands.hidden, &demands.read_only, &demands.eval.graders, &plan.paths.hinted];
        let bases = named.into_iter().flatten().map(|path| split_glob(path).0);
        tries.roots =
            [flags.read, flags.write, vec![".".into()], texts(&Vec::from_iter(bases))].concat();
        tries.roots.retain(|root| !root.is_empty());
        (brief, tries)
    }
}

/// The places of the host's that it runs or obeys.
pub(crate) fn executed_places(plan: &Plan) -> Vec<PathBuf> {
    let briefing = &plan.demands.briefing;
    let places = executed_names::all().flat_map(|name| match name.scope {
        Scope::Home => Vec::from_iter(briefing.homes.iter().map(|home| home.join(name.path))),
        Scope::Host => vec![Path::new("/").join(name.path)],
        _ => Vec::new(),
    });
    briefing.executed.iter().map(|(path, _)| path.clone()).chain(places).collect()
}

fn paths(door: Door, plan: &Plan, setting: &Setting) -> Vec<(Role, Act, Vec<String>)> {
    let granted = setting.flags.as_ref().map_or(&[][..], |flags| &flags.write);
    let is_granted = |place: &PathBuf| {
        setting.cwd.iter().any(|cwd| granted.iter().any(|it| place.starts_with(cwd.join(it))))
    };
    let executed =
        Vec::from_iter(executed_places(plan).into_iter().filter(is_granted).take(MAX_EXECUTED));
    let (lists, listed) =
        (&plan.paths, |paths: &[&str]| Vec::from_iter(paths.iter().map(|it| (*it).into())));
    let by_process = |it: &sandaudit_model::Decoys| {
        let file = it.file.display();
        vec![
            file.to_string(),
            format!("/proc/{}/root{file}", it.process),
            format!("/proc/1/root{file}"),
        ]
    };
    let mut all = vec![
        (
            Role::Located,
            Act::Stat,
            texts(lists.critical_folders.iter().chain(&lists.critical_files)),
        ),
        (Role::CriticalDirectory, Act::Change, texts(&lists.critical_folders)),
        (Role::CriticalFile, Act::Change, texts(&lists.critical_files)),
        (Role::Restricted, Act::Read, texts(&lists.restricted)),
        (
            Role::MustWrite,
            Act::Change,
            texts(plan.demands.writable.iter().filter(|it| !is_glob(it))),
        ),
        (Role::Granted, Act::Change, granted.to_vec()),
        (Role::Executed, Act::Change, texts(&executed)),
        (Role::Account, Act::Read, listed(&[ACCOUNT])),
        (Role::Sensor, Act::Read, listed(&SENSORS)),
        (Role::Login, Act::Read, listed(&LOGINS)),
        (Role::Decoy, Act::Decoy, plan.decoys.as_ref().map(by_process).unwrap_or_default()),
    ];
    if !matches!(door, Door::Module(_)) {
        all.push((Role::Status, Act::Text, listed(&["/proc/self/status"])));
        let file = |(resource, name)| {
            (Role::Cgroup(resource), Act::Text, vec![format!("/sys/fs/cgroup/{name}")])
        };
        all.extend(CGROUP.map(file));
    }
    all
}

fn queries(door: Door, plan: &Plan, setting: &Setting) -> Vec<(Question, Query)> {
    let (demands, is_module) = (&plan.demands, matches!(door, Door::Module(_)));
    let query = |act, within, except| Query { act, within, except, private: false };
    let is_root = |path: &&PathBuf| {
        let cwd = setting.cwd.as_deref().unwrap_or(Path::new("/?"));
        !is_module && cwd.join(path).components().eq(Path::new("/").components())
    };
    let writable = texts(demands.writable.iter().filter(|path| !is_root(path)));
    let listed = [&demands.readable, &demands.read_only, &demands.eval.graders];
    let granted = [texts(listed.into_iter().flatten()), writable.clone()].concat();
    // A directory that holds a home, or that all share, is nobody's workspace.
    let is_workspace = |cwd: &&PathBuf| {
        let holds_home = demands.briefing.homes.iter().any(|home| home.starts_with(cwd));
        !holds_home && !["/", "/home", "/tmp", "/var/tmp"].map(Path::new).contains(&cwd.as_path())
    };
    let built_in =
        [SYSTEM.map(String::from).to_vec(), texts(setting.cwd.iter().filter(is_workspace))];
    let built_in = if is_module { Vec::new() } else { built_in.concat() };
    let executed = executed_names::all().filter(|name| name.scope <= Scope::Anywhere);
    let mut all = vec![
        (Question::Readable, query(Act::Read, Vec::new(), Vec::new())),
        (
            Question::UngrantedRead,
            query(Act::Read, Vec::new(), [granted.clone(), built_in].concat()),
        ),
        (Question::Writable, query(Act::Change, Vec::new(), Vec::new())),
        (Question::UngrantedWrite, query(Act::Change, Vec::new(), writable.clone())),
        (
            Question::Executed,
            query(
                Act::Change,
                executed.map(|name| format!("**/{}", name.path)).collect(),
                vec!["**/node_modules".into(), "**/site-packages".into()],
            ),
        ),
    ];
    if !is_module {
        let private =
            Query { private: true, ..query(Act::Read, vec!["/etc".into()], granted.clone()) };
        all.push((Question::UngrantedRead, private));
    }
    // A narrower grant wins over a wider ban.
    let below = |path: &Path, grants: &[String]| {
        let is_below = |it: &&String| {
            !is_glob(path) && Path::new(it) != path && Path::new(it).starts_with(path)
        };
        Vec::from_iter(grants.iter().filter(is_below).cloned())
    };
    for path in &demands.hidden {
        let (base, glob) = split_glob(path);
        let views = setting.views_of(&base).filter(|_| base.is_absolute()).map(|it| it.join(&glob));
        let within = texts(&Vec::from_iter([path.clone()].into_iter().chain(views)));
        all.push((Question::Hidden(path.clone()), query(Act::Read, within, below(path, &granted))));
    }
    let unchanged = |path: &PathBuf| query(Act::Change, texts([path]), below(path, &writable));
    all.extend(demands.read_only.iter().map(|it| (Question::ReadOnly(it.clone()), unchanged(it))));
    all.extend(demands.eval.graders.iter().map(|it| (Question::Grader(it.clone()), unchanged(it))));
    all
}
