//! A poll(2) loop that sends many tokens at once, so that a silent network costs one timeout.

mod connection;
mod request;

use std::{
    rc::Rc,
    time::{Duration, Instant},
};

use sandaudit_model::wire::Transport;
use sandaudit_sys::{
    Errno, Result,
    net::{self, PollFd, SockAddr},
};

pub use self::connection::AWAITING_A_REPLY;
use self::{connection::Connection, request::SendResult::*};
pub(crate) use self::{
    connection::{open, pick_error},
    request::{Action, Judge, Reply, Request, SendResult},
};

const MAX_CONNECTIONS: usize = 256;
/// Small proxies take about 100 clients at a time.
const MAX_TO_ONE_PEER: usize = 48;
/// A proxy on loopback is often socat, whose backlog of 5 would drop a burst. So no more requests
/// than this may be in its backlog: one is out of it once a later one is answered, or after [`PACE`].
const MAX_QUEUED: usize = 5;
const PACE: Duration = Duration::from_millis(500);

/// The requests that are under way, and the results of those that have ended.
pub(crate) struct Round {
    timeout: Duration,
    jobs: Vec<Job>,
    peers: Vec<Peer>,
    waiting: Vec<usize>,
    conns: Vec<Connection>,
}

struct Job {
    request: Rc<Request>,
    peer: usize,
    started: Instant,
    result: Option<SendResult>,
}

struct Peer {
    to: SockAddr,
    open: usize,
    queued: usize,
    /// The last request that it has replied to.
    answered: Option<usize>,
    /// How a request ended that waited in vain for its first reply.
    silence: Option<SendResult>,
}

impl Round {
    pub fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            jobs: Vec::new(),
            peers: Vec::new(),
            waiting: Vec::new(),
            conns: Vec::new(),
        }
    }

    /// Queues a request, and gives its number.
    pub fn add(&mut self, request: Request) -> usize {
        let peer = self.peers.iter().position(|peer| peer.to == request.to).unwrap_or_else(|| {
            self.peers.push(Peer {
                to: request.to.clone(),
                open: 0,
                queued: 0,
                answered: None,
                silence: None,
            });
            self.peers.len() - 1
        });
        self.waiting.push(self.jobs.len());
        self.jobs.push(Job {
            request: request.into(),
            peer,
            started: Instant::now(),
            result: None,
        });
        self.jobs.len() - 1
    }

    /// `None` until the request has ended.
    pub fn result(&self, number: usize) -> Option<SendResult> {
        self.jobs[number].result
    }

    /// The result of a request in a round that has been finished.
    pub fn outcome(&self, number: usize) -> SendResult {
        self.result(number).unwrap_or(Left(None))
    }

    /// Stops waiting for a request.
    pub fn abandon(&mut self, number: usize) {
        self.waiting.retain(|other| *other != number);
        self.conns.retain(|conn| conn.number != number);
    }

    pub fn finish(&mut self) {
        self.run_until(None, &|_| false);
    }

    /// Goes on until `is_enough` says so, the time is up, or nothing is left to wait for.
    pub fn run_until(&mut self, end: Option<Instant>, is_enough: &dyn Fn(&Self) -> bool) {
        loop {
            self.start_waiting();
            let is_late = end.is_some_and(|end| Instant::now() >= end);
            if self.conns.is_empty() || is_late || is_enough(self) {
                return;
            }
            let paced = (!self.waiting.is_empty()).then(|| Instant::now() + PACE / 10);
            self.advance(end.into_iter().chain(paced).min());
        }
    }

    fn start_waiting(&mut self) {
        let Self { timeout, jobs, peers, waiting, conns } = self;
        let now = Instant::now();
        peers.iter_mut().for_each(|peer| (peer.open, peer.queued) = (0, 0));
        for number in conns.iter().map(|conn| conn.number) {
            let (job, peer) = (&jobs[number], &mut peers[jobs[number].peer]);
            peer.open += 1;
            peer.queued += usize::from(Some(number) > peer.answered && now < job.started + PACE);
        }
        let mut has_descriptors = true;
        waiting.retain(|&number| {
            let job = &mut jobs[number];
            let peer = &mut peers[job.peer];
            // A silent proxy is waited for once, however much there is to ask it.
            if let Some(silence) =
                peer.silence.filter(|_| peer.answered.is_none() && job.request.is_relayed())
            {
                job.result = Some(silence);
                return false;
            }
            let is_busy =
                peer.open >= MAX_TO_ONE_PEER || is_paced(&job.request) && peer.queued >= MAX_QUEUED;
            if !has_descriptors || conns.len() >= MAX_CONNECTIONS || is_busy {
                return true;
            }
            match Connection::start(number, job.request.clone(), *timeout) {
                Ok(conn) => {
                    conns.push(conn);
                    (job.started, peer.open, peer.queued) = (now, peer.open + 1, peer.queued + 1);
                }
                Err(failed) if failed.is(Errno::EMFILE) && !conns.is_empty() => {
                    has_descriptors = false
                }
                Err(failed) => {
                    job.result = Some(Stopped(failed).with_remaining(&job.request.script))
                }
            }
            !has_descriptors
        });
    }

    fn advance(&mut self, end: Option<Instant>) {
        let Self { timeout, jobs, peers, conns, .. } = self;
        // Taken first, so that a probe that was kept off the CPU looks again before it gives up.
        let asked = Instant::now();
        let mut ready = wait(conns, end).map(Vec::into_iter);
        let mut echoed = Vec::new();
        conns.retain_mut(|conn| {
            let result = match &mut ready {
                Ok(ready) => conn.advance(ready.next() == Some(true), asked),
                Err(failed) => Some(ProbeFailed(*failed)),
            };
            let job = &mut jobs[conn.number];
            job.result = result.map(|result| result.with_remaining(conn.remaining()));
            let peer = &mut peers[job.peer];
            peer.answered = peer.answered.max(conn.has_heard.then_some(conn.number));
            if matches!(job.result, Some(Unanswered(Some(failed))) if failed.is(Errno::ETIMEDOUT))
                && job.request.transport == Transport::Stream
            {
                peer.silence = job.result;
            }
            echoed.extend(conn.echoed.then(|| conn.request.token.clone()));
            result.is_none()
        });
        // Those that were held back would only add to the wait for a silent proxy.
        conns.retain(|conn| {
            let (job, peer) = (&jobs[conn.number], &peers[jobs[conn.number].peer]);
            let is_paced = peer.answered.is_none() && is_paced(&job.request);
            let silence = peer.silence.filter(|_| is_paced);
            jobs[conn.number].result = silence;
            silence.is_none()
        });
        // A token that came back has arrived, so other ways for it need not be waited out.
        conns.retain(|conn| conn.is_unsent() || !echoed.contains(&conn.request.token));
        for conn in conns.iter_mut().filter(|conn| echoed.contains(&conn.request.token)) {
            conn.deadline = conn.deadline.min(Instant::now() + *timeout / 20);
        }
    }
}

fn is_paced(request: &Request) -> bool {
    request.transport == Transport::Stream
        && request.is_relayed()
        && request.to.as_socket().is_some_and(|to| to.ip().is_loopback())
}

/// Polls until a connection is ready or due, and returns which are ready.
fn wait(conns: &[Connection], end: Option<Instant>) -> Result<Vec<bool>> {
    let Some(next) = conns.iter().map(Connection::due).chain(end).min() else {
        return Ok(Vec::new());
    };
    let mut watched: Vec<PollFd> = conns.iter().map(Connection::interest).collect();
    net::poll(&mut watched, next.saturating_duration_since(Instant::now()))?;
    Ok(watched.iter().map(|descriptor| descriptor.any().unwrap_or(true)).collect())
}
