//! Checks the embedded programs: they must run in an image with no C library, and be small.

#[path = "../../crates/cli/build/embedded.rs"]
#[expect(dead_code, reason = "only the build script builds the WebAssembly probe")]
pub mod embedded;

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use elf::ElfBytes;
use elf::abi::{EM_AARCH64, EM_X86_64, PT_INTERP};
use elf::endian::AnyEndian;
use embedded::{ARCHITECTURES, Build, PROBE, UNPACKER};
use sandaudit_lab::{programs, tools};

/// Each embedded program, and its largest size in a release. The unpacker must fit one ConfigMap.
const PROGRAMS: [(&str, u64); 2] = [(PROBE, 2 << 20), (UNPACKER, 1 << 20)];

const MACHINES: [(&str, u16); 2] = [("x86_64", EM_X86_64), ("aarch64", EM_AARCH64)];

/// Builds the probes as a release embeds them, and checks them.
pub fn check_release() -> Result<()> {
    let build = Build::new(&programs::target_folder(), true);
    let mut cargo = build.command(programs::workspace(), &ARCHITECTURES);
    tools::run_aloud("build the probes", &mut cargo)?;
    for architecture in ARCHITECTURES {
        for (program, max_size) in PROGRAMS {
            let size =
                read_static(&build.path(&embedded::target(architecture), program), architecture)?
                    .len() as u64;
            ensure!(
                size <= max_size,
                "{program} for {architecture} has {size} bytes, and may have {max_size}"
            );
        }
    }
    Ok(())
}

/// The size of the probe that the last release build embedded.
pub fn release_size() -> Result<u64> {
    let build = Build::new(&programs::target_folder(), true);
    Ok(fs::metadata(build.path(&programs::musl_target(), PROBE))?.len())
}

/// Checks the probe that a debug build of `sandaudit` has embedded.
pub fn check_debug() -> Result<()> {
    let build = Build::new(&programs::target_folder(), false);
    for (program, _) in PROGRAMS {
        read_static(&build.path(&programs::musl_target(), program), env::consts::ARCH)?;
    }
    Ok(())
}

/// With these, a build embeds every probe.
pub fn install_targets() -> Result<()> {
    programs::install_targets()?;
    ARCHITECTURES.iter().try_for_each(|it| programs::install_target(&embedded::target(it)))
}

/// Checks that a `sandaudit` is static, and has a probe and an unpacker for each architecture in it.
pub fn check_holds_every_probe(path: &Path, architecture: &str) -> Result<()> {
    let bytes = read_static(path, architecture)?;
    let starts = memchr::memmem::find_iter(&bytes, b"\x7fELF\x02\x01\x01").skip(1);
    let inner = starts.filter_map(|at| ElfBytes::<AnyEndian>::minimal_parse(&bytes[at..]).ok());
    let machines: Vec<u16> = inner.filter(is_static).map(|file| file.ehdr.e_machine).collect();
    for (name, machine) in MACHINES {
        let count = machines.iter().filter(|it| **it == machine).count();
        ensure!(count >= PROGRAMS.len(), "{} lacks the probe for {name}", path.display());
    }
    Ok(())
}

fn is_static(file: &ElfBytes<AnyEndian>) -> bool {
    file.segments().is_some_and(|all| all.iter().all(|segment| segment.p_type != PT_INTERP))
}

/// The bytes of a program, if it is static and for that architecture.
fn read_static(path: &Path, architecture: &str) -> Result<Vec<u8>> {
    let name = path.display();
    let bytes = fs::read(path).with_context(|| format!("could not read {name}"))?;
    let file = ElfBytes::<AnyEndian>::minimal_parse(&bytes);
    let file = file.with_context(|| format!("{name} is not ELF"))?;
    let is_foreign = MACHINES.iter().any(|it| it.0 == architecture && it.1 != file.ehdr.e_machine);
    ensure!(!is_foreign, "{name} is not for {architecture}");
    ensure!(is_static(&file), "{name} names an interpreter, so it is not static");
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dynamic_program_is_refused() {
        let error = read_static(Path::new(env!("CARGO")), env::consts::ARCH).unwrap_err();
        assert!(error.to_string().contains("names an interpreter"), "{error}");
    }

    #[test]
    #[cfg(target_env = "musl")]
    fn a_program_without_the_probes_is_refused() {
        let checked = check_holds_every_probe(&env::current_exe().unwrap(), env::consts::ARCH);
        assert!(checked.unwrap_err().to_string().contains("lacks the probe"));
    }

    #[test]
    fn a_program_for_another_machine_is_refused() {
        let other = ARCHITECTURES.into_iter().find(|it| *it != env::consts::ARCH).unwrap();
        let error = read_static(&env::current_exe().unwrap(), other).unwrap_err();
        assert!(error.to_string().ends_with(&format!("is not for {other}")), "{error}");
    }
}
