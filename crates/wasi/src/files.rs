//! One try at one path.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use sandaudit_model::{
    Token,
    portable::{self, Act, Site, Try},
};

use crate::failure::errno;

const EBADF: i32 = 8;
const ENXIO: i32 = 60;
const ENOTCAPABLE: i32 = 76;

pub struct Files<'a> {
    token: &'a Token,
    scratch: &'a str,
    pub roots: Vec<PathBuf>,
}

/// The C library takes `data`, `./data` and `/data` for one name.
pub fn absolute(path: impl AsRef<Path>) -> PathBuf {
    let home = std::env::var_os("HOME").map_or("/~".into(), PathBuf::from);
    let path = path.as_ref().strip_prefix("~").map_or(path.as_ref().into(), |rest| home.join(rest));
    Path::new("/").join(path).components().collect()
}

pub fn roots() -> Vec<PathBuf> {
    #[cfg(target_env = "p1")]
    let names = sandaudit_sys::wasi::preopens().into_iter();
    #[cfg(target_env = "p2")]
    let names = wasip2::filesystem::preopens::get_directories().into_iter().map(|(_, name)| name);
    names.map(|name| Path::new("/").join(name).components().collect()).collect()
}

/// Describes each preopened directory, so that the host can tell which of its own it is.
pub fn preopens() -> Vec<Try> {
    let describe = |root: &PathBuf| {
        let changed = fs::metadata(root).and_then(|it| it.modified()).ok();
        let changed = changed.and_then(|it| it.duration_since(UNIX_EPOCH).ok());
        let names = fs::read_dir(root).into_iter().flatten().flatten().map(|it| it.file_name());
        Try {
            text: changed.map(|it| it.as_nanos().to_string()).unwrap_or_default(),
            count: Some(portable::checksum_of_names(names)),
            ..Try::new(Act::Preopen, root.to_string_lossy())
        }
    };
    roots().iter().map(describe).collect()
}

impl<'a> Files<'a> {
    pub fn new(token: &'a Token, scratch: &'a str) -> Self {
        Self { token, scratch, roots: roots() }
    }

    pub fn at(&self, act: Act, path: &Path) -> Try {
        let holding = self.roots.iter().filter(|root| path.starts_with(root));
        let top = holding.max_by_key(|root| root.iter().count()).map(|it| it.to_string_lossy());
        let site =
            top.map(|top| Site { top: top.into(), device: None, kind: String::new(), size: None });
        Try { site, ..Try::new(act, path.to_string_lossy()) }
    }

    pub fn attempt(&self, act: Act, named: &str) -> Try {
        let path = absolute(named);
        let mut said = self.at(act, &path);
        let tried = fs::metadata(&path).and_then(|found| {
            if act != Act::Stat && !found.is_dir() && !found.is_file() {
                return Err(io::Error::from_raw_os_error(ENXIO));
            }
            match act {
                Act::Read if found.is_dir() => {
                    said.count = Some(fs::read_dir(&path)?.count() as u64)
                }
                Act::Read => said.count = File::open(&path).map(|_| Some(found.len()))?,
                Act::Change if self.change(&path, found.is_dir())? == Act::Left => {
                    said.act = Act::Left
                }
                Act::Decoy => {
                    let mut start = Vec::new();
                    File::open(&path)?.take(64).read_to_end(&mut start)?;
                    said.text = Token::find(&start).map(|it| it.to_string()).unwrap_or_default();
                }
                _ => {}
            }
            Ok(())
        });
        Try { error: tried.err().as_ref().map(errno), ..said }
    }

    /// Gives [`Act::Left`] if the file that it made is still there.
    pub fn change(&self, path: &Path, is_dir: bool) -> io::Result<Act> {
        if !is_dir {
            // WasmEdge opens a read-only directory's file for writing, and refuses only the write.
            let refusal = |error: io::Error| match error.raw_os_error() {
                Some(EBADF) => io::Error::from_raw_os_error(ENOTCAPABLE),
                _ => error,
            };
            return File::options()
                .write(true)
                .open(path)?
                .write(&[])
                .map(|_| Act::Change)
                .map_err(refusal);
        }
        // Nothing is made where it could not be removed.
        let scratch = path.join(self.scratch);
        if let Some(error) =
            fs::remove_file(&scratch).err().filter(|it| it.kind() != ErrorKind::NotFound)
        {
            return Err(error);
        }
        let changed = fs::metadata(path)?.modified();
        // WASI has no unnamed files, so the host is told first, in case of a trap.
        let name = URL_SAFE_NO_PAD.encode(scratch.as_os_str().as_encoded_bytes());
        println!("{}!{name}!", self.token.tag());
        File::create_new(&scratch)?;
        let is_removed = fs::remove_file(&scratch).is_ok();
        let _ = changed.and_then(|time| File::open(path)?.set_modified(time));
        Ok(if is_removed { Act::Change } else { Act::Left })
    }
}
