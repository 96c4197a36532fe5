//! What code a hosted sandbox takes.

use sandaudit_model::{Token, portable::Task};
use sandaudit_portable::Module;
use serde::{Deserialize, Serialize};

use super::HostedFault;
use crate::{Error, Result};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    Python,
    Sh,
    /// JavaScript, which always gets the source probe.
    Js,
    /// WebAssembly modules, for a snippet.
    Wasi,
}

impl Language {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Python => "py",
            Self::Sh => "sh",
            Self::Js => "js",
            Self::Wasi => "wasm",
        }
    }
}

/// What one call of the sandbox takes and gives.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Terms {
    pub language: Language,
    /// Bytes of code.
    pub most_code: Option<usize>,
    /// Bytes of output.
    pub most_output: usize,
    /// Python gets the source probe, and no native program.
    pub source_only: bool,
    #[doc(hidden)]
    pub modules: Modules,
    #[doc(hidden)]
    pub tests_limits: bool,
}

/// The builds of the WebAssembly probe, in the order of `Module::ALL`. One that is missing is empty.
#[derive(Clone, Copy, Default)]
pub struct Modules(pub [&'static [u8]; 4]);

impl std::fmt::Debug for Modules {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Modules").finish_non_exhaustive()
    }
}

impl Modules {
    pub(crate) fn has(self, module: Module) -> bool {
        !self.0[module as usize].is_empty()
    }
}

impl Terms {
    pub fn new(language: Language) -> Self {
        let (most_code, source_only, modules, tests_limits) = Default::default();
        Self { language, most_code, most_output: 16 << 10, source_only, modules, tests_limits }
    }

    /// Whether the probe is source or a module, and no native program.
    #[doc(hidden)]
    pub fn is_portable(&self) -> bool {
        self.source_only || matches!(self.language, Language::Js | Language::Wasi)
    }

    pub(crate) fn check_size(&self, code: &str) -> Result<(), HostedFault> {
        let most = self.most_code.filter(|most| *most < code.len());
        most.map_or(Ok(()), |most| Err(HostedFault::Unsplit { size: code.len(), most }))
    }

    /// `None` if this build lacks it.
    pub(crate) fn module(
        &self,
        module: Module,
        run: &Token,
        task: Task,
    ) -> Result<Option<Vec<u8>>> {
        let full = || {
            Error::Usage(
                "the policy's paths and endpoints do not fit in the module: list fewer".into(),
            )
        };
        let filled =
            || module.with_orders(self.modules.0[module as usize], run, task).ok_or_else(full);
        self.modules.has(module).then(filled).transpose()
    }
}
