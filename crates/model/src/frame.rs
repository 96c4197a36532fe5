//! Records as lines that survive a launcher's noise.
//!
//! A line is `@RUN JSON CRC`. Anything may stand before the marker or after the CRC, and lines
//! without the marker are not ours. The end record's checksum covers every record before it, so a
//! line that is lost, repeated or moved spoils the run.

use crate::{Record, Token, narrow};

pub struct Encoder {
    marker: String,
    whole: crc32fast::Hasher,
}

impl Encoder {
    pub fn new(run: &Token) -> Self {
        Self { marker: marker(run), whole: crc32fast::Hasher::new() }
    }

    pub fn line(&mut self, record: &Record) -> String {
        let json = serde_json::to_string(record).expect("a record is plain data");
        self.whole.update(json.as_bytes());
        format!("{}{json} {:08x}\n", self.marker, crc32fast::hash(json.as_bytes()))
    }

    pub fn last_line(&mut self) -> String {
        self.line(&Record::End { checksum: self.whole.clone().finalize() })
    }
}

/// Reads the output of one start of the probe.
pub struct Decoder {
    marker: String,
    whole: crc32fast::Hasher,
    ended: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("a record was cut or altered on its way out of the sandbox")]
    Damaged,
    #[error("records were lost, repeated or reordered on their way out of the sandbox")]
    Incomplete,
    #[error("a record came after the end record")]
    AfterEnd,
}

impl Decoder {
    pub fn new(run: &Token) -> Self {
        Self { marker: marker(run), whole: crc32fast::Hasher::new(), ended: false }
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Decodes the record in `line`. `None` if the line has no marker.
    pub fn line(&mut self, line: &[u8]) -> Result<Option<Record>, FrameError> {
        let line = String::from_utf8_lossy(line);
        let Some((_, framed)) = line.split_once(&self.marker) else { return Ok(None) };
        if self.ended {
            return Err(FrameError::AfterEnd);
        }
        let mut records = serde_json::Deserializer::from_slice(framed.as_bytes()).into_iter();
        let value = records.next().and_then(Result::ok).ok_or(FrameError::Damaged)?;
        let record: Record = narrow::from_value(&value).map_err(|_| FrameError::Damaged)?;
        let (json, rest) = framed.split_at(records.byte_offset());
        if !rest.starts_with(&format!(" {:08x}", crc32fast::hash(json.as_bytes()))) {
            return Err(FrameError::Damaged);
        }
        if let Record::End { checksum } = record {
            self.ended = true;
            if checksum != self.whole.clone().finalize() {
                return Err(FrameError::Incomplete);
            }
        }
        self.whole.update(json.as_bytes());
        Ok(Some(record))
    }
}

fn marker(run: &Token) -> String {
    format!("@{run} ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Observation;

    fn decode(change: impl Fn(&mut Vec<String>)) -> Result<usize, FrameError> {
        let run = Token::from_random([7; 12]);
        let mut encoder = Encoder::new(&run);
        let saw = Record::Saw(Box::new(Observation::unknown("a\nb").path("/\u{1b}[31mé")));
        let mut lines = vec![encoder.line(&Record::Hello), encoder.line(&saw), encoder.last_line()];
        change(&mut lines);
        let mut decoder = Decoder::new(&run);
        let records: Result<Vec<_>, _> = lines.iter().map(|l| decoder.line(l.as_bytes())).collect();
        Ok(records?.into_iter().flatten().count())
    }

    #[test]
    fn noise_around_and_between_records_is_ignored() {
        let noisy = |lines: &mut Vec<String>| {
            for line in lines.iter_mut() {
                *line = format!("12:00 \x1b[32m{}\x1b[0m\r\n", line.trim_end());
            }
            lines.insert(1, "{\"log\": true}\n".into());
        };
        assert_eq!(decode(noisy), Ok(3));
    }

    #[test]
    fn any_change_to_the_records_is_an_error() {
        assert_eq!(decode(|lines| drop(lines.remove(1))), Err(FrameError::Incomplete));
        assert_eq!(decode(|lines| lines.swap(0, 1)), Err(FrameError::Incomplete));
        assert_eq!(decode(|lines| lines[1].truncate(50)), Err(FrameError::Damaged));
        assert_eq!(decode(|lines| lines.push(lines[2].clone())), Err(FrameError::AfterEnd));
        let forge = |lines: &mut Vec<String>| lines[1] = lines[1].replace("Unknown", "Accessed");
        assert_eq!(decode(forge), Err(FrameError::Damaged));
    }
}
