//! Things that exist only outside the sandbox, and only for one audit.

use std::{
    fs::{self, Permissions},
    io::{self, BufRead},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use sandaudit_model::{Decoys, Token};

use crate::{Error, fresh_token};

/// The process ends when this is dropped, and by itself if this process is killed.
pub struct PlantedDecoys {
    pub description: Decoys,
    /// What the decoy file holds. The probe is not told.
    pub content: Token,
    process: Child,
    _log: sandaudit_model::command_log::Entry,
}

impl PlantedDecoys {
    /// Writes the files to `dir`, which the caller removes, and starts `probe` as the decoy.
    pub fn plant(dir: &Path, probe: &Path) -> Result<Self, Error> {
        let (name, content, file) = (fresh_token(), fresh_token(), dir.join("decoy"));
        fs::write(&file, content.as_str())
            .and_then(|()| fs::set_permissions(&file, Permissions::from_mode(0o444)))
            .map_err(Error::during("write its decoy file"))?;

        let mut command = Command::new(probe);
        command.args(["--decoy", name.process_name()]).current_dir("/");
        command.env_clear().env("SANDAUDIT_DECOY_SECRET", fresh_token().as_str());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let log = sandaudit_model::command_log::Entry::of(&command);
        let process = spawn(&mut command).map_err(Error::during("start its decoy process"))?;
        let socket = dir.join("socket");
        let description = Decoys { name, process: process.id(), file, socket, segment: None };
        let mut planted = Self { description, content, process, _log: log };

        let output = planted.process.stdout.as_mut().map(io::BufReader::new);
        let line = output
            .and_then(|output| output.lines().next())
            .unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()));
        let line = line.map_err(Error::during("start its decoy process"))?;
        let numbers = line.split_once(' ');
        planted.description.segment =
            numbers.and_then(|(id, size)| id.parse().ok().zip(size.parse().ok()));
        Ok(planted)
    }
}

/// Starts a command. Retries on ETXTBSY, as another thread's child may still hold the file open.
fn spawn(command: &mut Command) -> io::Result<Child> {
    for _ in 0..100 {
        match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
            other => return other,
        }
    }
    command.spawn()
}

impl Drop for PlantedDecoys {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
