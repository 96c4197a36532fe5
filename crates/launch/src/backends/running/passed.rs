//! Hands the probe to `podman exec --preserve-fds` as a sealed file in memory. That needs no shell
//! and no directory in the container, and shows it no file of the host's.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::AsRawFd,
    path::PathBuf,
};

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use sandaudit_model::{Plan, carried::PASSED_FILE};

use crate::{
    Engine, EngineView, Error, Offspring, Result,
    backend::{Instance, Start, Started},
    process::{executor, session::Session},
    stage,
};

pub(super) const NOTE: &str = "The container has no shell, or no writable directory that allows \
    programs, so Podman passed the probe in as a file descriptor.";
/// The standard library passes on only the three standard streams.
const INPUT_AS_THIRD: &str = r#"exec "$@" 3<&0 </dev/null"#;

/// A descriptor cannot cross into another kernel. Podman's remote client refuses the option itself.
pub(super) fn is_possible(engine: Engine, view: &EngineView) -> bool {
    engine == Engine::Podman && view.shares_kernel()
}

/// `options` are those of `exec`.
pub(super) fn start<'a>(
    start: &Start,
    probe: &[u8],
    options: &[String],
    id: &str,
) -> Result<Started<'a>> {
    let file = sealed(probe).map_err(Error::Stage)?;
    let hold = stage::stamp_of(&path_of(&file));
    let argument = Plan { hold, ..start.plan.clone() }.to_argument();
    let mut command = executor::command("sh");
    command.args(["-c", INPUT_AS_THIRD, "sandaudit", "podman", "exec", "--preserve-fds=1"]);
    command.args(options).args([id, PASSED_FILE, &argument]);
    let session = Session::start(command.stdin(file.try_clone().map_err(Error::Stage)?))?;
    Ok(Started::running(session, Passed { file, argument }))
}

/// Opened only for reading, since Linux runs no file that is open for writing.
fn sealed(content: &[u8]) -> io::Result<File> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let mut file = File::from(memfd_create("sandaudit-probe", flags)?);
    file.write_all(content)?;
    fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK)?;
    File::open(path_of(&file))
}

fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

struct Passed {
    file: File,
    argument: String,
}

impl Instance for Passed {
    fn release(&self, _: &Session) -> Result<()> {
        stage::restamp(&path_of(&self.file));
        Ok(())
    }

    /// Ending Podman's client does not end what it started.
    fn failed(&self) {
        stage::restamp(&path_of(&self.file));
        Offspring::given(&self.argument).end();
    }
}
