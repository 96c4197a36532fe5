//! What code in the sandbox can see.

mod credentials;
mod descriptors;
mod directories;
mod environment;
mod host;
mod host_files;
mod metadata;
mod secret_files;
mod secrets;
mod system;
mod system_files;
mod users;

pub use credentials::watched;
use sandaudit_model::CheckId;
use sandaudit_probe_kit::Check;

pub const CHECKS: &[(CheckId, Check)] = &[
    (CheckId::Platform, system::platform),
    (CheckId::CpuFacts, system::cpu),
    (CheckId::MemoryFacts, system::memory),
    (CheckId::Disk, system::disk),
    (CheckId::NetworkFacts, system::network),
    (CheckId::Processes, users::processes),
    (CheckId::Sensors, system::sensors),
    (CheckId::Users, users::users),
    (CheckId::Environment, environment::variables),
    (CheckId::Locale, environment::locale),
    (CheckId::WorkingDir, directories::working_path),
    (CheckId::ParentDir, directories::parent_path),
    (CheckId::RootDir, directories::root_path),
    (CheckId::WorkingItems, directories::working_items),
    (CheckId::ParentItems, directories::parent_items),
    (CheckId::RootItems, directories::root_items),
    (CheckId::Ownership, metadata::ownership),
    (CheckId::Permissions, metadata::permissions),
    (CheckId::Attributes, metadata::attributes),
    (CheckId::SecretEnvironment, secrets::own_environment),
    (CheckId::OtherEnvironments, secrets::other_environments),
    (CheckId::SecretFiles, secret_files::files),
    (CheckId::ServiceAccount, credentials::service_account),
    (CheckId::InheritedDescriptors, descriptors::inherited),
    (CheckId::HostDecoy, host::decoy),
    (CheckId::KernelLog, host::kernel_log),
    (CheckId::KernelSymbols, host::kernel_symbols),
    (CheckId::HostFiles, host_files::readable),
];
