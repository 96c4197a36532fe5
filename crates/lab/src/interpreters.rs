//! The sandboxes with no native code, and the notebook servers, for the Debian lab.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::packages::{PYTHON_PACKAGES, cached, for_labs_python, from_debian};
use crate::{Lab, cache, tools};

const NODE: &str = "nodejs=26.10.0";
const NPM: [&str; 3] = ["deno@2.9.6", "pyodide@314.0.8", "@nyariv/sandboxjs@0.9.7"];
/// Deno's package has a script that would link its program. Each lab keeps the rest in memory.
const ARRANGE: &str = "mv node_modules/@deno/linux-*-glibc/deno bin/deno; chmod 755 bin/deno
    rm -r node_modules/@deno node_modules/deno include share lib/node_modules";
/// Its makers publish the command only as a download, and the library on PyPI too. That of
/// version 51 has no way to turn TCP on.
const WASMTIME: &str = "wasmtime==47.0.1";
const WASMEDGE: [&str; 4] =
    ["--variant=extract", "--format=directory", "--include=wasmedge", cache::SUITE];
const WASMEDGE_KEPT: &str = "mkdir bin lib; mv tree/usr/bin/wasmedge bin
    for name in wasmedge LLVM z3 edit xml2 fmt spdlog; do mv tree/usr/lib/*/lib$name.so* lib; done";
const NOTEBOOKS: &str = include_str!("../recipes/notebooks-requirements.txt");

/// The prefix that holds Node, Deno, Pyodide and SandboxJS.
pub(crate) fn javascript() -> Result<PathBuf> {
    cached("javascript", &[NODE, &NPM.join(" "), ARRANGE].join(" "), |directory| {
        tools::install_from_conda("Node.js", &[NODE], directory)?;
        let mut npm = Command::new("npm");
        npm.args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-save"]);
        tools::run("install Deno and Pyodide", npm.arg("--prefix").arg(directory).args(NPM))?;
        let mut arrange = Command::new("sh");
        tools::run("arrange Deno", arrange.args(["-euc", ARRANGE]).current_dir(directory)).map(drop)
    })
}

/// The directories that hold wasmtime's Python package, and WasmEdge.
pub(crate) fn wasm() -> Result<[PathBuf; 2]> {
    Ok([for_labs_python("wasmtime", WASMTIME)?, from_debian("wasmedge", &WASMEDGE, WASMEDGE_KEPT)?])
}

/// The directory that holds ipykernel and the MCP SDK.
pub(crate) fn notebooks() -> Result<PathBuf> {
    for_labs_python("notebooks", NOTEBOOKS)
}

impl Lab {
    /// Installs `node` and `deno`, and Pyodide and SandboxJS in `/opt/js/node_modules`.
    pub fn install_javascript(&self) -> Result<()> {
        self.install_prefix(&javascript()?, "/opt/js", "node deno")?;
        ["run-pyodide.mjs", "run-sandboxjs.mjs"].iter().try_for_each(|it| self.install_fixture(it))
    }

    /// Installs `wasmedge`, and `embed-wasmtime.py`, which runs a module with wasmtime's library.
    pub fn install_wasm(&self) -> Result<()> {
        let [wasmtime, wasmedge] = wasm()?;
        self.copy_in(&wasmtime, PYTHON_PACKAGES)?;
        self.copy_in(&wasmedge, "/usr/local")?;
        self.sh("ldconfig")?;
        self.install_fixture("embed-wasmtime.py")
    }

    /// Gives the lab's Python ipykernel and the MCP SDK, and installs `mcp-server.py`.
    pub fn install_notebooks(&self) -> Result<()> {
        self.copy_in(&notebooks()?, PYTHON_PACKAGES)?;
        self.install_fixture("mcp-server.py")
    }
}
