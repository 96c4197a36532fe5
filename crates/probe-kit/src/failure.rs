//! What a failed system call proves. That depends on why it was made.

use sandaudit_model::{Denial, Observation};
use sandaudit_sys::{Cause, Errno, Failed};

/// Interprets the failure of the call under test: a refusal is a denial, and ENOMEM is not.
pub fn refusal(failed: Failed, doing: &str) -> Observation {
    let (reason, why) = match failed.cause {
        Cause::Killed => (Denial::Killed, "killed by a seccomp filter (SIGSYS)"),
        _ if failed.is_absent() => (Denial::Absent, "not visible in the sandbox"),
        Cause::Errno(Errno::EROFS) => (Denial::Refused, "the mount is read-only"),
        Cause::Errno(Errno::EACCES) => (Denial::Refused, "permission denied"),
        _ if failed.may_be_filter() => {
            (Denial::Refused, "refused by a seccomp filter or the kernel")
        }
        _ => return obstacle(failed, doing),
    };
    traced(Observation::denied(reason, format!("{doing}: {why}")), failed)
}

/// Interprets a failed step in reaching a file. ENOENT and EACCES are denials, but a seccomp filter
/// on `stat` or `read` says nothing about the file.
pub fn lookup(failed: Failed, doing: &str) -> Observation {
    if failed.may_be_filter() && failed.call != "openat" {
        obstacle(failed, doing)
    } else {
        refusal(failed, doing)
    }
}

/// Gives a denial if the errno means that there is no route to the address.
pub fn no_route(failed: Failed, doing: &str) -> Option<Observation> {
    let errnos =
        [Errno::ENETUNREACH, Errno::EHOSTUNREACH, Errno::EADDRNOTAVAIL, Errno::EAFNOSUPPORT];
    let denial = || Observation::denied(Denial::NoRoute, format!("{doing}: no route"));
    errnos.contains(&failed.errno()?).then(|| traced(denial(), failed))
}

/// Interprets the failure to open a socket, or to connect it.
#[doc(hidden)]
pub fn socket(failed: Failed, doing: &str) -> Observation {
    let (reason, why) = match failed.errno() {
        Some(Errno::ECONNREFUSED) => (Denial::Refused, "the connection was refused"),
        Some(Errno::EAFNOSUPPORT | Errno::EPROTONOSUPPORT | Errno::ESOCKTNOSUPPORT) => {
            (Denial::Unimplemented, "the socket type is not supported")
        }
        _ if ["poll", "getsockopt"].contains(&failed.call) => {
            return obstacle(failed, doing);
        }
        _ => {
            return no_route(failed, doing).unwrap_or_else(|| refusal(failed, doing));
        }
    };
    traced(Observation::denied(reason, format!("{doing}: {why}")), failed)
}

/// Gives `unknown` for a system call that only prepared for the one under test.
pub fn obstacle(failed: Failed, doing: &str) -> Observation {
    traced(Observation::unknown(format!("could not try {doing}: {failed}")), failed)
}

pub fn traced(mut observation: Observation, failed: Failed) -> Observation {
    observation.trace.errno = failed.errno().map(|errno| format!("{errno:?}"));
    observation.call(failed.call)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refusal_of_the_ability_itself_denies() {
        let denies = |judge: fn(Failed, &str) -> Observation, call, errno| {
            judge(Failed::new(call, errno), "reading").is_denied()
        };
        assert!(denies(refusal, "openat", Errno::EPERM));
        assert!(denies(lookup, "newfstatat", Errno::ENOENT));
        assert!(!denies(lookup, "newfstatat", Errno::EPERM));
        assert!(!denies(obstacle, "pipe", Errno::EACCES));
        for shortage in [Errno::EMFILE, Errno::ENOMEM, Errno::ENOSPC, Errno::EAGAIN, Errno::EIO] {
            assert!(!denies(refusal, "openat", shortage), "{shortage}");
        }
    }

    #[test]
    fn a_timeout_is_not_a_missing_route() {
        let judge = |errno| no_route(Failed::new("connect", errno), "connecting");
        assert!(judge(Errno::ENETUNREACH).is_some_and(|seen| seen.is_denied()));
        assert!(judge(Errno::ETIMEDOUT).is_none());
    }
}
