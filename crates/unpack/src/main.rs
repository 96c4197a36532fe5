//! A pod's init container. A ConfigMap holds 1 MiB, which is enough for this program and too
//! little for the probe, and the pod's image may have no tool that joins files.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::ExitCode,
};

use flate2::read::GzDecoder;

const USAGE: &str = "usage: sandaudit-unpack [--hold] DIRECTORY PIECE...";

fn main() -> ExitCode {
    let mut words: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let is_held = words.first().is_some_and(|word| word == Path::new("--hold"));
    words.drain(..usize::from(is_held));
    let outcome = match words.as_slice() {
        [dir, pieces @ ..] if !pieces.is_empty() => unpack(dir, pieces, is_held),
        _ => Err(io::Error::other(USAGE)),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("the probe could not be unpacked: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Writes the probe from its pieces: one gzip stream, whose checksum shows that none is missing.
fn unpack(dir: &Path, pieces: &[PathBuf], is_held: bool) -> io::Result<()> {
    let packed = pieces.iter().map(fs::read).collect::<io::Result<Vec<_>>>()?.concat();
    let mut probe = File::create_new(dir.join("probe"))?;
    io::copy(&mut GzDecoder::new(packed.as_slice()), &mut probe)?;
    probe.set_permissions(Permissions::from_mode(0o555))?;
    if is_held {
        File::create_new(dir.join("hold"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};

    use super::*;

    #[test]
    fn all_the_pieces_give_the_program_and_fewer_an_error() {
        let program: Vec<u8> = (0..9000u32).flat_map(u32::to_le_bytes).collect();
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&program).unwrap();
        let [parcel, whole, cut] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let store = |(number, piece): (usize, &[u8])| {
            let path = parcel.path().join(number.to_string());
            fs::write(&path, piece).map(|()| path).unwrap()
        };
        let pieces: Vec<_> = encoder.finish().unwrap().chunks(999).enumerate().map(store).collect();

        unpack(whole.path(), &pieces, true).unwrap();
        assert_eq!(fs::read(whole.path().join("probe")).unwrap(), program);
        assert!(whole.path().join("hold").exists());
        assert!(unpack(cut.path(), &pieces[..pieces.len() - 1], false).is_err());
    }
}
