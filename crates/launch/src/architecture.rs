//! Which CPUs a program is for.

/// The programs that a sandbox can be given. Each is known by its own header, and the first probe's
/// architecture is preferred.
#[derive(Clone, Copy)]
pub struct Programs<'a> {
    pub probes: &'a [&'a [u8]],
    pub unpackers: &'a [&'a [u8]],
}

/// Read from and written as the words of `uname -m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Architecture {
    #[strum(serialize = "x86_64")]
    X86_64,
    Aarch64,
    Riscv64,
}

impl Architecture {
    /// As engines and Kubernetes spell it.
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::X86_64 => "amd64",
            Self::Aarch64 => "arm64",
            Self::Riscv64 => "riscv64",
        }
    }

    pub(crate) fn labelled(label: &str) -> Option<Self> {
        <Self as strum::IntoEnumIterator>::iter().find(|it| it.label() == label)
    }

    /// From the header of a 64-bit, little-endian ELF file.
    pub fn of_program(program: &[u8]) -> Option<Self> {
        match program.get(18..20).filter(|_| program.starts_with(b"\x7fELF\x02\x01"))? {
            [62, 0] => Some(Self::X86_64),
            [183, 0] => Some(Self::Aarch64),
            [243, 0] => Some(Self::Riscv64),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_known_by_its_header() {
        let own = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        assert_eq!(Architecture::of_program(&own).unwrap().to_string(), std::env::consts::ARCH);
        assert_eq!(Architecture::of_program(&own[..19]), None);
        assert_eq!(Architecture::of_program(b"#!/bin/sh\necho a script\n"), None);
    }
}
