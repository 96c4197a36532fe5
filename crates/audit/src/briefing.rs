//! Tells the probe where this machine keeps what it runs, and how its mounts lead to its paths.

use std::{
    env,
    fs::File,
    io::Read,
    ops::Range,
    path::{self, Path, PathBuf},
};

use sandaudit_launch::{
    Host, Target,
    backend::{Entry, Lifetime, Location, Topology},
    process::bounded::Resolver,
};
use sandaudit_model::{
    CheckId,
    briefing::{Bind, Briefing, Role},
    git_settings::{self, normalized},
};

use crate::{Audit, links, policy_paths::Homes};

/// Of the arguments that may name a file, the host's mounts, and git's includes.
const MAX_EACH: usize = 32;
const FEW_PROCESSES: Range<u64> = 1..128;
const MAX_GIT_SETTINGS: u64 = 1 << 20;
/// A launcher writes such a file, and does not obey it.
const OUTPUT_ENDINGS: [&str; 5] = ["cid", "log", "out", "pid", "txt"];

pub(crate) fn add(briefing: &mut Briefing, audit: &Audit, target: &Target, host: &Host) {
    let topology = target.topology();
    let bind = |(source, point): &(PathBuf, PathBuf)| Bind {
        source: source.clone(),
        point: point.clone(),
    };
    briefing.binds = topology.mounts.iter().map(bind).collect();
    let mut options = target.run_line().into_iter().flat_map(|line| line.options);
    let limit = options.rfind(|it| it.name == "--pids-limit").and_then(|it| it.value?.parse().ok());
    briefing.has_few_processes = limit.is_some_and(|limit| FEW_PROCESSES.contains(&limit));
    // A plan is JSON, which cannot carry other names.
    briefing.binds.retain(|bind| bind.source.to_str().is_some() && bind.point.to_str().is_some());
    if !matches!(topology.location, Location::Here) {
        return;
    }
    let paths = Paths {
        resolver: Resolver::new(audit.timeout, &audit.cancel),
        may_be_seen: topology.entry != Entry::Engine || !topology.mounts.is_empty(),
    };
    briefing.homes = Homes::find().all().filter_map(|home| paths.real(home)).collect();
    let own = target.own_files();
    briefing.installed = own.installed.iter().filter_map(|path| paths.real(path)).collect();
    if audit.selected().contains(&CheckId::HostExecuted) {
        let on_path = env::var_os("PATH").map(|list| Vec::from_iter(env::split_paths(&list)));
        // An empty entry is the working directory.
        let dirs = on_path.iter().flatten().filter_map(|dir| paths.real(&Path::new(".").join(dir)));
        let dirs = Vec::from_iter(dirs);
        briefing.executed.extend(dirs.iter().map(|dir| (dir.clone(), Role::SearchPath)));
        if paths.may_be_seen {
            let linked = links::targets(&paths.resolver, &dirs, &briefing.homes);
            briefing.executed.extend(linked.into_iter().map(|path| (path, Role::Linked)));
            briefing.executed.extend(paths.launchers(target, &topology));
            let obeyed = own.obeyed.iter().filter_map(|path| paths.real(path));
            let obeyed = obeyed.chain(own.scripts.iter().filter_map(|path| paths.file(path)));
            briefing.executed.extend(obeyed.map(|path| (path, Role::Launcher)));
            paths.add_git(briefing);
        }
    }
    let executed = briefing.executed.iter().map(|(path, _)| path);
    let working = env::current_dir().ok();
    let wanted = briefing.homes.iter().chain(executed).chain(&working).chain(&topology.named_paths);
    let system = ["/", "/etc", "/usr"].map(Path::new);
    let named = topology.named_paths.iter().map(PathBuf::as_path);
    briefing.volumes = host.volumes(system.into_iter().chain(wanted.map(PathBuf::as_path)), named);
    briefing.volumes.truncate(MAX_EACH);
    // Code that runs there already learns no more of this machine than its mounts show.
    if topology.lifetime == Lifetime::InUse
        && matches!(topology.entry, Entry::Engine | Entry::Cluster)
    {
        let binds = &briefing.binds;
        let is_seen = |path: &Path| {
            binds.iter().any(|it| it.source.starts_with(path) || path.starts_with(&it.source))
        };
        briefing.homes.retain(|home| is_seen(home));
        briefing.executed.retain(|(path, _)| is_seen(path));
        briefing.volumes.retain(|volume| is_seen(&volume.point));
    }
}

struct Paths<'a> {
    resolver: Resolver<'a>,
    /// Otherwise no lookup is worth its time.
    may_be_seen: bool,
}

impl Paths<'_> {
    /// Resolves a path's symlinks. One that cannot be looked up is taken as it is written.
    fn real(&self, path: &Path) -> Option<PathBuf> {
        let resolved = self.may_be_seen.then(|| self.resolver.likely_path(path).ok()).flatten();
        let path = resolved.or_else(|| Some(normalized(&path::absolute(path).ok()?)))?;
        path.to_str().is_some().then_some(path)
    }

    fn file(&self, path: &Path) -> Option<PathBuf> {
        self.resolver.real_path(path).ok().filter(|path| path.is_file() && path.to_str().is_some())
    }

    /// The program that starts the sandbox, and the files that its arguments name.
    fn launchers(&self, target: &Target, topology: &Topology) -> Vec<(PathBuf, Role)> {
        let words = target.arguments().iter().enumerate();
        let values = words.map(|(at, word)| (at, word.rsplit('=').next().unwrap_or(word)));
        let may_name_file = |(_, word): &(usize, &str)| {
            let is_output = OUTPUT_ENDINGS
                .iter()
                .any(|end| Path::new(word).extension().is_some_and(|it| it == *end));
            word.contains(['/', '.'])
                && !word.contains([':', '{'])
                && !word.starts_with('-')
                && !is_output
        };
        let is_mounted =
            |word: &str| topology.named_paths.iter().any(|it| it == word && it.is_dir());
        let candidates = values.filter(may_name_file).filter(|(_, word)| !is_mounted(word));
        let files = candidates
            .take(MAX_EACH)
            .filter_map(|(at, word)| Some((at, self.file(word.as_ref())?)));
        files
            .map(|(at, file)| (file, if at == 0 { Role::Launcher } else { Role::Argument }))
            .collect()
    }

    /// Adds the user's own git settings, with the hooks and further files that they name.
    fn add_git(&self, briefing: &mut Briefing) {
        let homes = briefing.homes.clone();
        let in_homes = homes
            .iter()
            .flat_map(|home| [home.join(".gitconfig"), home.join(".config/git/config")]);
        let by_xdg = env::var_os("XDG_CONFIG_HOME").map(|dir| Path::new(&dir).join("git/config"));
        let named = env::var_os("GIT_CONFIG_GLOBAL").map(PathBuf::from);
        let mut pending: Vec<_> =
            in_homes.chain(by_xdg).chain(named).chain(["/etc/gitconfig".into()]).collect();
        for _ in 0..MAX_EACH {
            let Some(written) = pending.pop() else { return };
            let Some(file) = self.file(&written) else { continue };
            let mut bytes = Vec::new();
            let _ =
                File::open(&file).and_then(|it| it.take(MAX_GIT_SETTINGS).read_to_end(&mut bytes));
            let settings = git_settings::parse(&String::from_utf8_lossy(&bytes));
            let expand = |path: PathBuf| match (path.strip_prefix("~"), homes.first()) {
                (Ok(below), Some(home)) => home.join(below),
                _ => path,
            };
            for hooks in settings.hooks.into_iter().map(expand) {
                match hooks.is_absolute() {
                    true => {
                        briefing.executed.extend(self.real(&hooks).map(|dir| (dir, Role::GitHooks)))
                    }
                    false => briefing.hooks.push(hooks),
                }
            }
            let words = settings.commands.iter().flat_map(|it| git_settings::paths_in(it));
            let named = words.map(|(path, _)| expand(path.into())).filter(|it| it.is_absolute());
            let programs = named.take(MAX_EACH).filter_map(|path| self.file(&path));
            briefing.executed.extend(programs.map(|path| (path, Role::GitProgram)));
            let dir = written.parent().unwrap_or(&written);
            pending.extend(settings.includes.into_iter().map(|path| dir.join(expand(path))));
            briefing.executed.push((file, Role::GitSettings));
        }
    }
}
