//! Changes as arguments of `bwrap`, which makes its mounts in their order.

use std::path::{Path, PathBuf};

use sandaudit_catalogue::Dialect;
use sandaudit_launch::{setup::Revision, without_probe};
use sandaudit_model::Resource;

use super::{Revisable, Revised, shown};
use crate::{
    Change, Configuration, Fix, Ids, Mount, Rule, Storage, change::is_shown, setup::holding,
};

const SWITCHES: [&str; 8] = [
    "--as-pid-1",
    "--assert-userns-disabled",
    "--clearenv",
    "--die-with-parent",
    "--disable-userns",
    "--level-prefix",
    "--new-session",
    "--share-net",
];
const PAIRS: [&str; 4] = ["--chmod", "--file", "--setenv", "--symlink"];
/// Where these are not symlinks into `/usr`, they are mounted too.
const BESIDE_USR: [&str; 5] = ["/bin", "/sbin", "/lib", "/lib32", "/lib64"];

/// An option and its values.
#[derive(Clone, PartialEq, Eq)]
struct Step(Vec<String>);

impl Step {
    fn new<const N: usize>(words: [&dyn AsRef<Path>; N]) -> Self {
        Self(words.map(|word| word.as_ref().to_string_lossy().into_owned()).into())
    }

    fn name(&self) -> &str {
        &self.0[0]
    }

    fn mount(&self) -> Option<Mount> {
        let storage = match self.name().trim_end_matches("-try") {
            "--bind" | "--ro-bind" | "--dev-bind" => Storage::Host(self.0.get(1)?.into()),
            "--tmpfs" | "--proc" | "--dev" | "--mqueue" => Storage::Memory,
            _ => return None,
        };
        let target = Path::new("/").join(self.0.last()?);
        Some(Mount { storage, target, read_only: self.name().starts_with("--ro") })
    }

    fn is_at(&self, path: &Path) -> bool {
        self.mount().is_some_and(|mount| mount.target == path)
    }
}

#[derive(Clone)]
pub(super) struct Bubblewrap {
    /// Up to and with `bwrap`.
    start: Vec<String>,
    steps: Vec<Step>,
    command: Vec<String>,
}

impl Bubblewrap {
    /// `at` is the place of `bwrap` among the words.
    pub fn new(words: &[String], at: usize) -> Self {
        let (start, mut rest) = words.split_at(at + 1);
        let mut steps = Vec::new();
        while let Some(name) = rest.first().filter(|it| it.starts_with("--") && it.len() > 2) {
            let values = match name.as_str() {
                name if SWITCHES.contains(&name) || name.starts_with("--unshare-") => 0,
                name if PAIRS.contains(&name) || name.contains("bind") => 2,
                "--overlay" => 3,
                _ => 1,
            };
            let step;
            (step, rest) = rest.split_at(rest.len().min(values + 1));
            steps.push(Step(step.into()));
        }
        Self { start: start.into(), steps, command: rest.into() }
    }

    fn has(&self, name: &str) -> bool {
        self.steps.iter().any(|step| step.name() == name)
    }

    fn add(&mut self, step: Step) {
        self.steps.extend((!self.steps.contains(&step)).then_some(step));
    }

    fn unshare(&mut self, option: &str) {
        if !self.has("--unshare-all") {
            self.add(Step::new([&option]));
        }
    }

    /// Puts a mount in the place of the one at its path, or else after the last that it is in.
    fn put(&mut self, step: Step) {
        let Some(Mount { target, .. }) = step.mount() else { return };
        let holds = |old: &Step| old.mount().is_some_and(|it| target.starts_with(it.target));
        match self.steps.iter().rposition(holds) {
            Some(at) if self.steps[at].is_at(&target) => self.steps[at] = step,
            at => self.steps.insert(at.map_or(0, |at| at + 1), step),
        }
    }

    /// The source is always a part of one of the `given` mounts.
    fn bind(&mut self, path: &Path, writable: bool, given: &[Mount]) {
        if let Some(source) = holding(given, path).and_then(|mount| mount.source_of(path)) {
            self.put(Step::new([&if writable { "--bind" } else { "--ro-bind" }, &source, &path]));
        }
    }

    fn show_only_the_system(&mut self) {
        let is_hosts_root =
            |step: &Step| step.is_at("/".as_ref()) && step.0[1] == "/" && step.0.len() == 3;
        let Some(at) = self.steps.iter().position(is_hosts_root) else { return };
        let whole = |dir: &&str| Step::new([&"--ro-bind", dir, dir]);
        let beside = BESIDE_USR.iter().filter(|dir| Path::new(dir).exists()).map(|dir| {
            let link: Option<PathBuf> = Path::new(dir).read_link().ok();
            link.map_or(whole(dir), |target| Step::new([&"--symlink", &target, dir]))
        });
        let own = [("--proc", "/proc"), ("--dev", "/dev"), ("--tmpfs", "/tmp")];
        let own = own.iter().map(|(name, dir)| Step::new([name, dir]));
        let all = ["/usr", "/etc"].iter().map(whole).chain(beside).chain(own);
        let is_new = |new: &Step| self.steps.iter().all(|old| old.0.last() != new.0.last());
        let new = Vec::from_iter(all.filter(is_new));
        self.steps.splice(at..=at, new);
    }

    fn make(&mut self, change: &Change, all: &[Change], given: &[Mount]) {
        match change {
            Change::Rule(Rule::SystemOnly) => self.show_only_the_system(),
            Change::Rule(Rule::Hide { path, is_directory: true }) => {
                let goes = |mount: Mount| {
                    let is_hosts = matches!(&mount.storage, Storage::Host(it) if it != "{probe}");
                    let is_below = mount.target.starts_with(path) && mount.target != *path;
                    is_hosts && is_below && !is_shown(all, &mount.target, false)
                };
                self.steps.retain(|step| !step.mount().is_some_and(goes));
                self.put(Step::new([&"--tmpfs", path]));
            }
            Change::Rule(Rule::Hide { path, .. }) => {
                self.put(Step::new([&"--ro-bind", &"/dev/null", path]))
            }
            Change::Rule(Rule::Show { path, writable }) => self.bind(path, *writable, given),
            Change::Rule(Rule::Pin { path, .. }) => self.bind(path, false, given),
            Change::Rule(Rule::OwnSession) => self.add(Step::new([&"--new-session"])),
            Change::NoNetwork => {
                self.steps.retain(|step| step.name() != "--share-net");
                self.unshare("--unshare-net");
            }
            Change::OwnProcesses => {
                ["--unshare-pid", "--unshare-ipc"].into_iter().for_each(|it| self.unshare(it));
                self.put(Step::new([&"--proc", &"/proc"]));
            }
            Change::NoDevices => {
                let is_device = |step: &Step| {
                    step.mount().is_some_and(|it| {
                        it.target.starts_with("/dev") && it.storage != Storage::Memory
                    })
                };
                self.steps.retain(|step| !is_device(step));
                self.put(Step::new([&"--dev", &"/dev"]));
            }
            Change::NoCapabilities => {
                self.steps.retain(|step| step.name() != "--cap-add");
                self.add(Step::new([&"--cap-drop", &"ALL"]));
            }
            Change::Unset(name) => {
                self.steps.retain(|step| step.name() != "--setenv" || step.0.get(1) != Some(name));
                self.start.retain(|word| word.split_once('=').is_none_or(|it| it.0 != name));
                // With `--unsetenv`, bwrap's own first process would still have it.
                if std::env::var_os(name).is_some() {
                    let has_env = self.start[0] == "env";
                    self.start
                        .splice(..usize::from(has_env), ["env".into(), "-u".into(), name.clone()]);
                }
            }
            _ => {}
        }
    }
}

impl Configuration for Bubblewrap {
    fn mounts(&self) -> Vec<Mount> {
        self.steps.iter().filter_map(Step::mount).collect()
    }

    fn limit(&self, _: Resource) -> Option<u64> {
        None
    }

    fn fix(&self, changes: &[Change], _: Option<Ids>) -> Fix {
        let (mut line, given) = (self.clone(), self.mounts());
        changes.iter().for_each(|change| line.make(change, changes, &given));
        let steps = line.steps.into_iter().flat_map(|step| step.0);
        super::parts::fix_of(
            String::new(),
            line.start.into_iter().chain(steps).chain(line.command).collect(),
        )
    }

    fn revisable(&self) -> Option<&dyn Revisable> {
        Some(self)
    }
}

impl Revisable for Bubblewrap {
    fn dialect(&self) -> Dialect {
        Dialect::Bubblewrap
    }

    fn revised(&self, revision: &Revision) -> Revised {
        Revised {
            command: Some(shown::command(&without_probe(&revision.words))),
            ..Revised::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use sandaudit_model::Form;

    use super::*;

    #[test]
    fn a_mount_follows_the_one_that_it_is_in_and_takes_its_source_from_that() {
        let line =
            "bwrap --size 9 --tmpfs /t --bind /srv/w /w --setenv A --b --chdir /w -- {probe}";
        let pin = |path: &str| Change::Rule(Rule::Pin { path: path.into(), form: Form::Directory });
        let words = Vec::from_iter(line.split(' ').map(String::from));
        let fix =
            Bubblewrap::new(&words, 0).fix(&[pin("/w/.git"), pin("/etc"), Change::NoNetwork], None);
        assert_eq!(
            crate::revised::revision(&fix).unwrap().words.join(" "),
            "bwrap --size 9 --tmpfs /t --bind /srv/w /w --ro-bind /srv/w/.git /w/.git --setenv A --b \
             --chdir /w --unshare-net -- {probe}"
        );
    }
}
