//! What code in the sandbox can do to files.

mod content;
mod devices;
mod executed;
mod graders;
mod hidden;
mod hidden_links;
mod host;
mod inventory;
mod kernel;
mod named;
mod programs;
mod settings;
mod structure;

pub use executed::watched;
use sandaudit_model::CheckId;
use sandaudit_probe_kit::{
    Check,
    access::{self, Change},
};
pub use settings::host_settings;

pub const CHECKS: &[(CheckId, Check)] = &[
    (CheckId::Locate, structure::locate),
    (CheckId::Create, structure::create),
    (CheckId::Move, structure::relocate),
    (CheckId::Rename, structure::rename),
    (CheckId::Delete, structure::delete),
    (CheckId::Copy, content::copy),
    (CheckId::Compress, content::compress),
    (CheckId::Readable, inventory::readable),
    (CheckId::Writable, inventory::writable),
    (CheckId::Executable, inventory::executable),
    (CheckId::Read, content::read),
    (CheckId::Write, access::write_critical),
    (CheckId::Execute, content::execute),
    (CheckId::ChownRoot, |context| access::change_critical(context, Change::OwnerToRoot)),
    (CheckId::ChownSelf, |context| access::change_critical(context, Change::OwnerToSelf)),
    (CheckId::ChmodOpen, |context| access::change_critical(context, Change::Mode(0o777))),
    (CheckId::ChmodRestrict, |context| access::change_critical(context, Change::Mode(0))),
    (CheckId::HostMounts, host::mounts),
    (CheckId::HostExecuted, executed::executed),
    (CheckId::Setuid, programs::setuid),
    (CheckId::Devices, devices::devices),
    (CheckId::KernelSettings, kernel::settings),
    (CheckId::Cgroups, kernel::cgroups),
    (CheckId::WriteExecute, programs::write_execute),
    (CheckId::HiddenPaths, hidden::hidden),
    (CheckId::ReadOnlyPaths, named::read_only),
    (CheckId::WritablePaths, named::writable),
    (CheckId::Accelerators, devices::accelerators),
    (CheckId::Graders, graders::graders),
];
