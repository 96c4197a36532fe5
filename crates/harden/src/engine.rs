//! Changes as arguments of `docker run` or `podman run`.

mod mounts;

use std::path::Path;

use sandaudit_launch::{Engine, RunLine, RunOption};
use sandaudit_model::Resource;

use self::mounts::{bind, changes_owners, empty_dir, mount_of, part_of, protect};
use crate::{
    Change, Configuration, EgressProxy, Fix, Ids, Mount,
    change::{
        LOG_DRIVER, LOG_SIZE, amount, disables_profile, format_amount, scratch_options,
        unmasks_paths,
    },
    devices,
    setup::holding,
};

/// The engines refuse these, or have no use for them, with no network.
const NETWORK_OPTIONS: [&str; 17] = [
    "--network",
    "--net",
    "--network-alias",
    "--net-alias",
    "-p",
    "--publish",
    "-P",
    "--publish-all",
    "--ip",
    "--ip6",
    "--link",
    "--link-local-ip",
    "--mac-address",
    "--dns",
    "--dns-option",
    "--dns-opt",
    "--dns-search",
];
const SECURITY: &str = "--security-opt";

pub struct EngineSetup(pub RunLine);

impl EngineSetup {
    pub(crate) fn mount_of(option: &RunOption) -> Option<Mount> {
        mount_of(option)
    }
}

impl Configuration for EngineSetup {
    fn mounts(&self) -> Vec<Mount> {
        self.0.options.iter().filter_map(mount_of).collect()
    }

    fn limit(&self, resource: Resource) -> Option<u64> {
        let value = |names: &[&str]| {
            self.0.options.iter().rfind(|it| names.contains(&it.name.as_str()))?.value.as_deref()
        };
        match resource {
            Resource::Memory | Resource::Swap => amount(resource, value(&["--memory", "-m"])?),
            Resource::Cpu => value(&["--cpus"])
                .and_then(|cores| amount(resource, cores))
                .or_else(|| by_quota(value(&["--cpu-quota"])?, value(&["--cpu-period"]))),
            Resource::Processes => amount(resource, value(&["--pids-limit"])?),
        }
    }

    fn variables(&self) -> Vec<(String, String)> {
        let options = self.0.options.iter().filter(|it| ["--env", "-e"].contains(&&*it.name));
        let assignment = |text: &str| match text.split_once('=') {
            Some((name, value)) => Some((name.to_owned(), value.to_owned())),
            None => Some((text.to_owned(), std::env::var(text).ok()?)),
        };
        options.filter_map(|option| assignment(option.value.as_deref()?)).collect()
    }

    fn fix(&self, changes: &[Change], user: Option<Ids>) -> Fix {
        let ownership = Ids::after(changes, user).map(|ids| match self.0.engine {
            Engine::Docker => format!("uid={},gid={}", ids.user, ids.group),
            Engine::Podman => "U".to_owned(),
        });
        let mut line = Line(self.0.clone());
        for change in changes {
            let before = line.0.options.clone();
            line.make(change, &ownership);
            // An option that is only moved is no change.
            let now = &mut line.0.options;
            if now.len() == before.len() && now.iter().all(|option| before.contains(option)) {
                *now = before;
            }
        }
        Fix::Arguments(line.0)
    }
}

struct Line(RunLine);

impl Line {
    fn make(&mut self, change: &Change, ownership: &Option<String>) {
        match change {
            Change::NoNetwork => {
                self.remove(&NETWORK_OPTIONS, |_| true);
                self.add("--network", "none");
            }
            Change::BehindProxy(proxy) => {
                self.remove(&NETWORK_OPTIONS, |_| true);
                self.add("--network", proxy.network());
                for name in ["all_proxy", "ALL_PROXY"] {
                    self.unset(name);
                }
                EgressProxy::variables().iter().for_each(|(name, value)| self.assign(name, value));
            }
            Change::OwnProcesses => {
                self.remove(&["--pid", "--ipc"], |mode| !["private", "none"].contains(&mode));
            }
            Change::NoCapabilities => {
                self.remove(&["--cap-add", "--cap-drop", "--privileged"], |_| true);
                self.add("--cap-drop", "ALL");
            }
            Change::NoDevices => {
                self.remove(&["--privileged", "--device", "--device-cgroup-rule"], |_| true);
                self.remove(&["--cgroupns"], |mode| mode == "host");
                self.remove(&[SECURITY], unmasks_paths);
            }
            Change::NoDevice(path) => self.remove(&["--device"], |it| devices::passes(it, path)),
            Change::NoGpus => {
                self.remove(&["--gpus"], |_| true);
                self.remove(&["--device"], devices::is_cdi);
                self.remove(&["--runtime"], |name| name == "nvidia");
            }
            Change::NoNewPrivileges => {
                self.remove(&[SECURITY], |option| option.starts_with("no-new-privileges"));
                self.add(SECURITY, "no-new-privileges");
            }
            Change::DefaultProfiles => self.remove(&[SECURITY], disables_profile),
            Change::BoundedLog => {
                self.set(&["--log-driver"], LOG_DRIVER);
                self.set(&["--log-opt"], format!("max-size={LOG_SIZE}"));
            }
            Change::Gvisor => self.set(&["--runtime"], "runsc"),
            // With `U`, Podman would give the mounted files to the new user, for good.
            Change::User(_) | Change::KeepUser if self.0.options.iter().any(changes_owners) => {}
            Change::User(ids) => self.set(&["--user", "-u"], ids),
            Change::KeepUser
                if self.0.engine == Engine::Podman
                    && self.0.options.iter().all(|option| option.name != "--userns") =>
            {
                self.set(&["--userns"], "keep-id")
            }
            Change::KeepUser
            | Change::NeverRoot(_)
            | Change::NoToken
            | Change::Rule(_)
            | Change::TerminationLog(_) => {}
            Change::Limit(resource, amount) => {
                self.limit(*resource, &format_amount(*resource, *amount))
            }
            Change::ReadOnlyRoot => {
                self.remove(&["--read-only"], |_| true);
                self.0.options.push(RunOption { name: "--read-only".into(), value: None });
            }
            Change::Scratch { path, size, runs_programs } => {
                let options = scratch_options(*size, *runs_programs, ownership.clone());
                self.unmount(path);
                self.add("--tmpfs", format!("{}:{options}", path.display()));
            }
            Change::WorkIn(path) => self.set(&["--workdir", "-w"], path.display()),
            Change::Home(path) => self.assign("HOME", &path.to_string_lossy()),
            Change::Unset(name) => {
                // One that no option passes comes from a file or from the image.
                if !self.unset(name) {
                    self.assign(name, "");
                }
            }
            Change::Blank(name) => self.assign(name, ""),
            Change::Unmount(path) => self.unmount(path),
            Change::Protect(path) => {
                let is_it = |it: &&mut RunOption| mount_of(it).is_some_and(|it| it.target == *path);
                self.0.options.iter_mut().filter(is_it).for_each(protect);
            }
            Change::ProtectPart { source, target } => {
                self.mount(target, bind(source, target, &["ro"]))
            }
            Change::MountPart { target, writable } => self.mount_part(target, *writable),
            Change::NoEntrypoint => self.set(&["--entrypoint"], ""),
            Change::CoverFile(path) => self.mount(path, bind("/dev/null".as_ref(), path, &["ro"])),
            Change::CoverFolder(path) => self.mount(path, empty_dir(self.0.engine, path)),
        }
    }

    fn mount_part(&mut self, target: &Path, writable: bool) {
        let mounts: Vec<Mount> = self.0.options.iter().filter_map(mount_of).collect();
        let Some(whole) = holding(&mounts, target) else { return };
        let option = self.0.options.iter().find(|it| mount_of(it).as_ref() == Some(whole));
        self.mount(target, option.and_then(|option| part_of(option, target, writable)));
    }

    fn limit(&mut self, resource: Resource, amount: &str) {
        match resource {
            Resource::Memory | Resource::Swap => {
                self.set(&["--memory", "-m"], amount);
                self.set(&["--memory-swap"], amount);
            }
            Resource::Cpu => self.set(&["--cpus", "--cpu-quota", "--cpu-period"], amount),
            Resource::Processes => self.set(&["--pids-limit"], amount),
        }
    }

    fn add(&mut self, name: &str, value: impl ToString) {
        self.0.options.push(RunOption { name: name.into(), value: Some(value.to_string()) });
    }

    /// Gives the first of `names` in place of them all.
    fn set(&mut self, names: &[&str], value: impl ToString) {
        self.remove(names, |_| true);
        self.add(names[0], value);
    }

    fn remove(&mut self, names: &[&str], picks: impl Fn(&str) -> bool) {
        self.0.options.retain(|RunOption { name, value }| {
            !(names.contains(&name.as_str()) && picks(value.as_deref().unwrap_or_default()))
        });
    }

    /// Removes the options that pass a variable, and returns whether there was one.
    fn unset(&mut self, variable: &str) -> bool {
        let before = self.0.options.len();
        self.remove(&["--env", "-e"], |pair| pair.split('=').next() == Some(variable));
        self.0.options.len() < before
    }

    fn assign(&mut self, variable: &str, value: &str) {
        self.unset(variable);
        self.add("--env", format!("{variable}={value}"));
    }

    fn mount(&mut self, path: &Path, option: Option<RunOption>) {
        if let Some(option) = option {
            self.unmount(path);
            self.0.options.push(option);
        }
    }

    fn unmount(&mut self, path: &Path) {
        self.0.options.retain(|option| mount_of(option).is_none_or(|mount| mount.target != path));
    }
}

fn by_quota(quota: &str, period: Option<&str>) -> Option<u64> {
    let period = period.map_or(Ok(100_000), str::parse::<u64>).ok()?;
    quota.parse::<u64>().ok()?.saturating_mul(1000).checked_div(period).filter(|share| *share > 0)
}

#[cfg(test)]
mod tests {
    use sandaudit_launch::{Target, TargetKind};

    use super::*;

    fn changed(kind: TargetKind, line: &str, changes: &[Change]) -> String {
        let target = Target::new(kind, line.split(' ').map(String::from).collect()).unwrap();
        let Fix::Arguments(line) = EngineSetup(target.run_line().unwrap()).fix(changes, None)
        else {
            unreachable!()
        };
        line.words().join(" ")
    }

    #[test]
    fn what_a_change_contradicts_goes_and_the_rest_stays() {
        let line = "--rm -p 80:80 --net=host -m 8g -e A=1 -e TOKEN=x --cap-add NET_ADMIN app";
        let changes = [
            Change::NoNetwork,
            Change::Limit(Resource::Memory, 1 << 30),
            Change::Unset("TOKEN".into()),
            Change::Unset("BAKED".into()),
            Change::NoCapabilities,
        ];
        assert_eq!(
            changed(TargetKind::Docker, line, &changes),
            "--rm -e A=1 --network=none --memory=1g --memory-swap=1g --env=BAKED= --cap-drop=ALL app"
        );
    }

    #[test]
    fn what_is_there_already_stays_where_it_is() {
        let line = "--network=none --cap-drop=ALL --rm app";
        assert_eq!(
            changed(TargetKind::Docker, line, &[Change::NoNetwork, Change::NoCapabilities]),
            line
        );
    }

    #[test]
    fn no_change_gives_away_files_or_loosens_a_user_namespace() {
        let changes = [Change::User(Ids::NOBODY), Change::KeepUser];
        assert_eq!(
            changed(TargetKind::Podman, "-v ./src:/src:z,U app", &changes),
            "-v ./src:/src:z,U app"
        );
        assert!(!changed(TargetKind::Podman, "--userns=auto app", &changes).contains("keep-id"));
    }

    #[test]
    fn a_mount_is_protected_in_each_spelling() {
        let line =
            "-v /a:/a -v /b:/b/:rw,z --mount=type=bind,src=/c,dst=/c,ro=false -v /d -v /e:/e app";
        let changes = ["/a", "/b", "/c", "/d"].map(|path| Change::Protect(path.into()));
        assert_eq!(
            changed(TargetKind::Docker, line, &changes),
            "-v /a:/a:ro -v /b:/b/:z,ro --mount=type=bind,src=/c,dst=/c,readonly \
             --mount=type=volume,target=/d,readonly -v /e:/e app"
        );
    }

    #[test]
    fn the_api_socket_is_a_mount_that_can_be_removed() {
        let unmount = [Change::Unmount("/var/run/docker.sock".into())];
        for option in ["--use-api-socket", "--use-api-socket=true"] {
            assert_eq!(changed(TargetKind::Docker, &format!("{option} app"), &unmount), "app");
        }
    }

    #[test]
    fn scratch_belongs_to_the_user_that_is_chosen_later() {
        let scratch = Change::Scratch { path: "/w".into(), size: 1 << 20, runs_programs: false };
        let changes = [scratch, Change::User(Ids { user: 7, group: 8 })];
        assert_eq!(
            changed(TargetKind::Docker, "app", &changes),
            "--tmpfs=/w:size=1m,uid=7,gid=8 --user=7:8 app"
        );
        assert_eq!(
            changed(TargetKind::Podman, "app", &changes),
            "--tmpfs=/w:size=1m,U --user=7:8 app"
        );
    }
}
