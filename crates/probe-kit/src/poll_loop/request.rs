//! What is to be sent on one socket, and how that can end.

use sandaudit_model::{Token, public::Service, wire::Transport};
use sandaudit_sys::{Errno, Failed, net::SockAddr};

use self::{Action::*, SendResult::*};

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

impl Request {
    /// Whether a proxy or a resolver must reply to it.
    pub fn is_relayed(&self) -> bool {
        awaits_reply(&self.script)
    }
}

fn awaits_reply(actions: &[Action]) -> bool {
    actions.iter().any(|step| matches!(step, Expect(_) | Decide(_)))
}

#[derive(Clone)]
pub(crate) enum Action {
    /// Wait for the connection, and end with nothing sent.
    Connect,
    Send(Vec<u8>),
    /// Wait for the server to speak first, but not for ever: the way may be open in one direction.
    Greeting,
    /// Read the reply of a proxy or a resolver, and give up unless it grants the request.
    Expect(Judge),
    /// Read the last reply, which is the result.
    Decide(Judge),
    /// Read a public endpoint's reply, which ends the script.
    ReadAnswer(Service),
}

pub(crate) type Judge = fn(&[u8]) -> Reply;

/// What a proxy or a resolver said to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reply {
    Granted,
    /// It will not pass the request on.
    Refused,
    /// It tried, and could not resolve or reach the host.
    Unreached,
    /// It wants a login, or another than it got.
    Login,
    /// It is too busy, or speaks another protocol.
    Error,
    /// It needs no login, so the two actions for that are left out.
    NoLogin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SendResult {
    /// `socket`, `connect` or `send` failed locally, so nothing left.
    Stopped(Failed),
    /// Something was sent, with this error if any. Only the witness knows whether it arrived.
    Left(Option<Failed>),
    /// The proxy or resolver that was to pass it on did not reply.
    Unanswered(Option<Failed>),
    /// It replied, and neither granted nor refused the request. That is no block.
    RelayFailed(Reply),
    /// Its last reply, to a script that asks for no more.
    Decided(Reply),
    Connected,
    /// A reply came, which is or is not the service's own.
    Answered {
        is_answer: bool,
    },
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
    pub(super) fn with_remaining(self, actions: &[Action]) -> Self {
        match self {
            Left(Some(failed)) if !is_network_error(failed) => ProbeFailed(failed),
            _ if awaits_reply(actions) => self.before_reply(),
            _ => self,
        }
    }
}
