//! Checks that the probe is static, since it must run in an image with no C library.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use elf::ElfBytes;
use elf::abi::PT_INTERP;
use elf::endian::AnyEndian;
use sandaudit_lab::{programs, tools};

/// Each embedded program, and its largest size in a release. The unpacker must fit one ConfigMap.
const PROGRAMS: [(&str, u64); 2] = [("sandaudit-probe", u64::MAX), ("sandaudit-unpack", 1 << 20)];

/// Builds the probe as a release embeds it, and checks that.
pub fn check_release() -> Result<()> {
    let mut cargo = programs::cargo();
    cargo.args(["build", "--profile", "probe"]);
    cargo.args(PROGRAMS.map(|(package, _)| format!("--package={package}")));
    cargo.args(["--target", &programs::musl_target()]).arg("--target-dir").arg(target_folder());
    tools::run_aloud("build the probe", &mut cargo)?;
    for (package, most) in PROGRAMS {
        let path = path("probe", package);
        check(&path)?;
        let size = fs::metadata(&path)?.len();
        ensure!(size <= most, "{package} has {size} bytes, and may have {most}");
    }
    Ok(())
}

/// Checks the probe that a debug build of `sandaudit` has embedded.
pub fn check_debug() -> Result<()> {
    PROGRAMS.iter().try_for_each(|(package, _)| check(&path("probe-dev", package)))
}

fn check(path: &Path) -> Result<()> {
    let bytes = fs::read(path).with_context(|| format!("could not read {}", path.display()))?;
    let file = ElfBytes::<AnyEndian>::minimal_parse(&bytes).context("the probe is not ELF")?;
    let segments = file.segments().context("the probe has no program headers")?;
    let is_static = segments.iter().all(|segment| segment.p_type != PT_INTERP);
    ensure!(is_static, "{} names an interpreter, so it is not static", path.display());
    Ok(())
}

fn path(profile: &str, package: &str) -> PathBuf {
    target_folder().join(programs::musl_target()).join(profile).join(package)
}

fn target_folder() -> PathBuf {
    programs::target_folder().join("embedded")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dynamic_program_is_refused() {
        let error = check(Path::new(env!("CARGO"))).unwrap_err();
        assert!(error.to_string().contains("names an interpreter"), "{error}");
    }
}
