//! A login, and the target that is to be audited from there.

use std::path::PathBuf;

use strum::VariantNames;

use super::{
    link::Login,
    options::{Options, usage},
};
use crate::{Result, Target, TargetKind};

#[derive(Clone, Debug)]
pub(super) struct SshArguments {
    pub login: Login,
    pub remote: Option<FarTarget>,
}

/// A target that another sandaudit audits, on the machine that is logged in to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FarTarget {
    pub target: Box<Target>,
    /// `[USER@]HOST[:PORT]`
    pub machine: String,
    pub(super) login: Login,
    pub(super) program: Program,
}

impl FarTarget {
    /// Whether this process's own executable would be uploaded, and run there.
    #[doc(hidden)]
    pub fn uploads_this_program(&self) -> bool {
        matches!(self.program, Program::Running)
    }
}

/// Which sandaudit runs there.
#[derive(Clone, Debug)]
pub(super) enum Program {
    Running,
    Upload(PathBuf),
    Installed(String),
}

impl SshArguments {
    pub fn parse(arguments: &[String]) -> Result<Self> {
        let options = Options::parse(arguments)?;
        let mut rest = options.target.as_slice();
        let destination =
            options.destination.as_ref().ok_or_else(|| usage("needs [USER@]HOST[:PORT]"))?;
        let login = Login::new(destination, &options)?;
        let program = match (options.upload, options.program) {
            (None, None) => Program::Running,
            _ if rest.is_empty() => {
                return Err(usage("takes --upload or --program only with a target after the host"));
            }
            (Some(path), None) => Program::Upload(path.into()),
            (None, Some(path)) => Program::Installed(path),
            (Some(_), Some(_)) => return Err(usage("takes --upload or --program, not both")),
        };
        let Some(kind) = rest.split_off_first() else { return Ok(Self { login, remote: None }) };
        let kind = kind.parse::<TargetKind>().map_err(|_| {
            let targets = TargetKind::VARIANTS.join(", ");
            usage(&format!("runs no command: after the host comes nothing, or one of {targets}"))
        })?;
        let own = rest.strip_prefix(&["--".to_owned()]).unwrap_or(rest);
        let target = Box::new(Target::new(kind, own.to_vec())?);
        let remote =
            FarTarget { target, machine: login.to_string(), login: login.clone(), program };
        Ok(Self { login, remote: Some(remote) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<SshArguments> {
        SshArguments::parse(&shell_words::split(line).unwrap())
    }

    #[cfg(feature = "ssh")]
    #[test]
    fn options_stand_on_either_side_of_the_host_and_end_at_the_target() {
        let remote = parse("-p2222 box -l me --known-hosts=k docker -- -p 80 -i image")
            .unwrap()
            .remote
            .unwrap();
        assert_eq!((&*remote.machine, remote.target.kind()), ("me@box:2222", TargetKind::Docker));
        assert_eq!(remote.target.arguments(), ["-p", "80", "-i", "image"]);
    }

    #[cfg(feature = "ssh")]
    #[test]
    fn a_mistake_is_named() {
        for (line, cause) in [
            ("", "needs [USER@]HOST"),
            ("box -i", "a value after -i"),
            ("-i a -i b box", "only once"),
            ("-oStrictHostKeyChecking=no box", "no option `-o`"),
            ("-p 0 box", "from 1 to 65535"),
            ("-p 22 box:23", "two different ports"),
            ("-l you me@box", "two different users"),
            ("box uptime", "runs no command"),
            ("box exec", "needs a wrapper"),
            ("--program p box", "only with a target"),
            ("--program p --upload u box local", "not both"),
        ] {
            let error = parse(line).unwrap_err().to_string();
            assert!(error.contains(cause), "{line}: {error}");
        }
    }

    #[cfg(not(feature = "ssh"))]
    #[test]
    fn a_build_without_ssh_says_so() {
        assert!(parse("box").unwrap_err().to_string().contains("--features ssh"));
    }
}
