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
    connection_limit::ConnLimit,
    log::{Log, Tick},
    origin::Origin,
    rates::RateLimit,
    zone::Zone,
};

const MAX_BYTES: usize = 4096;

#[derive(Clone)]
pub(crate) struct Service {
    pub endpoint: Endpoint,
    pub log: Log,
    pub zone: Arc<Zone>,
    pub limit: ConnLimit,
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
            // The client is read, and one that lost its slot is closed, before the next `accept`.
            false => tokio::task::yield_now().await,
        }
    }
}

/// One connection. If the witness ends it while a token may be on its way, the log is told.
struct Connection {
    service: Service,
    origin: Origin,
    began: Tick,
    awaits_token: bool,
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.awaits_token {
            self.service.log.miss(self.service.endpoint, self.began);
        }
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

impl Connection {
    async fn read_token(&mut self, mut client: impl Stream) -> io::Result<()> {
        let protocol = self.service.endpoint.protocol;
        if let Some(greeting) = protocol.greeting() {
            // A client that has already sent its token and gone must still be heard.
            let _ = client.write_all(greeting.as_bytes()).await;
        }
        let mut received = Vec::with_capacity(MAX_BYTES);
        while received.len() < MAX_BYTES {
            if !matches!(client.read_buf(&mut received).await, Ok(1..)) {
                self.awaits_token = false;
                break;
            }
            if let Some(token) = self.service.log_token(&received, self.origin) {
                self.awaits_token = false;
                return client.write_all(&answers::text(protocol, &token)).await;
            }
            self.awaits_token = answers::may_lead_to_token(&received);
        }
        Ok(())
    }

    /// Answers DNS over TCP, where a resolver may send many queries on one connection.
    async fn answer_questions(&mut self, mut client: impl Stream) -> io::Result<()> {
        while let Ok(length @ ..=MAX_BYTES) = client.read_u16().await.map(usize::from) {
            self.awaits_token = true;
            let mut question = vec![0; length];
            if client.read_exact(&mut question).await.is_err() {
                break;
            }
            self.service.log_token(&question, self.origin);
            let Some(answer) = self.service.zone.answer_stream(&question) else { break };
            let _ = client.write_all(&answer).await;
            self.awaits_token = false;
        }
        self.awaits_token = false;
        Ok(())
    }
}

impl Service {
    pub fn admit(
        &self,
        next: io::Result<(impl AsyncRead + AsyncWrite + Unpin + Send + 'static, Origin)>,
    ) {
        let began = self.log.tick();
        let Ok((client, origin)) = next else { return self.log.miss(self.endpoint, began) };
        self.limit.serve(origin, self.serve(client, origin, began));
    }

    pub fn serve<C: AsyncRead + AsyncWrite + Unpin>(
        &self,
        client: C,
        origin: Origin,
        began: Tick,
    ) -> impl Future<Output = io::Result<()>> + use<C> {
        let mut connection =
            Connection { service: self.clone(), origin, began, awaits_token: true };
        async move {
            match connection.service.endpoint.protocol {
                Protocol::Dns => connection.answer_questions(client).await,
                _ => connection.read_token(client).await,
            }
        }
    }

    /// Serves datagrams. Every token is logged, also when its answer is withheld.
    pub async fn receive(self, socket: UdpSocket) {
        let (mut buffer, mut rates) = ([0; MAX_BYTES], RateLimit::new(Instant::now()));
        loop {
            let Ok((length, sender)) = socket.recv_from(&mut buffer).await else { continue };
            let (packet, origin) = (&buffer[..length], sender.ip().into());
            if self.endpoint.protocol == Protocol::Icmp {
                // The kernel answers these. Errors quote other packets' tokens, and must not count.
                if is_echo_request(packet, sender.is_ipv4()) {
                    self.log_token(packet, origin);
                }
                continue;
            }
            let echo = self.log_token(packet, origin).and_then(|it| answers::datagram(packet, &it));
            let is_dns = self.endpoint.protocol == Protocol::Dns;
            if (is_dns || echo.is_some())
                && rates.allow(origin, Instant::now())
                && let Some(answer) = echo.or_else(|| self.zone.answer_datagram(packet))
            {
                let _ = socket.try_send_to(&answer, sender);
            }
        }
    }

    fn log_token(&self, bytes: &[u8], origin: Origin) -> Option<Token> {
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
