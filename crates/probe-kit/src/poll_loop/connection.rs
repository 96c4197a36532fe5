//! One socket, as it goes through its script.

use std::{
    os::fd::AsFd,
    rc::Rc,
    time::{Duration, Instant},
};

use sandaudit_model::{
    Token,
    wire::{DOCKERS_RESOLVER, Transport},
};
use sandaudit_sys::{
    Errno, Failed, Result, fs,
    guard::call_io,
    net::{self, PollFd, PollFlags, SockAddr, Socket, SocketKind},
};

use super::request::{Action, Action::*, Reply, Request, SendResult, SendResult::*};

/// The system call that a timeout is blamed on, once the peer has accepted the message.
pub const AWAITING_A_REPLY: &str = "recv";
/// A datagram is sent this many times, and a greeting is awaited for this share of the time.
const TRIES: u32 = 3;
/// Docker's resolver cannot be removed until it has given up on each query, so its tries go early.
const TO_DOCKERS_RESOLVER: Duration = Duration::from_millis(50);

pub(super) struct Connection {
    pub number: usize,
    pub request: Rc<Request>,
    socket: Socket,
    /// Set where the socket could not be connected, so that each datagram must be addressed.
    unconnected: Option<SockAddr>,
    next: usize,
    interval: Duration,
    retry_at: Instant,
    tries_left: u32,
    pub deadline: Instant,
    pub echoed: bool,
    pub has_heard: bool,
}

impl Connection {
    pub fn start(number: usize, request: Rc<Request>, timeout: Duration) -> Result<Self> {
        let to = request.to.clone();
        let socket = if to.is_unix() {
            SocketKind::UNIX.open()
        } else {
            open(request.transport, to.is_ipv4())
        }?;
        let is_to_docker = request.transport != Transport::Stream
            && to.as_socket().is_some_and(|to| to.ip() == DOCKERS_RESOLVER);
        let unconnected = match net::connect(&socket, &to) {
            Ok(()) => None,
            Err(failed) if failed.may_be_filter() && request.transport != Transport::Stream => {
                Some(to)
            }
            Err(failed) => return Err(failed),
        };
        let interval = if is_to_docker { TO_DOCKERS_RESOLVER } else { timeout / TRIES };
        let now = Instant::now();
        let (retry_at, deadline) = (now + interval, now + timeout);
        Ok(Self {
            number,
            request,
            socket,
            unconnected,
            next: 0,
            interval,
            retry_at,
            tries_left: TRIES - 1,
            deadline,
            echoed: false,
            has_heard: false,
        })
    }

    pub fn is_unsent(&self) -> bool {
        self.next < self.request.script.len()
    }

    pub fn remaining(&self) -> &[Action] {
        &self.request.script[self.next..]
    }

    pub fn due(&self) -> Instant {
        self.retry_at.min(self.deadline)
    }

    pub fn interest(&self) -> PollFd<'_> {
        let sending = matches!(self.request.script.get(self.next), Some(Send(_) | Connect));
        PollFd::new(
            self.socket.as_fd(),
            if sending { PollFlags::POLLOUT } else { PollFlags::POLLIN },
        )
    }

    /// Takes the next action if the socket is ready, and returns the result once there is one.
    pub fn advance(&mut self, ready: bool, asked: Instant) -> Option<SendResult> {
        let (now, before) = (Instant::now(), self.next);
        if ready && let Some(result) = self.step() {
            return Some(result);
        }
        if now >= self.retry_at {
            self.retry_at = now + self.interval;
            match self.request.script.get(self.next) {
                Some(Greeting) => self.next += 1,
                None | Some(ReadAnswer(_) | Expect(_) | Decide(_))
                    if self.request.transport != Transport::Stream
                        && now < self.deadline
                        && self.tries_left > 0 =>
                {
                    (self.next, self.tries_left) = (0, self.tries_left - 1)
                }
                _ => {}
            }
        }
        // On a busy machine, the time may be up through no fault of the network's.
        if self.next > before && self.is_unsent() && self.request.transport == Transport::Stream {
            self.deadline = self.deadline.max(now + self.interval);
        }
        // A stream that took its message has somebody at the other end, who may only be slow.
        let is_last_reply = matches!(self.remaining(), [] | [Expect(_) | Decide(_)]);
        let was_taken = self.request.transport == Transport::Stream && is_last_reply;
        let call = if was_taken { AWAITING_A_REPLY } else { "poll" };
        (asked >= self.deadline).then_some(Left(Some(Failed::new(call, Errno::ETIMEDOUT))))
    }

    fn step(&mut self) -> Option<SendResult> {
        let current = self.request.script.get(self.next);
        if let Some(action @ (Send(_) | Connect)) = current {
            let pending = call_io("getsockopt", || self.socket.take_error());
            if let Ok(Some(error)) = pending {
                let errno = Errno::from_raw(error.raw_os_error().unwrap_or_default());
                return Some(Left(Some(Failed::new("connect", errno))));
            }
            let Send(bytes) = action else {
                return Some(pending.map_or_else(ProbeFailed, |_| Connected));
            };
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
        self.has_heard |= !reply.is_empty();
        let said = match current {
            Some(Expect(judge) | Decide(judge)) => judge(reply),
            _ => Reply::Granted,
        };
        match current {
            Some(Expect(_) | Decide(_) | ReadAnswer(_)) if reply.is_empty() => Some(Left(None)),
            Some(Decide(_)) => Some(Decided(said)),
            _ if said == Reply::NoLogin => {
                self.next += 3;
                None
            }
            _ if said == Reply::Refused => {
                self.next = self.request.script.len();
                Some(Left(None))
            }
            _ if said != Reply::Granted => Some(RelayFailed(said)),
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
