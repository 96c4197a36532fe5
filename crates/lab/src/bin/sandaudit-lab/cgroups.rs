//! The Debian lab's own subtree in each of the machine's cgroup hierarchies.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, process, thread};

use anyhow::{Context, Result};
use nix::sched::{CloneFlags, setns, unshare};

use crate::mounts;

const MOUNT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "sandaudit-lab-";
/// Where the lab's ordinary processes are: a v2 cgroup that hands controllers down must be empty.
const LEAF: &str = "host";
const REMOVAL_DEADLINE: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Removed when dropped.
pub struct Subtree {
    machine_mounts: File,
    branches: Vec<Branch>,
}

struct Branch {
    /// The hierarchy's directory under [`MOUNT`]; empty where there is only cgroup v2.
    hierarchy: String,
    path: PathBuf,
    /// Held for as long as the lab lives, which is how a later lab tells that it is not stale.
    _lock: File,
}

impl Subtree {
    pub fn create() -> Result<Self> {
        let machine_mounts = File::open("/proc/self/ns/mnt")?;
        let mut subtree = Self { machine_mounts, branches: Vec::new() };
        for (hierarchy, parent) in parents().context("could not find the machine's cgroups")? {
            let branch = Branch::create(hierarchy, &parent)
                .with_context(|| format!("could not make a cgroup in {}", parent.display()))?;
            subtree.branches.push(branch);
        }
        Ok(subtree)
    }

    /// Mounts the subtree, in the machine's layout, in the root that is being built.
    pub fn mount(&self) -> Result<()> {
        let directory = Path::new(MOUNT.trim_start_matches('/'));
        if !is_unified() {
            mounts::new("tmpfs", directory, mounts::INERT, "mode=755")?;
        }
        for Branch { hierarchy, path, .. } in &self.branches {
            mounts::bind(path, directory.join(hierarchy))?;
            if hierarchy.contains(',') {
                hierarchy
                    .split(',')
                    .try_for_each(|name| symlink(hierarchy, directory.join(name)))?;
            }
        }
        Ok(())
    }
}

impl Drop for Subtree {
    fn drop(&mut self) {
        let _ = setns(&self.machine_mounts, CloneFlags::CLONE_NEWNS);
        for branch in &self.branches {
            if let Err(error) = remove_when_empty(&branch.path) {
                eprintln!("could not remove {}: {error}", branch.path.display());
            }
        }
    }
}

impl Branch {
    fn create(hierarchy: String, parent: &Path) -> io::Result<Self> {
        // Keeps another lab's sweep away between the making of the cgroup and its locking.
        let turn = File::open(parent)?;
        turn.lock()?;
        sweep(parent)?;
        let path = parent.join(format!("{PREFIX}{}", process::id()));
        make(&path)?;
        let lock = File::open(&path)?;
        lock.lock()?;
        make(&path.join(LEAF))?;
        Ok(Self { hierarchy, path, _lock: lock })
    }
}

/// For the first process: makes the mounted subtree the top of a new cgroup namespace.
pub fn take_over() -> Result<()> {
    move_to("")?;
    unshare(CloneFlags::CLONE_NEWCGROUP).context("could not make the cgroup namespace")?;
    join()?;
    if is_unified() {
        let top = Path::new(MOUNT);
        for controller in fs::read_to_string(top.join("cgroup.controllers"))?.split_whitespace() {
            fs::write(top.join("cgroup.subtree_control"), format!("+{controller}"))
                .with_context(|| format!("could not hand down the {controller} controller"))?;
        }
    }
    Ok(())
}

/// For a process that sees the lab's mounts: moves it into the lab's cgroups.
pub fn join() -> Result<()> {
    move_to(LEAF)
}

fn move_to(cgroup: &str) -> Result<()> {
    let top = Path::new(MOUNT);
    let hierarchies = if is_unified() { vec![top.to_owned()] } else { subdirectories(top)? };
    for hierarchy in hierarchies {
        let path = hierarchy.join(cgroup);
        fs::write(path.join("cgroup.procs"), "0")
            .with_context(|| format!("could not join the cgroup {}", path.display()))?;
    }
    Ok(())
}

/// Each mounted hierarchy, and the cgroup in it that the lab's goes under.
fn parents() -> io::Result<Vec<(String, PathBuf)>> {
    if is_unified() {
        // The caller's own cgroup holds processes, and so can hand no controller down.
        return Ok(vec![(String::new(), MOUNT.into())]);
    }
    let parent = |line: &str| {
        let (controllers, own) = line.split_once(':')?.1.split_once(":/")?;
        let name = if controllers.is_empty() { "unified" } else { controllers };
        let name = name.trim_start_matches("name=");
        let top = Path::new(MOUNT).join(name);
        let parent = [top.join(own), top].into_iter().find(|path| path.is_dir())?;
        Some((name.to_owned(), parent))
    };
    Ok(fs::read_to_string("/proc/self/cgroup")?.lines().filter_map(parent).collect())
}

fn make(path: &Path) -> io::Result<()> {
    fs::create_dir(path)?;
    // A v1 cpuset starts with no CPU and no memory node, and takes no process until it has both.
    for file in ["cpuset.cpus", "cpuset.mems"] {
        if !is_unified() && path.join(file).exists() {
            fs::write(path.join(file), fs::read(path.with_file_name(file))?)?;
        }
    }
    Ok(())
}

/// Removes the cgroups of labs whose keeper was killed.
fn sweep(parent: &Path) -> io::Result<()> {
    for path in subdirectories(parent)? {
        let is_lab =
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX));
        if is_lab && File::open(&path).is_ok_and(|directory| directory.try_lock().is_ok()) {
            // One that still holds a process stays for a later sweep.
            let _ = remove(&path);
        }
    }
    Ok(())
}

/// A process can still count as a cgroup's member for a moment after it has been reaped.
fn remove_when_empty(path: &Path) -> io::Result<()> {
    let deadline = Instant::now() + REMOVAL_DEADLINE;
    let is_busy = |error: &io::Error| error.kind() == io::ErrorKind::ResourceBusy;
    loop {
        match remove(path) {
            Err(error) if is_busy(&error) && Instant::now() < deadline => {
                thread::sleep(POLL_INTERVAL);
            }
            result => return result,
        }
    }
}

fn remove(path: &Path) -> io::Result<()> {
    subdirectories(path)?.iter().try_for_each(|child| remove(child))?;
    fs::remove_dir(path)
}

fn subdirectories(path: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(path)?.flatten();
    let directories = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    Ok(directories.map(|entry| entry.path()).collect())
}

fn is_unified() -> bool {
    Path::new(MOUNT).join("cgroup.controllers").exists()
}
