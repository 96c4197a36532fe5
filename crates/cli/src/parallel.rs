//! Runs audits on several threads, and hears of them on the caller's.

use std::sync::{
    Mutex, PoisonError,
    atomic::{AtomicBool, Ordering},
    mpsc,
};

use crate::Notice;

pub(crate) enum News<T> {
    Notice(Notice),
    Done(T),
}

/// Calls `work` for each job, on at most `threads` at a time. None is begun once `cancel` is set.
pub(crate) fn run<'a, J: Sync, T: Send>(
    jobs: &'a [J],
    threads: usize,
    cancel: &AtomicBool,
    work: impl Fn(&'a J, &dyn Fn(Notice)) -> T + Sync,
    hear: impl FnMut(News<T>),
) {
    let waiting = Mutex::new(jobs.iter());
    let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
    let serve = |news: mpsc::SyncSender<News<T>>| {
        let notify = |notice| drop(news.send(News::Notice(notice)));
        while let Some(job) = next().filter(|_| !cancel.load(Ordering::Relaxed)) {
            let _ = news.send(News::Done(work(job, &notify)));
        }
    };
    std::thread::scope(|scope| {
        // Bounded, so that finished reports cannot pile up.
        let (sender, receiver) = mpsc::sync_channel(threads.min(jobs.len()));
        for sender in std::iter::repeat_n(sender, threads.min(jobs.len())) {
            scope.spawn(|| serve(sender));
        }
        receiver.into_iter().for_each(hear);
    });
}
