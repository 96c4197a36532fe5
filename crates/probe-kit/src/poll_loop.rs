//! A poll(2) loop that sends many tokens at once, so that a silent network costs one timeout.

use std::{
    collections::VecDeque,
    os::fd::AsFd,
    time::{Duration, Instant},
};

use sandaudit_model::{Token, public::Service, wire::Transport};
use sandaudit_sys::{
    Errno, Failed, Result, fs,
    guard::call_io,
    net::{self, PollFd, PollFlags, SockAddr, Socket, SocketKind},
};

use self::{Action::*, SendResult::*};

/// The system call that a timeout is blamed on, once the peer has accepted the message.
pub const AWAITING_A_REPLY: &str = "recv";
const MAX_CONNECTIONS: usize = 256;
/// A datagram is sent this many times, and a greeting is awaited for this share of the time.
const TRIES: u32 = 3;

/// Whether the errno is from a timeout, a reset or an ICMP error, unlike `EIO` or `ENOMEM`.
fn is_network_error(failed: Failed) -> bool {
    use Errno::*;
    let refused = [EACCES, ECONNREFUSED, ENOPROTOOPT, EPERM, EPROTO];
    let broken = [ECONNABORTED, ECONNRESET, ENOTCONN, EPIPE, ETIMEDOUT];
    let unreachable = [EHOSTDOWN, EHOSTUNREACH, ENETDOWN, ENETUNREACH, ENONET];
    [refused, broken, unreachable].as_flattened().iter().any(|errno| failed.is(*errno))
}

#[derive(Clone)]
pub(crate) struct Request {
    pub token: Token,
    pub to: SockAddr,
    pub transport: Transport,
    pub script: Vec<Action>,
}

#[derive(Clone)]
pub(crate) enum Action {
    Send(Vec<u8>),
    /// Wait for the server to speak first, but not for ever: the way may be open in one direction.
    Greeting,
    /// Read the reply of a proxy or a resolver, and give up unless it grants the request.
    Expect(fn(&[u8]) -> Reply),
    /// Read a public endpoint's reply, which ends the script.
    ReadAnswer(Service),
}

/// What a proxy or a resolver said to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reply {
    Granted,
    /// It will not pass the request on.
    Refused,
    /// It could not, wants a login, or speaks another protocol. None of those is a block.
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SendResult {
    /// `socket`, `connect` or `send` failed locally, so nothing left.
    Stopped(Failed),
    /// Something was sent, with this error if any. Only the witness knows whether it arrived.
    Left(Option<Failed>),
    /// The proxy or resolver that was to pass it on did not reply.
    Unanswered(Option<Failed>),
    /// It replied with an [error](Reply::Error).
    RelayFailed,
    /// A reply came, which is or is not the service's own.
    Answered { is_answer: bool },
    /// A system call that the probe itself needs failed.
    ProbeFailed(Failed),
}

impl SendResult {
    /// Reinterprets the result for a proxy or a resolver that had not replied yet.
    pub fn before_reply(self) -> Self {
        match self {
            Left(failed) => Unanswered(failed),
            Stopped(failed) if failed.is(Errno::ECONNREFUSED) => Unanswered(Some(failed)),
            other => other,
        }
    }

    /// Corrects the result for the actions not yet taken, and for local errors.
    fn with_remaining(self, actions: &[Action]) -> Self {
        match self {
            Left(Some(failed)) if !is_network_error(failed) => ProbeFailed(failed),
            _ if actions.iter().any(|step| matches!(step, Expect(_))) => self.before_reply(),
            _ => self,
        }
    }
}

/// Sends all requests at once, and returns one result for each, in order.
pub(crate) fn run(requests: &[Request], timeout: Duration) -> Vec<SendResult> {
    let mut results = vec![Left(None); requests.len()];
    let mut waiting: VecDeque<usize> = (0..requests.len()).collect();
    let mut conns: Vec<Connection> = Vec::new();
    while !waiting.is_empty() || !conns.is_empty() {
        while conns.len() < MAX_CONNECTIONS
            && let Some(index) = waiting.pop_front()
        {
            match Connection::start(index, &requests[index], timeout) {
                Ok(conn) => conns.push(conn),
                Err(failed) if failed.is(Errno::EMFILE) && !conns.is_empty() => {
                    waiting.push_front(index);
                    break;
                }
                Err(failed) => {
                    results[index] = Stopped(failed).with_remaining(&requests[index].script)
                }
            }
        }
        // Taken first, so that a probe that was kept off the CPU looks again before it gives up.
        let asked = Instant::now();
        let mut ready = wait(&conns).map(Vec::into_iter);
        let mut echoed = Vec::new();
        conns.retain_mut(|conn| {
            let result = match &mut ready {
                Ok(ready) => conn.advance(ready.next() == Some(true), asked),
                Err(failed) => Some(ProbeFailed(*failed)),
            };
            let remaining = &conn.request.script[conn.next..];
            result.inspect(|result| results[conn.index] = result.with_remaining(remaining));
            echoed.extend(conn.echoed.then_some(&conn.request.token));
            result.is_none()
        });
        // A token that came back has arrived, so other ways for it need not be waited out.
        conns.retain(|conn| conn.is_unsent() || !echoed.contains(&&conn.request.token));
        for conn in conns.iter_mut().filter(|conn| echoed.contains(&&conn.request.token)) {
            conn.deadline = conn.deadline.min(Instant::now() + timeout / 20);
        }
    }
    results
}

/// Polls until a connection is ready or due, and returns which are ready.
fn wait(conns: &[Connection]) -> Result<Vec<bool>> {
    let Some(next) = conns.iter().map(|conn| conn.retry_at.min(conn.deadline)).min() else {
        return Ok(Vec::new());
    };
    let mut watched: Vec<PollFd> = conns.iter().map(Connection::interest).collect();
    net::poll(&mut watched, next.saturating_duration_since(Instant::now()))?;
    Ok(watched.iter().map(|descriptor| descriptor.any().unwrap_or(true)).collect())
}

struct Connection<'a> {
    index: usize,
    request: &'a Request,
    socket: Socket,
    /// Set where the socket could not be connected, so that each datagram must be addressed.
    unconnected: Option<SockAddr>,
    next: usize,
    interval: Duration,
    retry_at: Instant,
    deadline: Instant,
    echoed: bool,
}

impl<'a> Connection<'a> {
    fn start(index: usize, request: &'a Request, timeout: Duration) -> Result<Self> {
        let to = request.to.clone();
        let socket = if to.is_unix() {
            SocketKind::UNIX.open()
        } else {
            open(request.transport, to.is_ipv4())
        }?;
        let unconnected = match net::connect(&socket, &to) {
            Ok(()) => None,
            Err(failed) if failed.may_be_filter() && request.transport != Transport::Stream => {
                Some(to)
            }
            Err(failed) => return Err(failed),
        };
        let (now, interval) = (Instant::now(), timeout / TRIES);
        let (retry_at, deadline) = (now + interval, now + timeout);
        Ok(Self {
            index,
            request,
            socket,
            unconnected,
            next: 0,
            interval,
            retry_at,
            deadline,
            echoed: false,
        })
    }

    fn is_unsent(&self) -> bool {
        self.next < self.request.script.len()
    }

    fn interest(&self) -> PollFd<'_> {
        let sending = matches!(self.request.script.get(self.next), Some(Send(_)));
        PollFd::new(
            self.socket.as_fd(),
            if sending { PollFlags::POLLOUT } else { PollFlags::POLLIN },
        )
    }

    /// Takes the next action if the socket is ready, and returns the result once there is one.
    fn advance(&mut self, ready: bool, asked: Instant) -> Option<SendResult> {
        let (now, before) = (Instant::now(), self.next);
        if ready && let Some(result) = self.step() {
            return Some(result);
        }
        if now >= self.retry_at {
            self.retry_at = now + self.interval;
            match self.request.script.get(self.next) {
                Some(Greeting) => self.next += 1,
                None | Some(ReadAnswer(_) | Expect(_))
                    if self.request.transport != Transport::Stream =>
                {
                    self.next = 0
                }
                _ => {}
            }
        }
        // On a busy machine, the time may be up through no fault of the network's.
        if self.next > before && self.is_unsent() && self.request.transport == Transport::Stream {
            self.deadline = self.deadline.max(now + self.interval);
        }
        // A stream that took its message has somebody at the other end, who may only be slow.
        let is_last_reply = matches!(self.request.script[self.next..], [] | [Expect(_)]);
        let was_taken = self.request.transport == Transport::Stream && is_last_reply;
        let call = if was_taken { AWAITING_A_REPLY } else { "poll" };
        (asked >= self.deadline).then_some(Left(Some(Failed::new(call, Errno::ETIMEDOUT))))
    }

    fn step(&mut self) -> Option<SendResult> {
        let current = self.request.script.get(self.next);
        if let Some(Send(bytes)) = current {
            if let Ok(Some(error)) = call_io("getsockopt", || self.socket.take_error()) {
                let errno = Errno::from_raw(error.raw_os_error().unwrap_or_default());
                return Some(Left(Some(Failed::new("connect", errno))));
            }
            self.next += 1;
            return match net::send(&self.socket, bytes, self.unconnected.as_ref()) {
                Ok(_) => None,
                Err(failed) if self.request.transport != Transport::Stream => Some(Stopped(failed)),
                // A stream also takes `write`, which has not been tried.
                Err(failed) if failed.may_be_filter() => Some(ProbeFailed(failed)),
                Err(failed) => Some(Left(Some(failed))),
            };
        }
        let mut block = [0; 2048];
        let reply = match fs::read_from(self.socket.as_fd(), &mut block) {
            Ok(length) => &block[..length],
            Err(failed) if failed.is(Errno::EAGAIN) => return None,
            Err(failed) if failed.may_be_filter() => return Some(ProbeFailed(failed)),
            Err(failed) => return Some(Left(Some(failed))),
        };
        match current {
            Some(Expect(_) | ReadAnswer(_)) if reply.is_empty() => Some(Left(None)),
            Some(Expect(judge)) if judge(reply) == Reply::Error => Some(RelayFailed),
            Some(Expect(judge)) if judge(reply) == Reply::Refused => {
                self.next = self.request.script.len();
                Some(Left(None))
            }
            Some(ReadAnswer(service)) => {
                let is_answer = service.is_answer(reply);
                // A raw socket also sees what is meant for others.
                (is_answer || self.request.transport != Transport::Echo)
                    .then_some(Answered { is_answer })
            }
            Some(_) => {
                self.next += 1;
                // A server's greeting may come in one piece with a proxy's consent.
                let Some(ReadAnswer(service)) = self.request.script.get(self.next) else {
                    self.echoed = Token::find(reply).as_ref() == Some(&self.request.token);
                    return self.echoed.then_some(Left(None));
                };
                let is_answer = (1..reply.len()).any(|start| service.is_answer(&reply[start..]));
                is_answer.then_some(Answered { is_answer })
            }
            None => {
                self.echoed = Token::find(reply).as_ref() == Some(&self.request.token);
                // A raw socket also sees the replies to others, and a stream may say more first.
                let is_over = self.echoed || reply.is_empty();
                is_over.then_some(Left(None))
            }
        }
    }
}

pub(crate) fn open(transport: Transport, ipv4: bool) -> Result<Socket> {
    let pick = |four: SocketKind, six| if ipv4 { four } else { six };
    match transport {
        Transport::Stream => pick(SocketKind::TCP4, SocketKind::TCP6).open(),
        Transport::Datagram => pick(SocketKind::UDP4, SocketKind::UDP6).open(),
        Transport::Echo => pick(SocketKind::PING4, SocketKind::PING6).open().or_else(|first| {
            pick(SocketKind::RAW4, SocketKind::RAW6).open().map_err(|last| pick_error(first, last))
        }),
    }
}

/// Picks the error to report when two kinds of socket failed. A refusal must not hide EMFILE.
pub(crate) fn pick_error(first: Failed, last: Failed) -> Failed {
    let is_final =
        [Errno::EACCES, Errno::EAFNOSUPPORT, Errno::EPROTONOSUPPORT, Errno::ESOCKTNOSUPPORT];
    if first.may_be_filter() || is_final.iter().any(|errno| first.is(*errno)) {
        last
    } else {
        first
    }
}
