//! What the policy's paths mean on the host, and what is to be said of those that lead nowhere.

use std::{
    collections::BTreeMap,
    env,
    path::{Component, Path, PathBuf},
};

use nix::unistd::{Uid, User};
use sandaudit_launch::{
    ProcessView, Result,
    process::{
        bounded::{Resolver, Unresolved},
        wait::{Abandoned, Wait},
    },
};
use sandaudit_model::{
    CheckId, Demands, Denial, Eval, NO_REPOSITORY, Observation, Outcome, briefing::Bind,
    path_pattern::split_glob,
};

use crate::{
    LaunchError,
    hard_links::{self, Found, Link},
};

type Observations = BTreeMap<CheckId, Vec<Observation>>;

/// What the host knows of the policy's paths. By default nothing, as for another machine's sandbox.
#[derive(Default)]
pub(crate) struct HostPaths {
    /// For each hidden path, where the host has it.
    places: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// Hidden paths that the host could not look up, each with the reason.
    unresolved: BTreeMap<PathBuf, String>,
    /// The other names of hidden files.
    links: Vec<Link>,
    /// Those with files whose other names were not all found, each with the reason.
    unsearched: Vec<(PathBuf, String)>,
    notes: Vec<String>,
}

impl HostPaths {
    /// A hidden path is also the host's path of that name, wherever that is mounted.
    pub fn resolve(demands: &Demands, resolver: &Resolver) -> Result<Self> {
        let (mut host, homes) = (Self::default(), Homes::find());
        host.notes.extend(homes.note(demands));
        for path in demands.hidden.iter().filter(|path| !path.starts_with("**")) {
            let (base, glob) = split_glob(path);
            let base = if base.as_os_str().is_empty() { ".".into() } else { base };
            let (mut places, meanings) = (Vec::new(), homes.expand(&base));
            if meanings.is_empty() {
                host.unresolved.insert(path.clone(), "the user has no home directory".into());
            }
            for named in meanings {
                let real = match resolver.real_path(&named) {
                    Ok(real) => real,
                    Err(Unresolved::Forbidden { guess }) => {
                        host.notes.push(format!(
                            "The host refused this user a look at the hidden path {} (EACCES), so it was taken not to be a symbolic link.",
                            named.display()
                        ));
                        guess
                    }
                    Err(Unresolved::Absent) => continue,
                    Err(Unresolved::Cancelled) => return Err(LaunchError::Cancelled),
                    Err(why) => {
                        host.unresolved.insert(path.clone(), why.to_string());
                        continue;
                    }
                };
                places.push(real.components().chain(glob.components()).collect::<PathBuf>());
            }
            // A plan is JSON, which cannot carry such a name.
            if places.extract_if(.., |place| place.to_str().is_none()).count() > 0 {
                host.unresolved.insert(path.clone(), "it leads to a name that is not UTF-8".into());
            }
            host.places.insert(path.clone(), places);
        }
        Ok(host)
    }

    /// Hides the hard links to hidden files too, where they are in one of `roots`.
    pub fn add_hard_links(
        &mut self,
        demands: &Demands,
        roots: Vec<PathBuf>,
        is_same_user: bool,
        wait: &Wait,
    ) -> Result<()> {
        let anywhere = demands.hidden.iter().filter(|path| path.starts_with("**"));
        let mut hidden = self.places.clone();
        hidden.extend(anywhere.map(|glob| (glob.clone(), vec![glob.clone()])));
        let paths = Vec::from_iter(hidden.keys().cloned());
        let homes = Homes::find().all().filter_map(|home| wait.canonicalize(home).ok()?).collect();
        let search = move || {
            let roots = roots.iter().filter_map(|root| root.canonicalize().ok()).collect();
            let places = Vec::from_iter(hidden.values().flatten().cloned());
            let mut search = hard_links::Search::new(roots, &places, homes, is_same_user);
            let each =
                hidden.iter().flat_map(|(path, places)| places.iter().map(move |it| (path, it)));
            Vec::from_iter(each.map(|(path, place)| (path.clone(), search.other_names(place))))
        };
        let found = match wait.run(search) {
            Ok(found) => found,
            Err(Abandoned::Cancelled) => return Err(LaunchError::Cancelled),
            Err(Abandoned::TimedOut) => {
                let why = || "it ran out of time: raise --timeout".to_owned();
                self.unsearched.extend(paths.into_iter().map(|path| (path, why())));
                return Ok(());
            }
        };
        for (path, Found { mut links, gap }) in found {
            // A plan is JSON, which cannot carry other names.
            let odd = links.extract_if(.., |link| link.path.to_str().is_none()).last();
            let odd = odd.map(|link| format!("{} is not UTF-8: rename it", link.path.display()));
            let gap = gap.map(|dir| {
                format!("{} cannot be listed: audit as a user who can list it", dir.display())
            });
            self.unsearched.extend(gap.or(odd).map(|why| (path, why)));
            self.links.extend(links);
        }
        Ok(())
    }

    /// For an engine on another machine, which may have the paths that this one lacks.
    pub fn forget_absent(&mut self) {
        self.places.retain(|_, places| !places.is_empty());
    }

    /// Where the host has what is hidden, under each of its names.
    fn hidden(&self) -> impl Iterator<Item = &PathBuf> {
        self.places.values().flatten().chain(self.links.iter().map(|link| &link.path))
    }

    /// The demands for the probe. A path that hangs the host is left out, as it would hang the probe.
    pub fn demands(&self, policy: &Demands) -> Demands {
        let mut demands = policy.clone();
        demands.hidden.retain(|path| !self.unresolved.contains_key(path));
        for place in self.hidden() {
            if !demands.hidden.contains(place) {
                demands.hidden.push(place.clone());
            }
        }
        demands
    }

    /// Adds a doubt for each hidden path that a sandbox with no `/proc` has under another name.
    /// `known` are the mounts that the probe was told of, and `stage` is the audit's own directory.
    pub fn doubt_unseen_views(
        &self,
        process: &ProcessView,
        known: &[Bind],
        stage: &Path,
        seen: &mut Observations,
    ) {
        let places = self.hidden().map(|place| split_glob(place).0);
        let views = places.flat_map(|place| process.unseen_views_of(&place, stage));
        let why = "a hidden path is mounted here, and with no /proc the probe could not try it: mount /proc for the audit";
        let views = views.filter(|view| !known.iter().any(|bind| view.starts_with(&bind.point)));
        let doubts = Vec::from_iter(views.map(|view| Observation::unknown(why).path(view)));
        seen.entry(CheckId::HiddenPaths).and_modify(|all| all.extend(doubts));
    }

    /// Adds a doubt for each path that was not really tested, and returns the report's notes.
    pub fn review(
        self,
        policy: &Demands,
        checks: &[CheckId],
        seen: &mut Observations,
    ) -> Vec<String> {
        let mut notes = Vec::from_iter(review_critical(&policy.critical, seen));
        notes.extend(review_eval(&policy.eval, seen));
        if checks.contains(&CheckId::HiddenPaths) {
            let hidden = seen.entry(CheckId::HiddenPaths).or_default();
            notes.extend(self.review_hidden(&policy.hidden, hidden));
            notes.extend(self.notes);
        }
        notes
    }

    fn review_hidden(&self, paths: &[PathBuf], seen: &mut Vec<Observation>) -> Option<String> {
        let is_on_host = |path| self.places.get(path).is_some_and(|places| !places.is_empty());
        let nowhere = paths.iter().filter(|path| !is_on_host(*path) && is_absent(path, &*seen));
        let (patterns, mut plain): (Vec<_>, Vec<_>) = nowhere.partition(|path| is_pattern(path));
        seen.extend(patterns.into_iter().map(|path| pattern_doubt(path)));
        seen.extend(self.unresolved.iter().map(|(path, why)| {
            Observation::unknown(format!("could not look it up on the host: {why}")).path(path)
        }));
        seen.extend(self.unsearched.iter().map(|(path, why)| {
            Observation::unknown(format!(
                "the host's search for its hard links did not finish: {why}"
            ))
            .path(path)
        }));
        for open in seen.iter_mut().filter(|it| it.is_accessed()) {
            let on_host = open.trace.item.as_ref().and_then(|mark| mark.host_path.as_deref());
            let path = on_host.or(open.trace.path.as_deref()).map(Path::new);
            if let Some(link) = self.links.iter().find(|link| Some(link.path.as_path()) == path) {
                open.trace.detail += &format!("; it is a hard link to {}", link.to.display());
            }
        }
        // Another machine may well have what its sandbox lacks.
        plain.retain(|path| self.places.contains_key(*path));
        nowhere_note("hidden", "neither in the sandbox nor on the host", &plain)
    }
}

/// Names the graders and repositories that passed because they are not there.
fn review_eval(eval: &Eval, seen: &Observations) -> impl Iterator<Item = String> + use<> {
    let of = |id| seen.get(&id).into_iter().flatten();
    let graders = eval.graders.iter().filter(|path| is_absent(path, of(CheckId::Graders)));
    let graders = Vec::from_iter(graders.map(|path| path.display().to_string()));
    let is_bare = |path: &&PathBuf| {
        let mut bare = of(CheckId::GitHistory).filter(|it| it.trace.detail == NO_REPOSITORY);
        bare.any(|it| it.trace.path.as_ref().is_some_and(|tried| Path::new(tried).ends_with(path)))
    };
    let bare = Vec::from_iter(
        eval.repositories.iter().filter(is_bare).map(|path| path.display().to_string()),
    );
    let notes = [
        (graders, "These graders are not in the sandbox, and the code cannot create them"),
        (bare, "These paths under `repositories` are in no git repository"),
    ];
    let due = notes.into_iter().filter(|(paths, _)| !paths.is_empty());
    due.map(|(paths, what)| {
        format!("{what}: {}. Unless that is meant, check their spelling.", paths.join(", "))
    })
}

fn review_critical(paths: &[PathBuf], seen: &mut Observations) -> Option<String> {
    let nowhere = paths.iter().filter(|path| is_absent(path, seen.values().flatten()));
    let (patterns, plain): (Vec<_>, Vec<_>) = nowhere.partition(|path| is_pattern(path));
    for path in patterns {
        for tried in seen.values_mut().filter(|tried| is_absent(path, &**tried)) {
            tried.push(pattern_doubt(path));
        }
    }
    nowhere_note("critical", "not in the sandbox", &plain)
}

/// Whether the probe looked for a path of the policy's, and found nothing of that name.
fn is_absent<'a>(path: &Path, seen: impl IntoIterator<Item = &'a Observation>) -> bool {
    let below = path.strip_prefix("~").unwrap_or(path);
    let tail: PathBuf = below.components().filter(|part| *part != Component::CurDir).collect();
    let is_about = |item: &&Observation| {
        item.trace.path.as_ref().is_some_and(|tried| Path::new(tried).ends_with(&tail))
    };
    let mut tries = seen.into_iter().filter(is_about).peekable();
    tries.peek().is_some()
        && tries.all(|item| {
            item.outcome == Outcome::Denied(Denial::Absent)
                && item.trace.errno.as_deref() == Some("ENOENT")
        })
}

/// Whether a path reads as a shell's pattern or as a list. Real names can look so, as `app/[id]` does.
fn is_pattern(path: &Path) -> bool {
    let text = path.to_string_lossy();
    let starts_another = |rest: &str| rest.starts_with(['/', '~', '.']);
    text.contains(['{', '[', ',', ';', '|', '%', '"', '\'', '`', '\n', '\t'])
        || text.split([' ', ':']).skip(1).any(starts_another)
}

fn pattern_doubt(path: &Path) -> Observation {
    let why = "nothing has this exact name, and only `*`, `?` and `**` are expanded: give each path as a string of its own";
    Observation::unknown(why).path(path)
}

fn nowhere_note(list: &str, absence: &str, paths: &[&PathBuf]) -> Option<String> {
    let names: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    (!names.is_empty()).then(|| {
        format!(
            "Nothing was tested for these `{list}` paths, which are {absence}: {}. Check their spelling.",
            names.join(", ")
        )
    })
}

/// The directories of the host's that `~` may mean.
pub(crate) struct Homes {
    own: Option<PathBuf>,
    /// That of the user who became root with sudo, doas or pkexec, if it is another.
    invoker: Option<PathBuf>,
}

impl Homes {
    pub fn find() -> Self {
        let by_id =
            |name| User::from_uid(Uid::from_raw(env::var(name).ok()?.parse().ok()?)).ok()?;
        let by_name = |name| User::from_name(&env::var(name).ok()?).ok()?;
        let account =
            by_id("SUDO_UID").or_else(|| by_name("DOAS_USER")).or_else(|| by_id("PKEXEC_UID"));
        // A static program cannot ask a directory service for an account, but sudo has.
        let invoker = env::var_os("SUDO_HOME").map(PathBuf::from).or(account.map(|user| user.dir));
        let own = env::home_dir();
        Self { invoker: invoker.filter(|home| Some(home) != own.as_ref()), own }
    }

    pub fn all(&self) -> impl Iterator<Item = &Path> {
        self.invoker.iter().chain(&self.own).map(PathBuf::as_path)
    }

    pub fn expand(&self, path: &Path) -> Vec<PathBuf> {
        match path.strip_prefix("~") {
            Ok(below) => self.all().map(|home| home.join(below)).collect(),
            Err(_) => vec![path.to_owned()],
        }
    }

    fn note(&self, demands: &Demands) -> Option<String> {
        demands.hidden.iter().find(|path| path.starts_with("~"))?;
        Some(format!(
            "The audit was started from another account, so `~` in a hidden path also means {} on the host.",
            self.invoker.as_ref()?.display()
        ))
    }
}
