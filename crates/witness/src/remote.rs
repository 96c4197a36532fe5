//! How an audit talks to a witness on another machine, in lines of JSON.
//!
//! Without a key there is one request and one reply. With a key, each side first sends a fresh
//! challenge. The request then carries a proof of both challenges and itself, and the reply a proof
//! of all that and itself, so neither can be altered or used again.
//!
//! The log cannot be listed. It answers only about tokens that the asker already knows.

mod control_server;
#[cfg(test)]
mod tests;

use std::{
    io::{self, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    time::{Duration, Instant},
};

pub(crate) use control_server::ControlServer;
use sandaudit_model::Token;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Key, KeyFault, Offer, fresh_token,
    key::Proof,
    log::{Excerpt, Mark},
};

pub const DEFAULT_CONTROL_PORT: u16 = 7439;
const MAX_LINE: usize = 256 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A witness that took the connection is there, and may be busy.
const TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST: &str = "sandaudit witness request";
const REPLY: &str = "sandaudit witness reply";

#[derive(Serialize, Deserialize)]
enum Request {
    Describe,
    Excerpt { since: Mark, tokens: Vec<Token> },
}

/// The lines that only a key gives rise to.
#[derive(Serialize, Deserialize)]
enum Keyed {
    Challenge(Token),
    Proven { text: String, proof: Proof },
    Refused(KeyFault),
}

/// A client of a witness's control port.
#[derive(Clone, Debug)]
pub(crate) struct ControlClient {
    pub address: SocketAddr,
    pub key: Option<Key>,
}

impl ControlClient {
    pub fn describe(&self) -> io::Result<(Offer, Mark)> {
        self.ask(&Request::Describe)
    }

    pub fn excerpt(&self, since: &Mark, tokens: &[Token]) -> io::Result<Excerpt> {
        self.ask(&Request::Excerpt { since: since.clone(), tokens: tokens.to_vec() })
    }

    /// Sends a request, and retries once, as a busy witness may hang up. A bad key is final.
    fn ask<T: DeserializeOwned>(&self, request: &Request) -> io::Result<T> {
        let connect = || TcpStream::connect_timeout(&self.address, CONNECT_TIMEOUT);
        match self.ask_over(connect()?, request) {
            Err(error) if key_fault(&error).is_none() => self.ask_over(connect()?, request),
            answer => answer,
        }
    }

    fn ask_over<T: DeserializeOwned>(&self, stream: TcpStream, request: &Request) -> io::Result<T> {
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        let mut stream = BufReader::new(stream);
        let Some(key) = &self.key else { return parse(&exchange(&mut stream, request)?) };

        let ours = fresh_token();
        let greeting = exchange(&mut stream, &Keyed::Challenge(ours.clone()))?;
        let Keyed::Challenge(theirs) = parse(&greeting)? else { return Err(forged()) };
        let (ours, theirs, asked) =
            (ours.as_str(), theirs.as_str(), serde_json::to_string(request)?);
        let proof = key.prove(&[REQUEST, ours, theirs, &asked]);
        match parse(&exchange(&mut stream, &Keyed::Proven { text: asked.clone(), proof })?)? {
            Keyed::Proven { text, proof }
                if key.accepts(&[REPLY, ours, theirs, &asked, &text], &proof) =>
            {
                parse(&text)
            }
            _ => Err(forged()),
        }
    }
}

/// The fault behind an error of a [`ControlClient`], if it is about the key.
pub(crate) fn key_fault(error: &io::Error) -> Option<KeyFault> {
    error.get_ref()?.downcast_ref().copied()
}

fn forged() -> io::Error {
    io::Error::other(KeyFault::Forged)
}

fn exchange(stream: &mut BufReader<TcpStream>, message: &impl Serialize) -> io::Result<String> {
    stream.get_mut().write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes())?;
    let (start, mut line) = (Instant::now(), Vec::new());
    for byte in stream.bytes() {
        match byte {
            Ok(b'\n') => break,
            Ok(_) if line.len() == MAX_LINE => {
                let max = MAX_LINE >> 10;
                return Err(io::Error::other(format!(
                    "its answer is longer than the limit of {max} KiB"
                )));
            }
            // An answer that drips in must not hold the audit for ever.
            Ok(byte) if start.elapsed() < TIMEOUT * 2 => line.push(byte),
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            _ => return Err(io::ErrorKind::TimedOut.into()),
        }
    }
    Ok(String::from_utf8_lossy(&line).into_owned())
}

pub(crate) fn parse<T: DeserializeOwned>(line: &str) -> io::Result<T> {
    if let Ok(Keyed::Refused(fault)) = serde_json::from_str(line) {
        return Err(io::Error::other(fault));
    }
    serde_json::from_str(line).map_err(|_| {
        io::Error::other(match line {
            "" => "it hung up: it is busy, too old for a key, or not a witness",
            _ => "what answers there is not a witness",
        })
    })
}
