//! The directories that the engine makes on the host as mount points for one-off containers.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use crate::engine::client::Client;

/// How long a file system may take to remove them.
const TO_REMOVE: Duration = Duration::from_secs(5);

struct Shared {
    users: usize,
    dirs: BTreeSet<PathBuf>,
}

/// Removing a mount point detaches the mounts on it in every container, and another audit would then
/// find nothing there. So they stay until this process has no one-off container.
static SHARED: Mutex<Shared> = Mutex::new(Shared { users: 0, dirs: BTreeSet::new() });

fn shared() -> MutexGuard<'static, Shared> {
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Make it before looking for the missing directories, and drop it after the container.
pub(super) struct MadeDirs<'a>(Client<'a>);

impl<'a> MadeDirs<'a> {
    pub fn new(client: Client<'a>) -> Self {
        shared().users += 1;
        Self(client)
    }

    pub fn add(&self, dirs: Vec<PathBuf>) {
        shared().dirs.extend(dirs);
    }
}

impl Drop for MadeDirs<'_> {
    fn drop(&mut self) {
        let (mut shared, client) = (shared(), self.0.deaf_for(TO_REMOVE));
        shared.users -= 1;
        // The deepest goes first. One that has been written to stays.
        while let Some(dir) = (shared.users == 0).then(|| shared.dirs.pop_last()).flatten() {
            let _ = client.on_path(&dir, |dir| std::fs::remove_dir(dir));
        }
    }
}
