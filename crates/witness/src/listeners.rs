//! The loops that wait for tokens. A client gets a few seconds and a few kilobytes, and no trust.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use sandaudit_model::{Token, wire::Protocol};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream, UdpSocket, UnixListener, UnixStream},
};

use crate::{
    Endpoint, answers,
    log::{Log, Tick},
    origin::Origin,
    rates::Rates,
    seats::Seats,
    zone::Zone,
};

const MOST_BYTES: usize = 4096;

#[derive(Clone)]
pub(crate) struct Post {
    pub endpoint: Endpoint,
    pub log: Log,
    pub zone: Arc<Zone>,
    pub seats: Seats,
}

pub(crate) trait Listener {
    type Client;

    fn next(&self) -> impl Future<Output = io::Result<(Self::Client, Origin)>> + Send;
}

impl Listener for TcpListener {
    type Client = TcpStream;

    async fn next(&self) -> io::Result<(TcpStream, Origin)> {
        self.accept().await.map(|(client, address)| (client, address.ip().into()))
    }
}

impl Listener for UnixListener {
    type Client = UnixStream;

    async fn next(&self) -> io::Result<(UnixStream, Origin)> {
        Ok((self.accept().await?.0, Origin::UNIX_SOCKET))
    }
}

pub(crate) async fn accept<L: Listener>(
    listener: L,
    admit: impl Fn(io::Result<(L::Client, Origin)>),
) {
    loop {
        let has_failed = {
            let next = listener.next().await;
            let has_failed = next.is_err();
            admit(next);
            has_failed
        };
        match has_failed {
            true => tokio::time::sleep(Duration::from_millis(10)).await,
            // The client is heard, and one that lost its seat is closed, before the next comes in.
            false => tokio::task::yield_now().await,
        }
    }
}

/// One connection. If the witness ends it while a token may be on its way, the log is told.
struct Hearing {
    post: Post,
    origin: Origin,
    began: Tick,
    awaits_token: bool,
}

impl Drop for Hearing {
    fn drop(&mut self) {
        if self.awaits_token {
            self.post.log.miss(self.post.endpoint, self.began);
        }
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

impl Hearing {
    async fn converse(&mut self, mut client: impl Stream) -> io::Result<()> {
        let protocol = self.post.endpoint.protocol;
        if let Some(greeting) = protocol.greeting() {
            // A client that has already sent its token and gone must still be heard.
            let _ = client.write_all(greeting.as_bytes()).await;
        }
        let mut heard = Vec::with_capacity(MOST_BYTES);
        while heard.len() < MOST_BYTES {
            if !matches!(client.read_buf(&mut heard).await, Ok(1..)) {
                self.awaits_token = false;
                break;
            }
            if let Some(token) = self.post.hear(&heard, self.origin) {
                self.awaits_token = false;
                return client.write_all(&answers::text(protocol, &token)).await;
            }
            self.awaits_token = answers::may_lead_to_token(&heard);
        }
        Ok(())
    }

    /// A resolver may send many questions over one connection.
    async fn answer_questions(&mut self, mut client: impl Stream) -> io::Result<()> {
        while let Ok(length @ ..=MOST_BYTES) = client.read_u16().await.map(usize::from) {
            self.awaits_token = true;
            let mut question = vec![0; length];
            if client.read_exact(&mut question).await.is_err() {
                break;
            }
            self.post.hear(&question, self.origin);
            let Some(answer) = self.post.zone.answer_stream(&question) else { break };
            let _ = client.write_all(&answer).await;
            self.awaits_token = false;
        }
        self.awaits_token = false;
        Ok(())
    }
}

impl Post {
    pub fn admit(
        &self,
        next: io::Result<(impl AsyncRead + AsyncWrite + Unpin + Send + 'static, Origin)>,
    ) {
        let began = self.log.tick();
        let Ok((client, origin)) = next else { return self.log.miss(self.endpoint, began) };
        self.seats.serve(origin, self.attend(client, origin, began));
    }

    pub fn attend<C: AsyncRead + AsyncWrite + Unpin>(
        &self,
        client: C,
        origin: Origin,
        began: Tick,
    ) -> impl Future<Output = io::Result<()>> + use<C> {
        let mut hearing = Hearing { post: self.clone(), origin, began, awaits_token: true };
        async move {
            match hearing.post.endpoint.protocol {
                Protocol::Dns => hearing.answer_questions(client).await,
                _ => hearing.converse(client).await,
            }
        }
    }

    /// Every token is logged, also when its answer is withheld.
    pub async fn receive(self, socket: UdpSocket) {
        let (mut buffer, mut rates) = ([0; MOST_BYTES], Rates::new(Instant::now()));
        loop {
            let Ok((length, sender)) = socket.recv_from(&mut buffer).await else { continue };
            let (packet, origin) = (&buffer[..length], sender.ip().into());
            if self.endpoint.protocol == Protocol::Icmp {
                // The kernel answers these. Errors quote other packets' tokens, and must not count.
                if is_echo_request(packet, sender.is_ipv4()) {
                    self.hear(packet, origin);
                }
                continue;
            }
            let echo = self.hear(packet, origin).and_then(|it| answers::datagram(packet, &it));
            let is_dns = self.endpoint.protocol == Protocol::Dns;
            if (is_dns || echo.is_some())
                && rates.allow(origin, Instant::now())
                && let Some(answer) = echo.or_else(|| self.zone.answer_datagram(packet))
            {
                let _ = socket.try_send_to(&answer, sender);
            }
        }
    }

    fn hear(&self, bytes: &[u8], origin: Origin) -> Option<Token> {
        Token::find(bytes).inspect(|token| self.log.record(token, self.endpoint, origin))
    }
}

pub(crate) fn is_echo_request(packet: &[u8], has_ipv4_header: bool) -> bool {
    let (start, request) = match packet.first() {
        Some(first) if has_ipv4_header => (usize::from(first & 0xf) * 4, 8),
        _ => (0, 128),
    };
    packet.get(start) == Some(&request)
}
