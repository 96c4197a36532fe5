//! The tokens that have arrived. The log has a fixed size, and says what it may have missed.

mod forgotten;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    os::fd::{AsFd, OwnedFd},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use forgotten::Forgotten;
use sandaudit_model::Token;
use sandaudit_sys::serving;
use serde::{Deserialize, Serialize};
use socket2::{SockRef, Type};

use crate::{Endpoint, origin::Origin};

const CAPACITY: usize = 200_000;
/// One origin may fill a fifth of the log. After that, it pushes out only its own tokens.
const SHARES: usize = 5;
const TRACES_PER_TOKEN: usize = 10;

/// The log's clock, which counts events from 1.
pub(crate) type Tick = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arrival {
    /// Where it first arrived.
    pub endpoint: Endpoint,
    pub count: u64,
}

/// A point in the life of one log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mark {
    instance: Token,
    logged: Tick,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Excerpt {
    pub arrivals: BTreeMap<Token, Arrival>,
    /// Nothing that came after the mark, and could be one of the tokens, has been lost.
    pub is_whole: bool,
    /// All that may have been lost, if that is known. Older audits go by `is_whole` alone.
    #[serde(default)]
    pub gaps: Option<Gaps>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Gaps {
    /// These may have arrived and been forgotten.
    pub tokens: BTreeSet<Token>,
    /// Something was dropped unread at these.
    pub endpoints: Vec<Endpoint>,
}

#[derive(Clone)]
pub(crate) struct Log {
    instance: Token,
    pages: Arc<Mutex<Pages>>,
}

struct Pages {
    capacity: usize,
    now: Tick,
    arrivals: HashMap<Token, Arrival>,
    order: BTreeMap<Tick, (Token, Origin)>,
    by_origin: HashMap<Origin, VecDeque<Tick>>,
    forgotten: Forgotten,
    /// For each endpoint, when the last thing came that was dropped unread.
    missed: BTreeMap<Endpoint, Tick>,
    /// Sockets, with how much the kernel had dropped at each when it was last asked.
    watched: Vec<(Endpoint, OwnedFd, u32)>,
    /// The kernel's count of full queues, at the last two askings.
    overflows: [Option<u64>; 2],
}

impl Log {
    pub fn new() -> Self {
        Self::holding(CAPACITY)
    }

    pub fn holding(capacity: usize) -> Self {
        let pages = Pages {
            capacity,
            now: 0,
            arrivals: HashMap::new(),
            order: BTreeMap::new(),
            by_origin: HashMap::new(),
            forgotten: Forgotten::new(capacity * TRACES_PER_TOKEN),
            missed: BTreeMap::new(),
            watched: Vec::new(),
            overflows: [serving::overflows(); 2],
        };
        Self { instance: crate::fresh_token(), pages: Arc::new(pages.into()) }
    }

    pub fn record(&self, token: &Token, endpoint: Endpoint, origin: Origin) {
        let mut pages = self.pages();
        if let Some(arrival) = pages.arrivals.get_mut(token) {
            arrival.count += 1;
            return;
        }
        if pages.by_origin.get(&origin).is_some_and(|own| own.len() >= pages.capacity / SHARES) {
            pages.forget_oldest_of(origin);
        } else if pages.order.len() >= pages.capacity
            && let Some(&(_, oldest)) = pages.order.values().next()
        {
            pages.forget_oldest_of(oldest);
        }
        let now = pages.tick();
        pages.arrivals.insert(token.clone(), Arrival { endpoint, count: 1 });
        pages.order.insert(now, (token.clone(), origin));
        pages.by_origin.entry(origin).or_default().push_back(now);
    }

    pub fn tick(&self) -> Tick {
        self.pages().tick()
    }

    /// Something that came at that time, and could have held a token, was dropped unread.
    pub fn miss(&self, endpoint: Endpoint, came: Tick) {
        let mut pages = self.pages();
        let last = pages.missed.entry(endpoint).or_default();
        *last = came.max(*last);
    }

    /// What the kernel drops at this socket counts as missed.
    pub fn watch(&self, endpoint: Endpoint, socket: OwnedFd) {
        self.pages().watched.push((endpoint, socket, 0));
    }

    pub fn mark(&self) -> Mark {
        let mut pages = self.pages();
        pages.ask_kernel();
        Mark { instance: self.instance.clone(), logged: pages.now }
    }

    pub fn excerpt(&self, since: &Mark, tokens: &[Token]) -> Excerpt {
        let mut pages = self.pages();
        pages.ask_kernel();
        let found = tokens.iter().filter_map(|it| Some((it.clone(), *pages.arrivals.get(it)?)));
        let forgotten = tokens.iter().filter(|it| pages.forgotten.may_have(it, since.logged));
        let missed = pages.missed.iter().filter(|(_, came)| **came > since.logged);
        let is_traced =
            since.instance == self.instance && pages.forgotten.traceless <= since.logged;
        let gaps = is_traced.then(|| Gaps {
            tokens: forgotten.cloned().collect(),
            endpoints: missed.map(|(endpoint, _)| *endpoint).collect(),
        });
        let is_whole =
            gaps.as_ref().is_some_and(|it| it.tokens.is_empty() && it.endpoints.is_empty());
        Excerpt { arrivals: found.collect(), is_whole, gaps }
    }

    fn pages(&self) -> MutexGuard<'_, Pages> {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pages {
    fn tick(&mut self) -> Tick {
        self.now += 1;
        self.now
    }

    fn forget_oldest_of(&mut self, origin: Origin) {
        let Some(own) = self.by_origin.get_mut(&origin) else { return };
        if let Some((came, (token, _))) =
            own.pop_front().and_then(|it| self.order.remove_entry(&it))
        {
            self.arrivals.remove(&token);
            self.forgotten.add(&token, came);
        }
        if own.is_empty() {
            self.by_origin.remove(&origin);
        } else if own.len() < own.capacity() / 4 {
            own.shrink_to_fit();
        }
    }

    fn ask_kernel(&mut self) {
        let now = self.tick();
        let mut dropping = Vec::new();
        for (endpoint, socket, known) in &mut self.watched {
            if let Ok(drops) = serving::drops(socket.as_fd())
                && drops != std::mem::replace(known, drops)
            {
                dropping.push((
                    *endpoint,
                    SockRef::from(&*socket).r#type().is_ok_and(|it| it == Type::STREAM),
                ));
            }
        }
        // A listener also counts a repeated SYN as dropped, which loses nothing. An overflow may
        // fall between the two readings, so the asking before the last is the one to compare with.
        let overflows = serving::overflows();
        let has_overflowed = overflows.is_none() || overflows != self.overflows[0];
        self.overflows = [self.overflows[1], overflows];
        let lost = dropping.into_iter().filter(|(_, is_listener)| has_overflowed || !is_listener);
        self.missed.extend(lost.map(|(endpoint, _)| (endpoint, now)));
    }
}

#[cfg(test)]
mod tests;
