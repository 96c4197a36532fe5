//! This machine's own lookups of the policy's names, which run beside the audit.

use std::{
    collections::BTreeMap,
    net::{IpAddr, ToSocketAddrs},
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread,
    time::{Duration, Instant},
};

const MAX_THREADS: usize = 16;

pub(crate) struct Lookups {
    answers: mpsc::Receiver<(String, Vec<IpAddr>)>,
    deadline: Instant,
}

impl Lookups {
    pub fn start(names: Vec<String>, timeout: Duration) -> Self {
        let ((sender, answers), threads) = (mpsc::channel(), names.len().min(MAX_THREADS));
        let pending = Arc::new(Mutex::new(names));
        for _ in 0..threads {
            let (sender, pending) = (sender.clone(), pending.clone());
            let next = move || pending.lock().unwrap_or_else(PoisonError::into_inner).pop();
            thread::spawn(move || {
                std::iter::from_fn(next).try_for_each(|name| {
                    let found = (name.as_str(), 0).to_socket_addrs().into_iter().flatten();
                    sender.send((name, found.map(|it| it.ip().to_canonical()).collect()))
                })
            });
        }
        Self { answers, deadline: Instant::now() + timeout }
    }

    /// A name that does not exist has no addresses, and one that got no answer in time is missing.
    pub fn finish(self) -> BTreeMap<String, Vec<IpAddr>> {
        let left = || self.deadline.saturating_duration_since(Instant::now());
        std::iter::from_fn(|| self.answers.recv_timeout(left()).ok()).collect()
    }
}
