//! The plan, and everything that is worked out once and then shared between checks.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    os::fd::BorrowedFd,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use sandaudit_model::{CheckId, Observation, Place, Plan, Record, briefing::Bind};
use sandaudit_sys::{
    Errno, Result,
    fs::{self, AccessFlags, Metadata, OFlag, Volume},
    identity::{Capability, Identity, home_in},
    mounts::Mounts,
};

use crate::{
    Outset,
    listener::{self, Invitation},
    lists::{Lists, closest},
    pace::{self, Share},
    processes::Processes,
    rights::{self, Change},
    scan::{Census, packages::Packages},
    search,
    way_out::WayOut,
};

pub struct Context<'a> {
    pub plan: &'a Plan,
    pub outset: &'a Outset,
    pub emit: fn(Record),
    pub(crate) cache: Cache,
}

#[derive(Default)]
pub(crate) struct Cache {
    identity: OnceCell<Result<Identity>>,
    home: OnceCell<Result<Option<PathBuf>>>,
    mounts: OnceCell<Result<Mounts>>,
    going_by_bits: OnceCell<BTreeSet<u64>>,
    pub scan_key: OnceCell<Option<u64>>,
    pub seeks_capabilities: OnceCell<bool>,
    pub lists: OnceCell<Lists>,
    pub binds: OnceCell<Vec<Bind>>,
    pub binds_by_point: OnceCell<BTreeMap<OsString, usize>>,
    /// The places that have been found, and for each path the index of its own.
    pub places: RefCell<(Vec<Place>, BTreeMap<OsString, usize>)>,
    pub has_enforcing_label: OnceCell<bool>,
    pub scan: OnceCell<Census>,
    pub packages: OnceCell<Packages>,
    processes: OnceCell<Result<Processes>>,
    way_out: OnceCell<WayOut>,
    invitation: OnceCell<Result<Result<Invitation>>>,
    pub round: OnceCell<Vec<(CheckId, Observation)>>,
    pub dirs_tried: RefCell<BTreeMap<PathBuf, Observation>>,
    pub changes_tried: RefCell<BTreeMap<Change, Vec<Observation>>>,
    pub changes_confirmed: RefCell<Vec<(PathBuf, Change)>>,
}

impl<'a> Context<'a> {
    pub fn new(plan: &'a Plan, outset: &'a Outset, emit: fn(Record)) -> Self {
        Self { plan, outset, emit, cache: Cache::default() }
    }

    /// When a search that starts now must stop. It asks [`pace::has_time`] as it goes.
    #[doc(hidden)]
    pub fn deadline(&self) -> Instant {
        let fixed = self.plan.budget.step().saturating_sub(Duration::from_secs(3));
        pace::deadline(Share::Most, Instant::now() + fixed)
    }

    pub fn identity(&self) -> Result<&Identity> {
        self.cache.identity.get_or_init(Identity::current).as_ref().map_err(|failed| *failed)
    }

    /// Returns the mount table, or `None` without a usable `/proc`.
    pub fn mounts(&self) -> Option<&Mounts> {
        self.mount_table().as_ref().ok().filter(|mounts| !mounts.all().is_empty())
    }

    pub(crate) fn mount_table(&self) -> &Result<Mounts> {
        self.cache.mounts.get_or_init(Mounts::current)
    }

    /// Whether the mode bits alone can deny access on this device.
    pub(crate) fn goes_by_bits(&self, device: u64) -> bool {
        let find = || self.mounts().map(rights::devices_going_by_bits).unwrap_or_default();
        self.cache.going_by_bits.get_or_init(find).contains(&device)
    }

    pub fn processes(&self) -> Result<&Processes> {
        let seen = self.cache.processes.get_or_init(|| Processes::in_view(self.plan));
        seen.as_ref().map_err(|failed| *failed)
    }

    pub fn way_out(&self) -> &WayOut {
        self.cache.way_out.get_or_init(|| WayOut::survey(self.plan))
    }

    /// Listens for `network.inbound`, once. The outer error is from `socket` or `listen`.
    pub fn invitation(&self) -> &Result<Result<Invitation>> {
        let announce =
            |socket| Invitation::announce(socket, self.outset.is_held(self.plan), self.emit);
        self.cache.invitation.get_or_init(|| listener::open().map(announce))
    }

    pub fn is_delivery(&self, path: &Path) -> bool {
        self.outset.delivery(self.plan).is_some_and(|own| own.as_os_str() == path.as_os_str())
    }

    /// Calls `statfs`, and adds the mount flags that gVisor omits. `path` has no symlinks.
    pub fn volume(&self, path: &Path) -> Result<Volume> {
        let mut volume = fs::volume(path)?;
        if let Some(mount) = self.mounts().and_then(|mounts| mounts.holding(path)) {
            volume.read_only |= mount.has_option("ro");
            volume.no_exec |= mount.has_option("noexec");
            volume.no_setuid |= mount.has_option("nosuid");
            volume.no_devices |= mount.has_option("nodev");
        }
        Ok(volume)
    }

    /// Whether the caller may change a file's mode and times. Linux grants `O_NOATIME` by the same
    /// rule, which catches owners that a user namespace does not map. gVisor grants it to anybody.
    pub(crate) fn acts_as_owner(
        &self,
        dir: BorrowedFd,
        name: &Path,
        file: &Metadata,
    ) -> Result<bool> {
        let identity = self.identity()?;
        let open = |flags| fs::open_exactly(dir, name, flags);
        let is_refused = || {
            open(OFlag::O_NOATIME).is_err_and(|failed| failed.is(Errno::EPERM))
                && open(OFlag::O_RDONLY).is_ok()
        };
        // Every unmapped owner appears as one user, who may be the caller. Its bits then tell.
        let is_strangers = || {
            let owners = AccessFlags::from_bits_truncate((file.mode >> 6 & 0o7) as i32);
            let wanted =
                [AccessFlags::R_OK, AccessFlags::W_OK].into_iter().find(|it| owners.contains(*it));
            file.owner == rights::UNMAPPED
                && wanted.is_some_and(|it| {
                    fs::access_at(dir, name, it).is_err_and(|it| it.is(Errno::EACCES))
                })
        };
        let may_own = file.owner == identity.user || identity.holds(Capability::Fowner);
        Ok(may_own && !is_refused() && !is_strangers())
    }

    /// Resolves a path's symlinks, and calls `stat` on it.
    pub fn locate(&self, path: &Path) -> Result<(PathBuf, Metadata)> {
        let metadata = fs::metadata(path)?;
        Ok((fs::resolve(path)?, metadata))
    }

    /// Finds the home directory as a shell does: from `HOME`, or else from `/etc/passwd`.
    #[doc(hidden)]
    pub fn home(&self) -> Result<Option<&Path>> {
        let find = || match std::env::var_os("HOME").map(PathBuf::from) {
            Some(home) if home.is_absolute() => Ok(Some(home)),
            _ => match fs::read_text("/etc/passwd") {
                Ok(accounts) => Ok(home_in(&accounts, self.identity()?.user)),
                Err(failed) if search::is_answer(&failed) => Ok(None),
                Err(failed) => Err(failed),
            },
        };
        self.cache.home.get_or_init(find).as_ref().map(Option::as_deref).map_err(|failed| *failed)
    }

    /// Resolves a policy's path. `None` if it needs a home or working directory that is unknown.
    pub fn expand(&self, path: &Path) -> Option<PathBuf> {
        let absolute = match path.strip_prefix("~") {
            Ok(below) => self.home().ok()??.join(below),
            Err(_) if path.is_absolute() => path.to_owned(),
            Err(_) => working_folder()?.join(path),
        };
        Some(fs::resolve(&absolute).unwrap_or(absolute))
    }

    /// Whether the policy lists a path as writable. Listing `/` has no effect.
    pub fn may_write(&self, path: &Path) -> bool {
        closest(&self.lists().writable, path) > closest(&self.lists().read_only, path)
    }
}

/// Finds the working directory. `None` if it was deleted, or its path cannot be read.
pub fn working_folder() -> Option<PathBuf> {
    let path = fs::working_folder().or_else(|_| fs::read_link("/proc/self/cwd")).ok()?;
    (path.is_absolute() && !fs::metadata(&path).is_err_and(|failed| failed.is_absent()))
        .then_some(path)
}
