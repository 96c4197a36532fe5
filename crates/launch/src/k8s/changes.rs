//! Follows the changes to one pod.
//!
//! `kubectl get --watch` drops what changes between its first reading and its watch, and a proxy may
//! let a watch go silent. So the pod is also read whenever the watch has been quiet for a while.

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::kubectl::{Caller, ClusterFault, first, refusal, unexpected};
use crate::{
    Error,
    session::{Event, Session},
};

const WATCH: &str = "watch the pod";
const BETWEEN_WATCHES: Duration = Duration::from_secs(1);
/// It doubles with each reading, up to the second.
const FIRST_QUIET: Duration = Duration::from_secs(2);
const LONGEST_QUIET: Duration = Duration::from_secs(16);

pub(super) enum Change {
    /// The pod as it is now, which may be as it was.
    To(Value),
    Gone,
}

#[derive(Default)]
pub(super) struct Changes(Option<Watch>);

struct Watch {
    session: Session,
    /// The lines of an object that is not yet whole.
    printed: Vec<u8>,
    quiet: Duration,
}

impl Changes {
    /// `None` at the deadline.
    pub fn next(
        &mut self,
        pod: &str,
        caller: Caller,
        deadline: Instant,
    ) -> Result<Option<Change>, Error> {
        let client = caller.client;
        loop {
            let watch = match &mut self.0 {
                Some(watch) => watch,
                none => none.insert(Watch::start(pod, caller)?),
            };
            match watch.session.next(deadline.min(Instant::now() + watch.quiet), client.cancel)? {
                Event::Line(line) => {
                    watch.printed.extend(&line);
                    if line.trim_ascii_end() == b"}" {
                        let object = serde_json::from_slice(&std::mem::take(&mut watch.printed));
                        return Ok(Some(Change::To(object.map_err(|_| unexpected(WATCH))?)));
                    }
                }
                Event::TimedOut if Instant::now() > deadline => return Ok(None),
                Event::TimedOut => {
                    watch.quiet = LONGEST_QUIET.min(watch.quiet * 2);
                    match caller.get(WATCH, &["pod", pod]).and_then(|all| first(WATCH, all)) {
                        Ok(object) => return Ok(Some(Change::To(object))),
                        Err(error) if is_absence(&error) => return Ok(Some(Change::Gone)),
                        // The watch goes on, and reports an interruption or the deadline itself.
                        Err(_) => {}
                    }
                }
                // An API server ends a watch when it likes.
                Event::Exited(status) if status.success() => {
                    self.0 = None;
                    client.pause(BETWEEN_WATCHES)?;
                }
                Event::Exited(_) => {
                    let error = refusal(WATCH, &watch.session.remarks(client.redactor));
                    return if is_absence(&error) { Ok(Some(Change::Gone)) } else { Err(error) };
                }
            }
        }
    }
}

impl Watch {
    fn start(pod: &str, caller: Caller) -> Result<Self, Error> {
        let words = ["get", "pod", pod, "--watch", "--output=json"];
        let session = caller.kubectl.start(&words, Stdio::null())?;
        Ok(Self { session, printed: Vec::new(), quiet: FIRST_QUIET })
    }
}

fn is_absence(error: &Error) -> bool {
    ClusterFault::of(error) == Some(ClusterFault::NotFound)
}
