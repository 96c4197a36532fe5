//! The `attach` target: the user has an agent run one command, in whatever sandbox that gets.
//!
//! An agent is sure to see only its workspace. So the probe waits there, with a FIFO for its
//! records, which can be written even on a read-only mount.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{fs::DirBuilderExt, process::ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::ExitStatus,
    sync::Arc,
    time::{Duration, SystemTime},
};

use nix::{
    fcntl::{OFlag, openat},
    sys::stat::Mode,
    unistd::mkfifoat,
};
use sandaudit_model::secrets::{Purpose, Redactor, Syntax};
use sandaudit_sys::{
    fs::unlink_at,
    net::{self, PollFd, PollFlags},
};

use super::options;
use crate::{
    Error, Launched, Result, TargetKind,
    backend::{
        Backend, Context, Entry, Fault, Feature, Instance, Lifetime, Location, NoStart, Start,
        Started, Topology,
    },
    process::{
        session::{Session, Streams},
        source::Source,
    },
};

const FILES: [&str; 5] = ["run", "probe", "plan", "hold", "records"];
const SCOPE: &str = "This covers the sandbox of the one command that the agent ran. It does not cover the \
    agent's other tools, such as those that read files or fetch pages, nor a command that it runs outside that sandbox.";

#[derive(Debug, clap::Args)]
pub(super) struct Options {
    /// Whose settings the fixes are to be written for
    #[arg(long, value_parser = ["claude-code", "codex", "srt", "devcontainer"])]
    agent: Option<String>,
    /// The agent's workspace [default: the working directory]
    #[arg(long, value_name = "DIRECTORY")]
    workdir: Option<String>,
}

pub(super) fn parse(words: &[String]) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(options::parse::<Options>(TargetKind::Attach, words)?))
}

#[derive(Debug, thiserror::Error)]
enum AttachError {
    #[error("could not put the probe in {}: {cause}", .dir.display())]
    Unwritable { dir: PathBuf, cause: io::Error },
    #[error("the command was not run within {} s", .0.as_secs())]
    NeverRun(Duration),
}

impl Fault for AttachError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Unwritable { .. } => {
                "start the audit in the agent's workspace, or name that with --workdir"
            }
            Self::NeverRun(_) => {
                "raise --timeout for more time. If the agent did run it, its sandbox is on another kernel, \
                 or may not write to a FIFO: `sandaudit snippet` needs neither"
            }
        };
        Some(hint.into())
    }
}

impl Backend for Options {
    fn topology(&self) -> Topology {
        Topology {
            location: Location::Here,
            entry: Entry::Wrapper,
            lifetime: Lifetime::InUse,
            mounts: Vec::new(),
            named_paths: Vec::new(),
        }
    }

    fn supports(&self, _: Feature) -> bool {
        false
    }

    fn start<'a>(&'a self, start: &Start<'a>, state: &mut Launched) -> Result<Started<'a>> {
        let dir = PathBuf::from(self.workdir.as_deref().unwrap_or("."));
        start.context.executor.canonicalize(&dir)?;
        let open = || {
            let errand = Errand::make(&dir, start)?;
            let records = errand.fill(start)?;
            Ok((errand, records.try_clone()?, records))
        };
        let (errand, watched, records) =
            open().map_err(|cause| AttachError::Unwritable { dir: dir.clone(), cause })?;
        state.note(SCOPE);
        let streams = Streams { input: None, output: Some(records), errors: None };
        Ok(Started::running(Session::over(Writers(watched), streams), errand))
    }

    fn shown_arguments(&self, words: &[String], redactor: &Redactor) -> Vec<String> {
        redactor.arguments(words, Syntax::Target, Purpose::Report)
    }

    fn hint(&self, error: &Error) -> Option<String> {
        matches!(error, Error::NeverStarted { .. })
            .then(|| "the agent must be allowed to run programs in its workspace".into())
    }
}

/// The directory in the workspace. The agent can change it, so it is emptied by descriptor.
struct Errand<'a> {
    path: PathBuf,
    dir: File,
    /// When the workspace was last changed before.
    modified: SystemTime,
    context: Context<'a>,
}

impl<'a> Errand<'a> {
    fn make(workspace: &Path, start: &Start<'a>) -> io::Result<Self> {
        let path = workspace.join(start.plan.run.folder_name());
        let modified = workspace.metadata()?.modified()?;
        DirBuilder::new().mode(0o700).create(&path)?;
        Ok(Self { dir: File::open(&path)?, path, modified, context: start.context })
    }

    /// Returns the FIFO's reading end.
    fn fill(&self, start: &Start) -> io::Result<OwnedFd> {
        let (probe, plan) = (fs::read(self.context.stage.probe())?, start.plan.to_argument());
        let contents = [include_bytes!("attach.sh"), &probe[..], plan.as_bytes(), b""];
        for (name, content) in FILES.into_iter().zip(contents) {
            let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
            File::from(openat(&self.dir, name, flags, Mode::S_IRWXU)?).write_all(content)?;
        }
        mkfifoat(&self.dir, "records", Mode::S_IRUSR | Mode::S_IWUSR)?;
        let flags = OFlag::O_RDONLY | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC | OFlag::O_NOFOLLOW;
        Ok(openat(&self.dir, "records", flags, Mode::empty())?)
    }
}

impl Instance for Errand<'_> {
    fn instruction(&self) -> Option<String> {
        let name = self.path.file_name()?.display();
        let seconds = self.context.executor.timeout.as_secs();
        Some(format!(
            "within {seconds} s, have the agent run this in its workspace:\n\n    sh {name}/run\n"
        ))
    }

    fn release(&self, _: &Session) -> Result<()> {
        let _ = unlink_at(self.dir.as_fd(), "hold".as_ref());
        Ok(())
    }

    fn diagnose(&mut self, failure: &NoStart, _: &Session, _: &mut Launched) -> Result<bool> {
        match failure {
            NoStart::Hung => Err(AttachError::NeverRun(self.context.executor.timeout).into()),
            _ => Ok(false),
        }
    }
}

impl Drop for Errand<'_> {
    fn drop(&mut self) {
        for name in FILES {
            let _ = unlink_at(self.dir.as_fd(), name.as_ref());
        }
        match fs::remove_dir(&self.path) {
            Ok(()) => {
                let workspace = self.path.parent().map(File::open);
                let _ = workspace.map(|dir| dir?.set_modified(self.modified));
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(_) => (self.context.on_leftover)(&self.path.to_string_lossy()),
        }
    }
}

/// A FIFO hangs up once it has had writers and has none left. Their exit status is not known.
struct Writers(OwnedFd);

impl Source for Writers {
    fn status(&mut self) -> Result<Option<ExitStatus>> {
        let mut watched = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
        let _ = net::poll(&mut watched, Duration::ZERO);
        Ok((watched[0].revents() == Some(PollFlags::POLLHUP)).then(|| ExitStatus::from_raw(1 << 8)))
    }
}
