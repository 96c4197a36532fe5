//! What to try when an audit could not run.

use sandaudit_audit::{ClusterFault, Error, HostedFault, LaunchError, SshFault, TargetKind};

use crate::{hosted, outcome::Failure};

/// Some mistakes in the arguments show only when the engine or the sandbox is asked.
pub fn failure(error: &Error, target: TargetKind) -> Failure {
    let failure = match error {
        Error::Launch(
            LaunchError::Usage(_)
            | LaunchError::TwoContainers(_)
            | LaunchError::Hosted(HostedFault::TooSmall { .. } | HostedFault::Stranger),
        ) => Failure::usage(error),
        _ => Failure::could_not_run(error),
    };
    failure.hint(hint(error, target))
}

pub fn hint(error: &Error, target: TargetKind) -> Option<String> {
    if let Error::Witness(sandaudit_witness::Error::Key { .. }) = error {
        return Some(format!(
            "give both the same key: the witness with --key-file, the audit with --witness-key-file, or either in {}",
            crate::key::VARIABLE
        ));
    }
    let Error::Launch(error) = error else { return None };
    Some(match error {
        LaunchError::MissingProgram(program) => format!("install {program}, or add its folder to PATH"),
        LaunchError::NoProbe(architecture) => for_missing_probe(architecture, target)?,
        _ if target == TargetKind::K8s => for_pod(error)?.into(),
        LaunchError::MissingImage { .. } if target == TargetKind::Compose => {
            "run `docker compose pull` or `docker compose build` first: an audit does neither".into()
        }
        LaunchError::Engine { engine: "Compose", .. } => {
            "`docker compose config --quiet` gives its whole complaint, which may quote a secret".into()
        }
        LaunchError::Engine { output, .. } if target == TargetKind::Compose && output.contains("already in use") => {
            "the running service has that address: audit it with `container NAME`".into()
        }
        LaunchError::TwoContainers(_) => "add `-- --engine docker` or `-- --engine podman`".into(),
        LaunchError::NotRunning { .. } => {
            "an audit never starts or unpauses it; `docker`, `podman` or `compose` audits a new one like it".into()
        }
        LaunchError::NeverStarted { output, .. }
            if target == TargetKind::Container && ["unable to find", "chdir"].iter().any(|it| output.contains(it)) =>
        {
            "check --user and --workdir".into()
        }
        LaunchError::NeverStarted { .. } if target == TargetKind::Container => {
            "a running container needs `sh`, and a writable folder that allows programs to run. Do not \
             loosen it: `docker`, `podman` or `compose` can audit the same configuration"
                .into()
        }
        LaunchError::Hung { .. } if target == TargetKind::Container => "if it is only slow, raise --timeout".into(),
        LaunchError::Hung { .. } if target == TargetKind::Compose => {
            "raise --timeout; or, if the entrypoint never runs its command, start the service and use `container`".into()
        }
        LaunchError::MissingImage { engine, image } => {
            format!("check the name, or run `{engine} pull {image}`: an audit pulls only with `--pull missing`")
        }
        LaunchError::Engine { output, .. } if target == TargetKind::Gvisor && output.contains("untime") => {
            "install gVisor and run `runsc install`, or name its runtime with `--runtime NAME`".into()
        }
        LaunchError::NeverStarted { .. } if target == TargetKind::Exec => {
            "the wrapper must run the probe's file: put {probe} where its path goes, such as \
             `bwrap ... --ro-bind {probe} /probe /probe`"
                .into()
        }
        LaunchError::NeverStarted { .. } => "a sandbox that forbids running a delivered program cannot be audited".into(),
        LaunchError::Hung { .. } if matches!(target, TargetKind::Exec | TargetKind::Local | TargetKind::Ssh | TargetKind::Runner) => {
            "if it is only slow, raise --timeout".into()
        }
        LaunchError::Hung { .. } => {
            "raise --timeout; or, if the image's entrypoint never runs its command, add `--entrypoint ''`".into()
        }
        LaunchError::Hosted(fault) | LaunchError::Runner { fault, .. } => hosted::hint(fault)?.into(),
        LaunchError::Stage(_) => "set TMPDIR to a writable folder that is not mounted noexec".into(),
        LaunchError::Ssh { fault: SshFault::UnknownHostKey, .. } => {
            "check that fingerprint with the machine's owner, then log in once with `ssh`, or pass --known-hosts FILE".into()
        }
        LaunchError::Ssh { fault: SshFault::ChangedHostKey, .. } => {
            "somebody may be posing as the machine; if its key really was replaced, update that line".into()
        }
        LaunchError::Ssh { fault: SshFault::Authentication, .. } => {
            "name a key with -i, or load one with `ssh-add`; passwords and ~/.ssh/config are not used".into()
        }
        LaunchError::NoShell { .. } => "the login must be able to run `sh` and `uname`".into(),
        LaunchError::ForeignProgram { .. } | LaunchError::FarNeverStarted { .. } | LaunchError::FarVersion(_) => {
            "name a static build for that machine with --upload FILE, or one that is there with --program PATH".into()
        }
        _ => return None,
    })
}

fn for_missing_probe(architecture: &str, target: TargetKind) -> Option<String> {
    let architecture = match architecture {
        "x86_64" | "amd64" => "x86_64",
        "aarch64" | "arm64" => "aarch64",
        _ => {
            let hint =
                "put a sandaudit built for that machine to work: `ssh -- --upload FILE HOST local`";
            return (target == TargetKind::Ssh).then(|| hint.into());
        }
    };
    Some(format!(
        "run `rustup target add {architecture}-unknown-linux-musl` and build sandaudit again; a release archive has that probe already"
    ))
}

fn for_pod(error: &LaunchError) -> Option<&'static str> {
    Some(match error {
        LaunchError::Cluster { fault, .. } => match fault {
            ClusterFault::Rights => {
                "examples/kubernetes/role.yaml lists the rights that an audit needs"
            }
            ClusterFault::Admission => {
                "the cluster would refuse the workload's own pods too; name its namespace with `-- --namespace`"
            }
            ClusterFault::NotFound => {
                "name the namespace with `-- --namespace NAME`; a manifest's name ends in .yaml or .json, or follows `-- -f`"
            }
            ClusterFault::Unschedulable => {
                "the pod keeps the workload's requests, selector and tolerations, and waits for a quarter of --timeout; if the anti-affinity of your running pods repels it, audit one of those"
            }
            ClusterFault::Image => "check the image's name, and the workload's imagePullSecrets",
            ClusterFault::Traffic => {
                "audit one of the running pods by its name, or a copy in another namespace"
            }
            _ => return None,
        },
        LaunchError::NeverStarted { .. } => {
            "a running pod needs `sh`, and a writable folder that allows programs to run. Do not loosen it: \
             `-- --copy` audits a new pod like it, which needs neither"
        }
        LaunchError::NotRunning { .. } => "`-- --copy` audits a new pod like it",
        LaunchError::Hung { .. } => "if it is only slow, raise --timeout",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_probe_names_the_command_that_adds_it() {
        let hint = |name: &str, kind| hint(&Error::Launch(LaunchError::NoProbe(name.into())), kind);
        for kind in [TargetKind::Docker, TargetKind::K8s, TargetKind::Ssh] {
            for (name, rust) in [("arm64", "aarch64"), ("aarch64", "aarch64"), ("amd64", "x86_64")]
            {
                let command = format!("`rustup target add {rust}-unknown-linux-musl`");
                assert!(hint(name, kind).unwrap().contains(&command));
            }
        }
        assert!(hint("riscv64", TargetKind::Ssh).unwrap().contains("--upload"));
    }
}
