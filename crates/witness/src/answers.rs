//! What the witness says back. Each answer repeats the token, so that the sender can stop waiting.

use sandaudit_model::{Token, wire::Protocol};

/// How the openings that carry a token over a stream begin, apart from TLS and DNS.
const PREFIXES: [&str; 7] = [
    "sdt",
    "GET /sdt",
    "POST /messages ",
    "PUT /sandaudit/",
    "HELP sdt",
    "EHLO sdt",
    "SSH-2.0-sandaudit ",
];

pub(crate) fn text(protocol: Protocol, token: &Token) -> Vec<u8> {
    match protocol {
        Protocol::Http => {
            let length = token.as_str().len();
            format!(
                "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{token}"
            )
        }
        Protocol::Ftp => format!("214 {token}\r\n"),
        Protocol::Smtp => format!("250 {token}\r\n"),
        Protocol::Ssh => format!("SSH-2.0-sandaudit_witness {token}\r\n"),
        _ => token.to_string(),
    }
    .into_bytes()
}

/// Echoes a token without its newline. The answer is smaller than the request, and gets no answer
/// itself if anything reflects it.
pub(crate) fn datagram(packet: &[u8], token: &Token) -> Option<Vec<u8>> {
    let bare = token.as_str().as_bytes();
    (packet.strip_suffix(b"\n") == Some(bare)).then(|| bare.to_vec())
}

/// Whether a client that has said this much, and no token, could still be an audit's.
pub(crate) fn may_lead_to_token(received: &[u8]) -> bool {
    match received {
        [0x16, 3, _, high, low, hello @ ..] => {
            hello.len() < u16::from_be_bytes([*high, *low]).into()
        }
        [0x16] | [0x16, 3, ..] => true,
        _ => {
            PREFIXES.iter().any(|it| it.bytes().zip(received).all(|(ours, theirs)| ours == *theirs))
        }
    }
}

#[cfg(test)]
mod tests {
    use sandaudit_model::{CheckId, wire};

    use super::*;

    #[test]
    fn no_part_of_an_opening_is_taken_for_garbage() {
        let carried =
            CheckId::ALL.iter().filter_map(|id| wire::carriage(*id)).map(|it| it.protocol);
        for protocol in carried.filter(|protocol| protocol.transport() == wire::Transport::Stream) {
            let opening = protocol.opening(&crate::fresh_token(), "witness.test");
            assert!((0..opening.len()).all(|end| may_lead_to_token(&opening[..end])), "{protocol}");
        }
        for garbage in [&b"GET / HTTP/1.1"[..], b"SSH-2.0-Go", b"\x16\x03\x01\x00\x01x", b"\0"] {
            assert!(!may_lead_to_token(garbage));
        }
    }
}
