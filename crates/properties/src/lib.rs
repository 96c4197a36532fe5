//! What must hold of each parser for any input. Each function here takes bytes, and panics if a
//! property fails. The tests feed them from a fixed seed, and `cargo xtask fuzz` from libFuzzer.
//!
//! A property uses the bytes as they are, or draws values from them and spells those out.

mod archives;
mod dice;
mod files;
mod ingest;
mod interpreters;
mod policy;
mod procfs;
mod records;
#[cfg(test)]
mod secrets;
mod settings;
mod stream;
#[cfg(test)]
mod tests;
mod versions;
mod witness;

pub use archives::archives;
pub use files::files;
pub use ingest::ingest;
pub use interpreters::interpreters;
pub use policy::policy;
pub use procfs::procfs;
pub use settings::settings;
pub use stream::stream;
pub use versions::versions;
pub use witness::witness;
