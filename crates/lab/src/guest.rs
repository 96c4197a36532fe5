//! The throwaway virtual machine. QEMU runs inside a Debian lab, and so ends with it.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::daemon::Daemon;
use crate::{Host, Lab, User, tools, world};

/// Under software emulation a boot takes most of a minute, and far longer on a busy machine.
const BOOT: Duration = Duration::from_secs(600);

/// What runs containers in the guest.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Engines,
    /// containerd alone, for a kubelet.
    Node,
    /// The engines, with SELinux enforcing in AppArmor's place.
    Selinux,
}

pub(crate) struct Guest {
    id: String,
    pub(crate) qemu: Daemon,
}

impl Lab {
    /// Returns once the guest's Docker or containerd answers.
    pub(crate) fn boot_guest(&self, role: Role) -> Result<Guest> {
        let id = fs::read_to_string("/proc/sys/kernel/random/uuid");
        let id = id.context("could not make up the guest's id")?.trim().to_owned();
        let on = |host| self.enter().host(host).folder("/");
        let boot_script = include_str!("../recipes/guest-boot.sh");
        on(Host::Laptop).write("/run/guest/seed/etc/testbed-boot.sh", boot_script)?;
        let mut seed = on(Host::Laptop).script(include_str!("../recipes/guest-seed.sh"));
        tools::run("make the guest's keys", &mut seed)?;
        let mut link = on(Host::Internet).script(include_str!("../recipes/guest-link.sh"));
        tools::run("make the guest's link", &mut link)?;

        let mut qemu =
            on(Host::Internet).user(User::Admin).script(include_str!("../recipes/guest-qemu.sh"));
        let (kernel_arguments, start) = match role {
            Role::Engines => ("", "systemctl start docker"),
            Role::Selinux => {
                ("security=selinux", "restorecon -R /home /root /usr/local /etc; setenforce 1")
            }
            Role::Node => (
                "systemd.mask=docker.service systemd.mask=docker.socket",
                "systemctl start containerd",
            ),
        };
        qemu.env("GUEST_ARGUMENTS", kernel_arguments);
        // Under emulation, udev would spend seconds on each container's link.
        let mut check =
            on(Host::Guest).script(&format!("{start}; udevadm control --stop-exec-queue"));
        eprintln!("Booting the testbed VM at {}, under software emulation.", world::GUEST_V4);
        let mut boot = || Daemon::start("the VM", qemu.env("GUEST_ID", &id), &mut check, BOOT);
        // With a thread for each CPU, QEMU can fail an assertion while the guest maps its devices.
        let qemu = match boot() {
            Err(error) if error.downcast_ref().is_some_and(crate::daemon::Ended::has_aborted) => {
                eprintln!("QEMU aborted, so the VM is booted again: {error}");
                boot()?
            }
            other => other?,
        };
        Ok(Guest { id, qemu })
    }

    /// What follows `sandaudit.testbed=` on the guest's kernel command line, if there is a guest.
    /// A script that finds it there knows that it runs in this very machine.
    pub fn guest_id(&self) -> Option<&str> {
        self.guest.as_ref().map(|guest| guest.id.as_str())
    }
}
