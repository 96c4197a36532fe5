//! A whole run's records in a few short lines, for a sandbox that cuts long output.
//!
//! A line is `TAG.NUMBER.COUNT.DATA.`, in characters that JSON and HTML leave alone. The data of
//! all lines together is a checksum, and then the run's token and records, deflated.

use std::io::{Read, Write};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use flate2::{Compression, bufread::DeflateDecoder, write::DeflateEncoder};

use crate::{
    Record, Token,
    quota::{Excess, MAX_BYTES},
};

/// The characters of data in every line. The last line is padded, so that a cut always shows.
pub const WIDTH: usize = 100;
const BYTES_IN_A_LINE: usize = WIDTH / 4 * 3;

pub fn pack(run: &Token, records: &[Record]) -> Vec<String> {
    pack_any(run, records)
}

#[doc(hidden)]
pub fn pack_any<T: serde::Serialize>(run: &Token, records: &[T]) -> Vec<String> {
    let json = serde_json::to_vec(&(run, records)).expect("records are plain data");
    let mut encoder = DeflateEncoder::new(vec![0; 4], Compression::best());
    let mut bytes =
        encoder.write_all(&json).and_then(|()| encoder.finish()).expect("memory takes any write");
    bytes.resize(bytes.len().next_multiple_of(BYTES_IN_A_LINE), 0);
    let checksum = crc32fast::hash(&bytes[4..]);
    bytes[..4].copy_from_slice(&checksum.to_be_bytes());
    let count = bytes.len() / BYTES_IN_A_LINE;
    let line = |(data, number)| {
        format!("{}.{number}.{count}.{}.\n", run.tag(), URL_SAFE_NO_PAD.encode(data))
    };
    bytes.chunks(BYTES_IN_A_LINE).zip(1..).map(line).collect()
}

/// Unpacks the data of every line, in order. `None` if it is not what was packed for this run.
pub fn unpack(run: &Token, data: &str) -> Option<Vec<Record>> {
    try_unpack(run, data).ok().flatten()
}

/// As [`unpack`], but tells data that inflates past the limit from data that is damaged.
pub fn try_unpack(run: &Token, data: &str) -> Result<Option<Vec<Record>>, Excess> {
    unpack_any(run, data)
}

#[doc(hidden)]
pub fn unpack_any<T: serde::de::DeserializeOwned>(
    run: &Token,
    data: &str,
) -> Result<Option<Vec<T>>, Excess> {
    let Some(json) = inflate(data) else { return Ok(None) };
    if json.len() > MAX_BYTES {
        return Err(Excess::Size);
    }
    let packed = serde_json::from_slice::<(Token, _)>(&json).ok();
    Ok(packed.and_then(|(owner, records)| (owner == *run).then_some(records)))
}

/// Checks the CRC and inflates, up to one byte past the limit.
fn inflate(data: &str) -> Option<Vec<u8>> {
    let bytes = URL_SAFE_NO_PAD.decode(data).ok()?;
    let (checksum, deflated) = bytes.split_first_chunk()?;
    (u32::from_be_bytes(*checksum) == crc32fast::hash(deflated)).then_some(())?;
    let mut json = Vec::new();
    DeflateDecoder::new(deflated).take(MAX_BYTES as u64 + 1).read_to_end(&mut json).ok()?;
    Some(json)
}

/// What a snippet says beside its results, as `TAG.SIGN.VALUE.` and then words for a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Sign {
    /// The value is the sandbox's system, architecture or boot id.
    System,
    Architecture,
    Boot,
    /// A part was stored. The value is the next one's number, as for the three below.
    Next,
    Repeated,
    Early,
    Damaged,
    /// Nothing from an earlier call is there.
    Forgotten,
    /// The probe is not for this machine.
    Foreign,
    /// The value is a tool that the sandbox lacks.
    Lacks,
    /// No directory can be written and allows programs to run.
    Nowhere,
    Full,
    Corrupt,
    Forbidden,
    Started,
    /// The value is the probe's port.
    Listening,
    /// The value is the probe's exit status.
    Died,
    /// The value is the number of the page that waits to be fetched.
    More,
    Removed,
}

impl Sign {
    pub fn line(self, run: &Token, value: impl std::fmt::Display, words: &str) -> String {
        format!("{}.{self}.{value}. {words}\n", run.tag())
    }
}
