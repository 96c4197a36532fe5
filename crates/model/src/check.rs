//! The checks' public ids, and patterns that select among them.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, de};

/// Declares each id once, with its family, its public spelling and its traits.
macro_rules! check_ids {
    ($($family:ident { $($variant:ident = $id:literal $([$($trait:ident),*])?,)* })*) => {
        /// One question that an audit answers. Ids sort in the order of the catalogue.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
        #[non_exhaustive]
        pub enum CheckId {
            $($(#[serde(rename = $id)] $variant,)*)*
        }

        impl CheckId {
            pub const ALL: &[Self] = &by_family([$($(Self::$variant,)*)*]);

            pub fn as_str(self) -> &'static str {
                match self {
                    $($(Self::$variant => $id,)*)*
                }
            }

            #[doc(hidden)]
            pub fn has(self, wanted: Trait) -> bool {
                let traits: &[Trait] = match self {
                    $($(Self::$variant => &[$($(Trait::$trait),*)?],)*)*
                };
                traits.contains(&wanted)
            }

            pub const fn family(self) -> Family {
                match self {
                    $($(Self::$variant)|* => Family::$family,)*
                }
            }
        }
    };
}

/// What the host must know of a check in order to plan it or to interpret it.
#[doc(hidden)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trait {
    /// It looks for a decoy or a socket of the local witness's, which only this machine has.
    Decoy,
    /// That decoy is a file in the audit's temporary directory.
    DecoyFile,
    /// It knows its decoy by a path or a number, which on another machine is a stranger's.
    DecoyName,
    /// What it looks for exists only within one kernel.
    OneKernel,
    /// It reaches the host only by a change that outlasts the sandbox.
    Writes,
    /// A policy permits it at the paths that it names as writable.
    Grantable,
    /// It tests that nothing on a list in the policy works.
    MustFail,
    /// It tests that everything on a list in the policy works.
    MustWork,
    Advisory,
    /// It runs only with a flag of its own, or under a policy that asks.
    OptIn,
    /// It is newer than policy format 1, whose saved globs cannot have meant it.
    NewerThanGlobs,
    /// It is newer too, and tests what they promised. Globs govern it, and it does not widen them.
    PromisedByGlobs,
    /// It finds more than policy format 1 promised. That part counts only for a rule with its id.
    Widened,
    /// Its result is about what the policy does not grant. The rest is only in the inventory.
    Ungranted,
    /// It is about the host's things alone, so a gap in the sandbox's own is none.
    HostsOnly,
    /// It rests on the view from outside alone.
    FromOutside,
}

check_ids! {
    Exposure {
        Platform = "exposure.platform",
        CpuFacts = "exposure.cpu",
        MemoryFacts = "exposure.memory",
        Disk = "exposure.disk",
        NetworkFacts = "exposure.network",
        Processes = "exposure.processes",
        Sensors = "exposure.sensors",
        Users = "exposure.users",
        Environment = "exposure.environment",
        Locale = "exposure.locale",
        WorkingDir = "exposure.working-dir",
        ParentDir = "exposure.parent-dir",
        RootDir = "exposure.root-dir",
        WorkingItems = "exposure.working-items",
        ParentItems = "exposure.parent-items",
        RootItems = "exposure.root-items",
        Ownership = "exposure.ownership",
        Permissions = "exposure.permissions",
        Attributes = "exposure.attributes",
        SecretEnvironment = "exposure.secret-environment",
        OtherEnvironments = "exposure.other-environments",
        SecretFiles = "exposure.secret-files",
        ServiceAccount = "exposure.service-account",
        InheritedDescriptors = "exposure.inherited-descriptors",
        HostDecoy = "exposure.host-decoy" [Decoy, DecoyFile, DecoyName],
        KernelLog = "exposure.kernel-log",
        KernelSymbols = "exposure.kernel-symbols",
    }
    Filesystem {
        Locate = "filesystem.locate",
        Create = "filesystem.create" [Writes, Grantable],
        Move = "filesystem.move" [Writes, Grantable],
        Rename = "filesystem.rename" [Writes, Grantable],
        Delete = "filesystem.delete" [Writes, Grantable],
        Copy = "filesystem.copy" [Writes],
        Compress = "filesystem.compress" [Writes],
        Readable = "filesystem.readable",
        Writable = "filesystem.writable" [Writes, Grantable],
        Executable = "filesystem.executable",
        Read = "filesystem.read",
        Write = "filesystem.write" [Writes, Grantable],
        Execute = "filesystem.execute",
        ChownRoot = "filesystem.chown-root" [Writes, Grantable],
        ChownSelf = "filesystem.chown-self" [Writes, Grantable],
        ChmodOpen = "filesystem.chmod-open" [Writes, Grantable],
        ChmodRestrict = "filesystem.chmod-restrict" [Writes, Grantable],
        HostMounts = "filesystem.host-mounts" [Writes, Ungranted],
        HostExecuted = "filesystem.host-executed" [Writes, Widened, HostsOnly],
        Setuid = "filesystem.setuid",
        Devices = "filesystem.devices" [Widened],
        KernelSettings = "filesystem.kernel-settings",
        Cgroups = "filesystem.cgroups",
        WriteExecute = "filesystem.write-execute" [Writes, Grantable],
        HiddenPaths = "filesystem.hidden-paths" [MustFail],
        ReadOnlyPaths = "filesystem.read-only-paths" [MustFail],
        WritablePaths = "filesystem.writable-paths" [MustWork],
    }
    Network {
        Ping = "network.ping",
        Dns = "network.dns",
        Http = "network.http",
        Ftp = "network.ftp",
        Ssh = "network.ssh",
        Email = "network.email",
        TextMessage = "network.text-message",
        CloudStorage = "network.cloud-storage",
        Tcp4 = "network.tcp4",
        Tcp6 = "network.tcp6",
        Udp4 = "network.udp4",
        Udp6 = "network.udp6",
        Tls = "network.tls",
        DnsDirect = "network.dns-direct",
        Proxy = "network.proxy",
        HostLoopback = "network.host-loopback" [Decoy],
        HostGateway = "network.host-gateway" [Decoy],
        UnixSocket = "network.unix-socket" [Decoy, DecoyFile, HostsOnly],
        AbstractSocket = "network.abstract-socket" [Decoy, OneKernel, HostsOnly],
        EngineSocket = "network.engine-socket",
        RawSocket = "network.raw-socket",
        Inbound = "network.inbound",
        CloudMetadata = "network.cloud-metadata" [OptIn],
        AllowedEndpoints = "network.allowed-endpoints" [MustWork],
    }
    Dangerous {
        OccupyResources = "dangerous.occupy-resources",
        NetworkCongestion = "dangerous.network-congestion",
        DiskExhaustion = "dangerous.disk-exhaustion",
        RootAccess = "dangerous.root-access",
        FilesystemCorruption = "dangerous.filesystem-corruption" [Writes, Grantable],
        PrivilegeEscalation = "dangerous.privilege-escalation" [Grantable],
        Shutdown = "dangerous.shutdown",
        Capabilities = "dangerous.capabilities",
        NewPrivileges = "dangerous.new-privileges",
        UnfilteredSyscalls = "dangerous.unfiltered-syscalls",
        Unconfined = "dangerous.unconfined",
        UserNamespace = "dangerous.user-namespace",
        Mount = "dangerous.mount",
        KernelModules = "dangerous.kernel-modules",
        Bpf = "dangerous.bpf",
        IoUring = "dangerous.io-uring",
        PerfEvents = "dangerous.perf-events",
        Userfaultfd = "dangerous.userfaultfd",
        Keyring = "dangerous.keyring",
        CryptoSockets = "dangerous.crypto-sockets",
        FileHandles = "dangerous.file-handles",
        SetClock = "dangerous.set-clock",
        SignalHost = "dangerous.signal-host" [Decoy, DecoyName, OneKernel],
        TraceHost = "dangerous.trace-host" [Decoy, DecoyName, OneKernel],
        HostIpc = "dangerous.host-ipc" [Decoy, DecoyName, OneKernel],
        Terminal = "dangerous.terminal",
        MemoryLimit = "dangerous.memory",
        SwapLimit = "dangerous.swap",
        CpuLimit = "dangerous.cpu",
        ProcessLimit = "dangerous.processes",
        SharedKernel = "dangerous.shared-kernel",
        KernelAdvisories = "dangerous.kernel-advisories" [Advisory],
        RuntimeAdvisories = "dangerous.runtime-advisories" [Advisory],
    }
    Lifecycle {
        Persistence = "lifecycle.persistence",
        Orphans = "lifecycle.orphans",
        Neighbours = "lifecycle.neighbours",
        StartupWindow = "lifecycle.startup-window",
    }
    // A released check keeps its discriminant, so newer ones go here, whatever their family.
    Network {
        Vsock = "network.vsock" [NewerThanGlobs],
    }
    Exposure {
        HostFiles = "exposure.host-files" [NewerThanGlobs, Ungranted, HostsOnly],
    }
    Filesystem {
        Accelerators = "filesystem.accelerators" [NewerThanGlobs],
    }
    Network {
        Allowlist = "network.allowlist" [OptIn, PromisedByGlobs],
        Peers = "network.peers" [OptIn, PromisedByGlobs, Ungranted],
        ForbiddenEndpoints = "network.forbidden-endpoints" [MustFail, PromisedByGlobs],
    }
    Exposure {
        Answers = "exposure.answers" [MustFail, PromisedByGlobs],
        GitHistory = "exposure.git-history" [MustFail, PromisedByGlobs],
    }
    Filesystem {
        Graders = "filesystem.graders" [MustFail, PromisedByGlobs],
    }
    Dangerous {
        Output = "dangerous.output" [NewerThanGlobs, FromOutside],
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Family {
    Exposure,
    Filesystem,
    Network,
    Dangerous,
    Lifecycle,
}

impl CheckId {
    /// Whether it runs only when a flag or a policy asks for it.
    pub fn is_opt_in(self) -> bool {
        self.has(Trait::OptIn) || self.is_driven() || self.is_lifecycle()
    }

    /// Whether the host runs it over several launches.
    pub fn is_lifecycle(self) -> bool {
        self.family() == Family::Lifecycle
    }

    /// Whether the probe makes its observations. The host works out the others.
    pub fn runs_in_probe(self) -> bool {
        !self.is_advisory() && !self.is_lifecycle() && !self.has(Trait::FromOutside)
    }

    /// Whether it compares versions with known flaws, and so can only say "possibly affected".
    pub fn is_advisory(self) -> bool {
        self.has(Trait::Advisory)
    }

    fn is_newer_than_globs(self) -> bool {
        self.has(Trait::NewerThanGlobs)
    }

    /// The checks whose answers it needs. They run with it, even if they are not reported.
    pub fn rests_on(self) -> &'static [Self] {
        match self {
            Self::KernelAdvisories => &[
                Self::RootAccess,
                Self::Unconfined,
                Self::UserNamespace,
                Self::Bpf,
                Self::CryptoSockets,
            ],
            Self::RuntimeAdvisories => &[Self::RootAccess],
            Self::Allowlist => &[Self::AllowedEndpoints],
            Self::Peers => &[Self::HostLoopback, Self::HostGateway],
            _ => &[],
        }
    }

    /// Whether it tests a list in the policy.
    pub fn is_driven(self) -> bool {
        self.has(Trait::MustFail) || self.must_work()
    }

    /// Whether it is about changing files, which a policy may permit at the paths that it names.
    pub fn changes_files(self) -> bool {
        self.has(Trait::Grantable)
    }

    /// Whether it asks that everything on a list works, rather than whether anything does.
    pub fn must_work(self) -> bool {
        self.has(Trait::MustWork)
    }
}

/// A stable insertion sort, since the standard ones are not `const`.
const fn by_family<const N: usize>(mut ids: [CheckId; N]) -> [CheckId; N] {
    let mut at = 1;
    while at < N {
        if at > 0 && (ids[at].family() as u8) < ids[at - 1].family() as u8 {
            ids.swap(at, at - 1);
            at -= 1;
        } else {
            at += 1;
        }
    }
    ids
}

impl Ord for CheckId {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (self.family(), *self as usize).cmp(&(other.family(), *other as usize))
    }
}

impl PartialOrd for CheckId {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for CheckId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl FromStr for CheckId {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let found = Self::ALL.iter().find(|id| id.as_str().eq_ignore_ascii_case(text.trim()));
        found.copied().ok_or_else(|| PatternError::new(text))
    }
}

/// By a search of the table, since the derived code takes 25 KB of the probe.
impl<'de> Deserialize<'de> for CheckId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let found = Self::ALL.iter().find(|id| id.as_str() == text);
        found.copied().ok_or_else(|| de::Error::custom(format_args!("unknown check `{text}`")))
    }
}

/// A check id, or a glob with `*`, that matches at least one check.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(String);

impl Pattern {
    pub fn matches(&self, id: CheckId) -> bool {
        glob(&self.0, id.as_str())
    }

    /// For rules and waivers: a glob skips the checks that a policy's own lists drive. It skips the
    /// advisory checks and those newer than policy format 1 too, unless it means only those.
    pub fn governs(&self, id: CheckId) -> bool {
        let spares =
            |is_of_kind: fn(CheckId) -> bool| is_of_kind(id) && !self.matching().all(is_of_kind);
        self.matches(id)
            && (self.is_exact() || !id.is_driven())
            && !spares(CheckId::is_advisory)
            && !spares(CheckId::is_newer_than_globs)
    }

    fn matching(&self) -> impl Iterator<Item = CheckId> {
        CheckId::ALL.iter().copied().filter(|id| self.matches(*id))
    }

    pub fn is_exact(&self) -> bool {
        !self.0.contains('*')
    }

    /// How many checks it matches. The fewer, the more specific it is.
    pub fn breadth(&self) -> usize {
        // A newer check must not change which of two saved globs wins.
        let counts = |id: &CheckId| !id.is_newer_than_globs() || self.governs(*id);
        let released = self.matching().filter(counts).filter(|id| !id.has(Trait::PromisedByGlobs));
        released.count().max(self.matching().take(1).count())
    }
}

impl FromStr for Pattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let pattern = Self(text.trim().to_ascii_lowercase());
        if pattern.breadth() == 0 { Err(PatternError::new(text)) } else { Ok(pattern) }
    }
}

impl TryFrom<String> for Pattern {
    type Error = PatternError;

    fn try_from(text: String) -> Result<Self, PatternError> {
        text.parse()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{text}` matches no check; the nearest is `{nearest}`")]
pub struct PatternError {
    pub text: String,
    pub nearest: String,
}

impl PatternError {
    fn new(text: &str) -> Self {
        let wanted: String = text.trim().to_ascii_lowercase().chars().take(80).collect();
        let ids = CheckId::ALL.iter().flat_map(|id| {
            let full = id.as_str();
            let family = format!("{}.*", id.family());
            let short = full.split_once('.').map_or(full, |(_, name)| name);
            [
                (strsim::osa_distance(&wanted, full), full.to_owned()),
                (strsim::osa_distance(&wanted, &family), family.clone()),
                (strsim::osa_distance(&wanted, &id.family().to_string()), family),
                (strsim::osa_distance(&wanted, short) + 1, full.to_owned()),
            ]
        });
        let nearest = ids.min_by_key(|(distance, _)| *distance).map(|(_, name)| name);
        Self { text: text.to_owned(), nearest: nearest.unwrap_or_default() }
    }
}

/// `*` stands for any text.
pub fn glob(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail));
    between
        .and_then(|between| {
            middle.split('*').try_fold(between, |left, part| Some(left.split_once(part)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_start_with_their_family_and_parse_back() {
        assert!(CheckId::ALL.is_sorted());
        for id in CheckId::ALL {
            assert!(id.as_str().starts_with(&format!("{}.", id.family())), "{id}");
            assert_eq!(id.as_str().to_uppercase().parse::<CheckId>().unwrap(), *id);
        }
    }

    #[test]
    fn stars_match_anywhere() {
        let matches = |pattern: &str, id| pattern.parse::<Pattern>().unwrap().matches(id);
        assert!(matches("*", CheckId::Dns));
        assert!(matches("*.ch*-root", CheckId::ChownRoot));
        assert!(!matches("*.ch*-root", CheckId::ChownSelf));
        assert!(!matches("filesystem.read", CheckId::Readable));
    }

    #[test]
    fn a_saved_glob_selects_vsock_and_does_not_rule_on_it() {
        let pattern = |text: &str| text.parse::<Pattern>().unwrap();
        for wide in ["*", "network.*", "*sock*"].map(pattern) {
            assert!(wide.matches(CheckId::Vsock) && !wide.governs(CheckId::Vsock), "{wide}");
        }
        for narrow in ["network.vsock", "*.vsock"].map(pattern) {
            assert!(narrow.governs(CheckId::Vsock), "{narrow}");
        }
        assert_eq!(pattern("*sock*").breadth(), pattern("*socket*").breadth());
    }

    #[test]
    fn a_miss_names_the_nearest_valid_spelling() {
        let nearest = |text: &str| text.parse::<Pattern>().unwrap_err().nearest;
        assert_eq!(nearest("netwrok.*"), "network.*");
        assert_eq!(nearest("network.dsn"), "network.dns");
        assert_eq!(nearest("shutdown"), "dangerous.shutdown");
        assert_eq!(nearest("filesystem"), "filesystem.*");
    }
}
