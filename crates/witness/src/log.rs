//! The tokens that have arrived. The log has a fixed size, and says what it may have missed.

mod forgotten;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    os::fd::{AsFd, OwnedFd},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use forgotten::Forgotten;
pub(crate) use forgotten::Tick;
use sandaudit_model::Token;
use sandaudit_sys::serving;
use serde::{Deserialize, Serialize};
use socket2::{SockRef, Type};

use crate::{Endpoint, origin::Origin};

const CAPACITY: usize = 200_000;
/// One origin may fill a fifth of the log. After that, it pushes out only its own tokens.
const SHARES: usize = 5;
const TRACES_PER_TOKEN: usize = 10;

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
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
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
    /// The kernel's count of listen queue overflows, at the last two readings.
    overflows: [Option<u64>; 2],
}

impl Log {
    pub fn new() -> Self {
        Self::holding(CAPACITY)
    }

    pub fn holding(capacity: usize) -> Self {
        let forgotten = Forgotten::new(capacity * TRACES_PER_TOKEN);
        let overflows = [serving::overflows(); 2];
        let state = State { capacity, forgotten, overflows, ..State::default() };
        Self { instance: crate::fresh_token(), state: Arc::new(state.into()) }
    }

    pub fn record(&self, token: &Token, endpoint: Endpoint, origin: Origin) {
        let mut state = self.state();
        if let Some(arrival) = state.arrivals.get_mut(token) {
            arrival.count += 1;
            return;
        }
        if state.by_origin.get(&origin).is_some_and(|own| own.len() >= state.capacity / SHARES) {
            state.forget_oldest_of(origin);
        } else if state.order.len() >= state.capacity
            && let Some(&(_, oldest)) = state.order.values().next()
        {
            state.forget_oldest_of(oldest);
        }
        let now = state.tick();
        state.arrivals.insert(token.clone(), Arrival { endpoint, count: 1 });
        state.order.insert(now, (token.clone(), origin));
        state.by_origin.entry(origin).or_default().push_back(now);
    }

    pub fn tick(&self) -> Tick {
        self.state().tick()
    }

    /// Records that something which came at that time, and could have held a token, was dropped.
    pub fn miss(&self, endpoint: Endpoint, came: Tick) {
        let mut state = self.state();
        let last = state.missed.entry(endpoint).or_default();
        *last = came.max(*last);
    }

    /// Counts what the kernel drops at this socket as missed.
    pub fn watch(&self, endpoint: Endpoint, socket: OwnedFd) {
        self.state().watched.push((endpoint, socket, 0));
    }

    pub fn mark(&self) -> Mark {
        let mut state = self.state();
        state.read_drop_counters();
        Mark { instance: self.instance.clone(), logged: state.now }
    }

    pub fn excerpt(&self, since: &Mark, tokens: &[Token]) -> Excerpt {
        let mut state = self.state();
        state.read_drop_counters();
        let found = tokens.iter().filter_map(|it| Some((it.clone(), *state.arrivals.get(it)?)));
        let forgotten = tokens.iter().filter(|token| state.forgotten.may_have(token, since.logged));
        let missed = state.missed.iter().filter(|(_, came)| **came > since.logged);
        let is_traced =
            since.instance == self.instance && state.forgotten.traceless <= since.logged;
        let gaps = is_traced.then(|| Gaps {
            tokens: forgotten.cloned().collect(),
            endpoints: missed.map(|(endpoint, _)| *endpoint).collect(),
        });
        let is_whole =
            gaps.as_ref().is_some_and(|gaps| gaps.tokens.is_empty() && gaps.endpoints.is_empty());
        Excerpt { arrivals: found.collect(), is_whole, gaps }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn tick(&mut self) -> Tick {
        self.now += 1;
        self.now
    }

    fn forget_oldest_of(&mut self, origin: Origin) {
        let Some(own) = self.by_origin.get_mut(&origin) else { return };
        if let Some((came, (token, _))) =
            own.pop_front().and_then(|tick| self.order.remove_entry(&tick))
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

    fn read_drop_counters(&mut self) {
        let now = self.tick();
        let mut dropping = Vec::new();
        for (endpoint, socket, known) in &mut self.watched {
            if let Ok(drops) = serving::drops(socket.as_fd())
                && drops != std::mem::replace(known, drops)
            {
                dropping.push((
                    *endpoint,
                    SockRef::from(&*socket).r#type().is_ok_and(|kind| kind == Type::STREAM),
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
