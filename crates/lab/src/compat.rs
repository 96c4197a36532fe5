//! The released forms of the types in [`crate::testbed`], whose enums cannot take a new variant.

use std::{collections::BTreeMap, path::PathBuf, process::Command};

use anyhow::{Context, Result};
use serde::Deserialize;
use strum::{Display, EnumIter, EnumString};

use crate::{Engine, Host, Image, Kind, Lab, Setup, User, testbed as current};

/// An enum with some of the variants of its namesake.
macro_rules! subset {
    ($(#[$attribute:meta])* $name:ident: $($variant:ident),*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        $(#[$attribute])*
        pub enum $name { $($variant),* }

        impl $name {
            fn current(self) -> current::$name {
                match self { $(Self::$variant => current::$name::$variant),* }
            }

            fn released(value: current::$name) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|known| known.current() == value)
            }
        }
    };
}

subset!(
    Need: Root, CgroupV1, CgroupV2, Landlock, LandlockTcp, Amd64, Compose, Frameworks, Kubernetes,
    ArmSystem
);
subset!(
    #[derive(EnumIter)]
    Variable: Sensors, KernelText, Calls, Swap, SecurityModules, Versions
);
subset!(
    #[derive(Display, EnumString)]
    #[strum(serialize_all = "kebab-case")]
    Target: Local, Docker, Podman, Gvisor, Exec, Ssh, K8s
);

impl Need {
    pub fn check(self) -> Result<()> {
        self.current().check()
    }
}

impl Variable {
    pub fn unsettled_checks(settled: &[Self]) -> impl Iterator<Item = &'static str> {
        let settled = Vec::from_iter(settled.iter().map(|variable| variable.current()));
        Vec::from_iter(current::Variable::unsettled_checks(&settled)).into_iter()
    }
}

/// A [`current::Testbed`] that has only these targets, needs and pins.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "current::Testbed")]
pub struct Testbed {
    pub name: String,
    pub description: String,
    pub lab: Kind,
    pub needs: Vec<Need>,
    pub image: Option<Image>,
    pub engine: Option<Engine>,
    pub unpack: Option<String>,
    pub user: User,
    pub host: Option<Host>,
    pub environment: BTreeMap<String, String>,
    pub fixtures: Vec<String>,
    pub files: Vec<String>,
    pub launcher: Vec<String>,
    pub setup: Option<String>,
    pub target: Target,
    pub arguments: Vec<String>,
    pub flags: Vec<String>,
    pub pinned: Vec<Variable>,
    pub unpinned: Vec<String>,
    pub scenarios: Option<Vec<String>>,
    pub fixed_arguments: Option<Vec<String>>,
}

/// One kind of testbed from the other, given the fields whose types differ.
macro_rules! converted {
    ($from:expr => $to:path { $($given:tt)* }) => {
        converted!($from => $to { $($given)* } name description lab image engine unpack user host
            environment fixtures files launcher setup arguments flags unpinned scenarios
            fixed_arguments)
    };
    ($from:expr => $to:path { $($given:tt)* } $($same:ident)+) => {{
        $to { $($same: $from.$same,)+ $($given)* }
    }};
}

impl TryFrom<current::Testbed> for Testbed {
    type Error = anyhow::Error;

    fn try_from(testbed: current::Testbed) -> Result<Self> {
        const LATER: &str = "it has a later target, need or pin: use `testbed::Testbed`";
        let needs = Option::from_iter(testbed.needs.iter().copied().map(Need::released));
        let pinned = Option::from_iter(testbed.pinned.iter().copied().map(Variable::released));
        let (needs, pinned) = needs.zip(pinned).context(LATER)?;
        let target = Target::released(testbed.target).context(LATER)?;
        Ok(converted!(testbed => Self { needs, target, pinned }))
    }
}

impl Testbed {
    fn current(&self) -> current::Testbed {
        let pinned = self.pinned.iter().map(|variable| variable.current()).collect();
        let needs = self.needs.iter().map(|need| need.current()).collect();
        let (target, copy) = (self.target.current(), self.clone());
        converted!(copy => current::Testbed { needs, target, pinned })
    }

    pub fn folder() -> PathBuf {
        current::Testbed::folder()
    }

    /// Every testbed that this type can hold, in order of name.
    pub fn all() -> Result<Vec<Self>> {
        Ok(current::Testbed::all()?.into_iter().flat_map(Self::try_from).collect())
    }

    pub fn load(name: &str) -> Result<Self> {
        current::Testbed::load(name)?.try_into()
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        current::Testbed::parse(name, text)?.try_into()
    }

    pub fn all_needs(&self) -> impl Iterator<Item = Need> {
        Vec::from_iter(self.current().all_needs().filter_map(Need::released)).into_iter()
    }

    pub fn run(&self) -> Result<String> {
        self.current().run()
    }

    pub fn start(&self, setup: Setup) -> Result<Lab> {
        self.current().start(setup)
    }

    pub fn prepare(&self, lab: &mut Lab) -> Result<()> {
        self.current().prepare(lab)
    }

    pub fn audit(&self, lab: &Lab) -> Result<String> {
        self.current().audit(lab)
    }

    pub fn audit_command(&self, lab: &Lab, flags: &[&str]) -> Command {
        self.current().audit_command(lab, flags)
    }

    pub fn launch_command(&self, lab: &Lab, program: &str) -> Command {
        self.current().launch_command(lab, program)
    }

    pub fn snapshot(&self, report: &str) -> Result<String> {
        self.current().snapshot(report)
    }

    pub fn scenario_differences(&self, lab: &Lab, report: &str) -> Result<Vec<String>> {
        self.current().scenario_differences(lab, report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_released_testbed_loses_nothing_and_a_later_one_is_left_out() {
        let all = Testbed::all().unwrap();
        for name in ["docker", "hardened", "k8s-dyff", "vm"] {
            assert!(all.iter().any(|testbed| testbed.name == name), "{name}");
        }
        for testbed in &all {
            let file = current::Testbed::load(&testbed.name).unwrap();
            assert_eq!(format!("{:?}", testbed.current()), format!("{file:?}"));
        }
        assert!(Testbed::load("codex").unwrap_err().to_string().contains("testbed::Testbed"));
    }
}
