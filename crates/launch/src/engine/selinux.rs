//! Gives the staged probe the SELinux type that containers may run.

use std::path::Path;

use rustix::fs::{XattrFlags, lgetxattr, lsetxattr};

const ATTRIBUTE: &str = "security.selinux";
/// What an engine's `:z` gives. The engine would do it after the probe's ctime has been noted,
/// and so release the hold.
const SHARED_TYPE: &str = "container_file_t";

/// Whether SELinux lets a container run `file`, which must be the audit's own, after labelling it.
pub(crate) fn share_with_containers(file: &Path) -> bool {
    let Ok(mode) = std::fs::read("/sys/fs/selinux/enforce") else { return true };
    // A permissive host would log a denial.
    label(file).is_some() || mode == b"0"
}

fn label(file: &Path) -> Option<()> {
    let mut buffer = [0; 4096];
    let length = lgetxattr(file, ATTRIBUTE, &mut buffer).ok()?;
    let current = str::from_utf8(&buffer[..length]).ok()?.trim_end_matches('\0');
    let wanted = shared(current)?;
    if wanted != current {
        lsetxattr(file, ATTRIBUTE, wanted.as_bytes(), XattrFlags::empty()).ok()?;
    }
    Some(())
}

/// Keeps the user, which a confined one may not change, and drops the categories.
fn shared(context: &str) -> Option<String> {
    match context.splitn(4, ':').collect::<Vec<_>>()[..] {
        [user, role, _] => Some(format!("{user}:{role}:{SHARED_TYPE}")),
        [user, role, _, _] => Some(format!("{user}:{role}:{SHARED_TYPE}:s0")),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_type_and_the_level_change() {
        let fedora = shared("unconfined_u:object_r:user_tmp_t:s0:c1,c2");
        assert_eq!(fedora.as_deref(), Some("unconfined_u:object_r:container_file_t:s0"));
        assert_eq!(shared("u:object_r:tmp_t").as_deref(), Some("u:object_r:container_file_t"));
        assert_eq!(shared("unlabeled"), None);
    }
}
