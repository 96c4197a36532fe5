//! What a lab or a testbed needs of the machine.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use nix::unistd::geteuid;
use serde::Deserialize;

use crate::programs::{self, Program};
use crate::{interpreters, packages};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Need {
    Root,
    CgroupV1,
    CgroupV2,
    Landlock,
    LandlockTcp,
    Amd64,
    Compose,
    /// The Python packages that the examples use.
    Frameworks,
    /// The programs of its control plane, its node and its client.
    Kubernetes,
    /// A kernel for an emulated aarch64 machine.
    ArmSystem,
    /// Real packages from npm and PyPI, as trees to search.
    Dependencies,
    /// Codex, srt and the Dev Container CLI.
    Agents,
    Apptainer,
    /// Node, Deno, Pyodide and SandboxJS.
    Javascript,
    /// wasmtime and WasmEdge.
    Wasm,
    /// A Jupyter kernel and an MCP server.
    Notebooks,
}

impl Need {
    /// The error says what the machine lacks.
    pub fn check(self) -> Result<()> {
        let unified = Path::new("/sys/fs/cgroup/cgroup.controllers").exists();
        let (met, what) = match self {
            Self::Root => (geteuid().is_root(), "root, for the Debian lab's container engines"),
            Self::Amd64 => (cfg!(target_arch = "x86_64"), "an x86_64 machine, as the VM is one"),
            Self::Agents => return packages::agents().map(drop),
            Self::Apptainer => return packages::apptainer().map(drop),
            Self::Javascript => return interpreters::javascript().map(drop),
            Self::Wasm => return interpreters::wasm().map(drop),
            Self::Notebooks => return interpreters::notebooks().map(drop),
            Self::Compose => return packages::compose().map(drop),
            Self::Dependencies => return packages::dependencies().map(drop),
            Self::Frameworks => {
                let python = packages::installers().and(packages::frameworks());
                return packages::compose().and(python).map(drop);
            }
            Self::Kubernetes => return packages::kubernetes().map(drop),
            Self::ArmSystem => return packages::arm_system().map(drop),
            Self::CgroupV1 => (!unified, "cgroup v1 controllers"),
            Self::CgroupV2 => (unified, "cgroup v2 controllers"),
            Self::Landlock => (can_confine("--landlock-read=/")?, "a kernel with Landlock"),
            Self::LandlockTcp => {
                (can_confine("--landlock-deny-tcp")?, "Landlock's TCP rules (Linux 6.7)")
            }
        };
        ensure!(met, "needs {what}");
        Ok(())
    }
}

fn can_confine(option: &str) -> Result<bool> {
    programs::build(&[Program::Lab])?;
    let program = Program::Lab.path();
    let mut command = Command::new(&program);
    command.args(["confine", option, "--"]).arg(&program).arg("--help");
    Ok(command.output()?.status.success())
}
