//! Limits the open connections. A new one is always accepted, and the origin with most loses one.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use sandaudit_sys::serving;
use tokio::task::AbortHandle;

use crate::origin::Origin;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CONNECTIONS: u64 = 8192;

#[derive(Clone)]
pub(crate) struct ConnLimit {
    capacity: usize,
    slots: Arc<Mutex<Slots>>,
}

#[derive(Default)]
struct Slots {
    next_id: u64,
    taken: usize,
    /// Each origin's clients, the oldest first.
    clients: HashMap<Origin, BTreeMap<u64, AbortHandle>>,
}

impl ConnLimit {
    /// Makes one limit for tokens and one for the control port, which a flood of tokens leaves
    /// free. Together they stay well within `RLIMIT_NOFILE`.
    pub fn within_file_limit() -> (Self, Self) {
        let files = serving::open_file_limit().unwrap_or(1024);
        let limit = (files / 2).clamp(16, MAX_CONNECTIONS) as usize;
        let with = |capacity| Self { capacity, slots: Arc::default() };
        (with(limit), with(limit / 8))
    }

    /// Spawns `serving`, which is aborted if it takes too long or its slot is needed.
    pub fn serve(
        &self,
        origin: Origin,
        serving: impl Future<Output = io::Result<()>> + Send + 'static,
    ) {
        let mut slots = self.slots();
        let busiest = match slots.clients.get_key_value(&origin) {
            Some(own) if own.1.len() >= self.capacity / 2 => Some(own),
            _ if slots.taken < self.capacity => None,
            _ => slots.clients.iter().max_by_key(|(_, clients)| clients.len()),
        };
        let oldest = busiest.and_then(|(origin, clients)| Some((*origin, *clients.keys().next()?)));
        if let Some(client) = oldest.and_then(|(origin, id)| slots.release(origin, id)) {
            client.abort();
        }
        let (limit, id) = (self.clone(), slots.next_id);
        let client = tokio::spawn(async move {
            let _ = tokio::time::timeout(TIMEOUT, serving).await;
            limit.slots().release(origin, id);
        });
        slots.clients.entry(origin).or_default().insert(id, client.abort_handle());
        slots.next_id += 1;
        slots.taken += 1;
    }

    fn slots(&self) -> MutexGuard<'_, Slots> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Slots {
    fn release(&mut self, origin: Origin, id: u64) -> Option<AbortHandle> {
        let own = self.clients.get_mut(&origin)?;
        let client = own.remove(&id)?;
        if own.is_empty() {
            self.clients.remove(&origin);
        }
        self.taken -= 1;
        Some(client)
    }
}
