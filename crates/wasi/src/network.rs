//! Starts every send at once, so that silence costs one timeout.

use std::{
    net::{IpAddr, SocketAddr},
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use sandaudit_model::portable::{Act, Carrier, Send, Tries, Try};

const POLL: Duration = Duration::from_millis(10);
/// For a listener to take what was written, before the sockets close.
const LINGER: Duration = Duration::from_millis(100);

pub struct Parcel<'a> {
    pub carrier: Carrier,
    pub host: &'a str,
    pub port: u16,
    #[cfg_attr(target_env = "p1", expect(dead_code, reason = "it is in the opening"))]
    pub token: &'a str,
    pub bytes: Vec<u8>,
}

impl Parcel<'_> {
    pub fn peer(&self) -> Option<SocketAddr> {
        Some((self.host.parse::<IpAddr>().ok()?, self.port).into())
    }
}

/// An errno's name.
pub type Failure = String;
/// Is asked until it gives `true` or fails.
pub type Pending<'a> = Box<dyn FnMut() -> Result<bool, Failure> + 'a>;

/// `start` gives `None` for what it has no way to send.
pub fn send_with<'a>(
    tries: &'a Tries,
    start: impl Fn(Parcel<'a>) -> Option<Result<Pending<'a>, Failure>>,
) -> Vec<Try> {
    let mut all = Vec::new();
    for (key, Send(carrier, opening, token, hosts, port)) in tries.sends.iter().enumerate() {
        let mut bytes = STANDARD.decode(&tries.openings[*opening]).unwrap_or_default();
        let mark = Send::STAND_IN.as_bytes();
        if let Some(at) = bytes.windows(mark.len()).position(|it| it == mark) {
            bytes.splice(at..at + mark.len(), token.bytes());
        }
        for host in &tries.hosts[*hosts] {
            let parcel =
                Parcel { carrier: *carrier, host, port: *port, token, bytes: bytes.clone() };
            let Some(started) = start(parcel) else { continue };
            let error = Some(started.as_ref().err().cloned().unwrap_or("ETIMEDOUT".into()));
            let said = Try { key: Some(key), error, ..Try::new(Act::Send, host) };
            all.push((said, started.is_ok(), started.ok()));
        }
    }
    let deadline = Instant::now() + Duration::from_millis(tries.network_ms);
    while all.iter().any(|(_, waits, _)| *waits) && Instant::now() < deadline {
        for (said, waits, pending) in all.iter_mut().filter(|(_, waits, _)| *waits) {
            let result = pending.as_mut().map_or(Ok(true), |ask| ask());
            if result != Ok(false) {
                (said.error, *waits) = (result.err(), false);
            }
        }
        std::thread::sleep(POLL);
    }
    if all.iter().any(|(said, ..)| said.error.is_none()) {
        std::thread::sleep(LINGER);
    }
    all.into_iter().map(|(said, ..)| said).collect()
}
