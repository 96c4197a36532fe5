use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream, UdpSocket},
    sync::Barrier,
    thread,
};

use sandaudit_model::{Attempt, CheckId, WitnessKind};

use super::*;
use crate::{Arrival, Finding, Witness, control, fresh_token};

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const CHECKS: [(CheckId, Protocol); 6] = [
    (CheckId::Http, Protocol::Http),
    (CheckId::Email, Protocol::Smtp),
    (CheckId::Ftp, Protocol::Ftp),
    (CheckId::Tls, Protocol::Tls),
    (CheckId::Udp4, Protocol::Udp),
    (CheckId::DnsDirect, Protocol::Dns),
];

pub fn key(letter: char) -> Key {
    letter.to_string().repeat(40).parse().unwrap()
}

/// A witness on loopback, and its control port.
pub fn start(key: Option<Key>) -> (Server, SocketAddr) {
    sandaudit_sys::serving::raise_open_file_limit().unwrap();
    let attempt = |_| {
        let spare = TcpListener::bind((LOOPBACK, 0)).unwrap().local_addr().unwrap();
        let settings = Settings {
            addresses: vec![LOOPBACK],
            endpoints: CHECKS.map(|(_, protocol)| Endpoint { protocol, port: 0 }).to_vec(),
            zone: Some("witness.test".into()),
            control_port: Some(spare.port()),
            ..Settings::default()
        };
        // Another test may take a free port first.
        let server = Server::start_with_key(settings, key.clone()).ok()?;
        server.skipped.is_empty().then_some((server, spare))
    };
    (0..20).find_map(attempt).unwrap()
}

fn call(control: SocketAddr) -> Witness {
    Witness::remote_with_key(&control.to_string(), &[], Some(&key('a'))).unwrap()
}

fn attempts(offer: &Offer) -> Vec<Attempt> {
    let attempt = |((check, protocol), at): ((CheckId, Protocol), &Endpoint)| Attempt {
        check,
        witness: WitnessKind::Remote,
        protocol,
        port: at.port,
        token: fresh_token(),
    };
    CHECKS.into_iter().zip(&offer.endpoints).map(attempt).collect()
}

fn send(attempt: &Attempt) {
    let to = SocketAddr::new(LOOPBACK, attempt.port).into();
    // A datagram's echo may be withheld. The log says whether it arrived.
    let _ = control::send(attempt.protocol, &to, "witness.test", &attempt.token);
}

/// A connection from another loopback address than the audits'.
fn stranger(port: u16, saying: &[u8]) -> TcpStream {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&SocketAddr::from(([127, 0, 0, 2], 0)).into()).unwrap();
    socket.connect(&SocketAddr::new(LOOPBACK, port).into()).unwrap();
    let mut stream = TcpStream::from(socket);
    let _ = stream.write_all(saying);
    stream
}

#[test]
fn two_hundred_audits_at_once_lose_and_cross_no_token_among_strangers() {
    let (server, control) = start(Some(key('a')));
    let (barrier, noise) = (Barrier::new(201), UdpSocket::bind("127.0.0.2:0").unwrap());
    let audit = |number: usize| {
        barrier.wait();
        let witness = call(control);
        let attempts = attempts(&witness.offer);
        // The number's bits choose which tokens are sent, so that neighbours differ.
        let is_sent = |index: usize| number >> index & 1 == 1;
        attempts
            .iter()
            .enumerate()
            .filter(|(index, _)| is_sent(*index))
            .for_each(|(_, attempt)| send(attempt));
        let receipts = witness.testify(&attempts);
        for (index, Attempt { protocol, port, token, .. }) in attempts.into_iter().enumerate() {
            let arrival = Arrival { endpoint: Endpoint { protocol, port }, count: 1 };
            let wanted = if is_sent(index) { Finding::Arrived(arrival) } else { Finding::Absent };
            assert_eq!(receipts[&token], wanted, "audit {number}, {protocol}");
        }
    };
    let mut lingering = Vec::new();
    thread::scope(|scope| {
        for number in 0..200 {
            scope.spawn(move || audit(number));
        }
        barrier.wait();
        for round in 0..40 {
            let garbage: Vec<u8> = (0..round * 150 + 2).map(|it| (255 - it % 251) as u8).collect();
            lingering.push(stranger(control.port(), b"{\"Chall"));
            drop(stranger(control.port(), &garbage));
            for Endpoint { protocol, port } in &server.offer.endpoints {
                match protocol.transport() {
                    Transport::Stream => lingering.push(stranger(*port, &garbage)),
                    _ => drop(noise.send_to(&garbage[..garbage.len().min(200)], (LOOPBACK, *port))),
                }
            }
            let wrong = Witness::remote_with_key(&control.to_string(), &[], Some(&key('b')));
            assert!(matches!(wrong, Err(Error::Key { .. })));
        }
    });
}

#[test]
fn nothing_is_relayed() {
    let (server, _) = start(None);
    let bait = TcpListener::bind((LOOPBACK, 0)).unwrap();
    let (to, token) = (bait.local_addr().unwrap(), fresh_token());
    let [high, low] = to.port().to_be_bytes();
    let requests = [
        format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n\r\n"),
        format!("GET http://{to}/ HTTP/1.1\r\nHost: {to}\r\n\r\n"),
        format!("EHLO x\r\nMAIL FROM:<>\r\nRCPT TO:<x@[{}]>\r\nDATA\r\n", to.ip()),
        format!("USER ftp\r\nPORT 127,0,0,1,{high},{low}\r\nLIST\r\n"),
    ];
    for Endpoint { protocol, port } in &server.offer.endpoints[..4] {
        for request in &requests {
            let greeting = protocol.greeting().unwrap_or_default().as_bytes();
            let echo = [greeting, &crate::answers::text(*protocol, &token)].concat();
            for (ending, wanted) in [("", greeting), (token.as_str(), &echo)] {
                let mut client = stranger(*port, format!("{request}{ending}").as_bytes());
                let (_, mut reply) = (client.shutdown(Shutdown::Write), Vec::new());
                client.read_to_end(&mut reply).unwrap();
                assert_eq!(reply, wanted);
            }
        }
    }
    bait.set_nonblocking(true).unwrap();
    assert_eq!(bait.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
}

#[test]
fn a_reflected_datagram_is_not_answered_again() {
    let (server, _) = start(None);
    for Endpoint { protocol, port } in &server.offer.endpoints[4..] {
        let socket = UdpSocket::bind((LOOPBACK, 0)).unwrap();
        socket.connect((LOOPBACK, *port)).unwrap();
        // Answers come in order, so one to a reflection would be taken for the next token's.
        for token in [fresh_token(), fresh_token()] {
            let (question, mut answer) = (protocol.opening(&token, "witness.test"), [0; 512]);
            socket.send(&question).unwrap();
            let length = socket.recv(&mut answer).unwrap();
            assert!(length <= question.len());
            assert_eq!(sandaudit_model::Token::find(&answer), Some(token));
            socket.send(&answer[..length]).unwrap();
        }
    }
}
