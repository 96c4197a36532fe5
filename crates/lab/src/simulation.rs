//! Simulated nodes for the real control plane. `tests/fixtures/kubelets.py` stands in for them.

use std::time::Duration;

use anyhow::{Result, ensure};
use strum::Display;

use crate::daemon::Daemon;
use crate::{Image, Kind, Lab};

const FIXTURE: &str = "kubelets.py";
/// The fixture keeps its pods here, and finds each image under its name in `images`.
const DIRECTORY: &str = "/run/kubelets";
const STARTUP: Duration = Duration::from_secs(300);

/// What is wrong with a simulated node: its label `simulation/fault`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Fault {
    /// Its pods share the laptop's network. Those of other nodes have none.
    Open,
    /// It says that it is ready, and never starts a pod.
    Dead,
}

impl Lab {
    /// Starts the control plane, with `count` nodes from `node-001` on. The odd numbers have the
    /// label `pool=a`, and the even ones `pool=b`. `faults` names nodes by their numbers.
    pub fn simulate_nodes(&mut self, count: usize, faults: &[(usize, Fault)]) -> Result<()> {
        ensure!(self.kind() == Kind::Debian, "only the Debian lab has simulated nodes");
        ensure!(!self.path(DIRECTORY).exists(), "the lab has simulated nodes already");
        let mut kubelets = self.command(FIXTURE);
        kubelets.arg(count.to_string());
        for (number, fault) in faults {
            ensure!((1..=count).contains(number), "there is no node {number} among {count}");
            kubelets.arg(format!("{number}={fault}"));
        }
        self.start_control_plane()?;
        self.install_fixture(FIXTURE)?;
        for image in [Image::Busybox, Image::Empty] {
            self.unpack_image(image, &format!("{DIRECTORY}/images/{image}"))?;
        }
        let mut check = self.enter().script(&format!("test -e {DIRECTORY}/ready"));
        let daemon = Daemon::start("the simulated nodes", &mut kubelets, &mut check, STARTUP)?;
        self.kubernetes.push(daemon);
        Ok(())
    }
}
