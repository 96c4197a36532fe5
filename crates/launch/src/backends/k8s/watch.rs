//! Follows the changes to one pod.
//!
//! `kubectl get --watch` drops what changes between its first reading and its watch, and a proxy may
//! let a watch go silent. So the pod is also read whenever the watch has been quiet for a while.
//! Neither waits for the other. Whichever has news ends the other, which may hold an older state.

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use super::{
    api::Pod,
    kubectl::{Client, ClusterFault, refusal, unexpected},
};
use crate::{
    Result,
    process::{
        executor::Executor,
        session::{Event, Session},
    },
};

const WATCH: &str = "watch the pod";
const BETWEEN_WATCHES: Duration = Duration::from_secs(1);
/// It doubles with each reading, up to the second.
const FIRST_QUIET: Duration = Duration::from_secs(2);
const MAX_QUIET: Duration = Duration::from_secs(8);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub(super) enum Change {
    /// The pod as it is now, which may be as it was.
    To(Box<Pod>),
    Gone,
}

#[derive(Default)]
pub(super) struct Changes(Option<Watch>);

struct Watch {
    feed: Feed,
    quiet: Duration,
}

/// A `kubectl` that prints the pod.
struct Feed {
    session: Session,
    /// The lines of an object that is not yet whole.
    printed: Vec<u8>,
}

enum Polled {
    Change(Change),
    Nothing,
    End,
}

impl Change {
    fn is_news_after(&self, known: &Pod) -> bool {
        let version = &known.metadata.resource_version;
        !matches!(self, Self::To(now) if now.metadata.resource_version == *version)
    }
}

impl Changes {
    /// `None` at the deadline. `known` is the pod as it was last described.
    pub fn next(
        &mut self,
        name: &str,
        known: &Pod,
        client: Client,
        deadline: Instant,
    ) -> Result<Option<Change>> {
        let (mut reading, mut quiet_since) = (None::<Feed>, Instant::now());
        while Instant::now() <= deadline {
            let watch = match &mut self.0 {
                Some(watch) => watch,
                none => {
                    let feed = Feed::start(name, &["--watch"], client)?;
                    none.insert(Watch { feed, quiet: FIRST_QUIET })
                }
            };
            match watch.feed.poll(client.executor)? {
                Polled::Change(change) => return Ok(Some(change)),
                Polled::Nothing => {}
                // An API server ends a watch when it likes.
                Polled::End => {
                    self.0 = None;
                    client.executor.pause(BETWEEN_WATCHES)?;
                    continue;
                }
            }
            match reading.as_mut().map(|it| it.poll(client.executor)) {
                None if quiet_since.elapsed() > watch.quiet => {
                    watch.quiet = MAX_QUIET.min(watch.quiet * 2);
                    reading = Feed::start(name, &[], client).ok();
                    quiet_since = Instant::now();
                }
                None | Some(Ok(Polled::Nothing)) => {}
                Some(Ok(Polled::Change(change))) if change.is_news_after(known) => {
                    self.0 = None;
                    return Ok(Some(change));
                }
                // The watch goes on after a failure, and reports an interruption itself.
                Some(_) => (reading, quiet_since) = (None, Instant::now()),
            }
        }
        Ok(None)
    }
}

impl Feed {
    fn start(pod: &str, flags: &[&str], client: Client) -> Result<Self> {
        let words = [&["get", "pod", pod, "--output=json"], flags].concat();
        Ok(Self { session: client.kubectl.start(&words, Stdio::null())?, printed: Vec::new() })
    }

    /// Returns after a moment's silence at most, or at the audit's deadline.
    fn poll(&mut self, executor: Executor) -> Result<Polled> {
        loop {
            let deadline = executor.deadline.min(Instant::now() + POLL_INTERVAL);
            match self.session.next(deadline, executor.cancel)? {
                Event::Line(line) => {
                    self.printed.extend(&line);
                    if line.trim_ascii_end() == b"}" {
                        let object = serde_json::from_slice(&std::mem::take(&mut self.printed));
                        return Ok(Polled::Change(Change::To(
                            object.map_err(|_| unexpected(WATCH))?,
                        )));
                    }
                }
                Event::TimedOut => return Ok(Polled::Nothing),
                Event::Exited(status) if status.success() => return Ok(Polled::End),
                Event::Exited(_) => {
                    let error = refusal(WATCH, &self.session.remarks(executor.redactor));
                    let is_gone = ClusterFault::of(&error) == Some(ClusterFault::NotFound);
                    return if is_gone { Ok(Polled::Change(Change::Gone)) } else { Err(error) };
                }
            }
        }
    }
}
