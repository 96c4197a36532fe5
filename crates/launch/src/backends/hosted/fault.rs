//! Why a snippet gave no results.

use sandaudit_model::{packed::Sign, quota::Excess};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HostedFault {
    #[error("the probe cannot fit in parts of {most} bytes: a part needs at least {least}")]
    TooSmall { most: usize, least: usize },
    #[error("the output holds nothing of this snippet's")]
    Silent,
    #[error("the output is that of another snippet than this ticket's")]
    Stranger,
    #[error(
        "the output is cut: {missing} of its {count} lines are missing, the first being line {first}"
    )]
    Cut { first: usize, missing: usize, count: usize },
    #[error("the output was altered, or holds more than one run")]
    Altered,
    #[error("the output is not whole: page {0} was never fetched")]
    Unfetched(String),
    #[error("the probe started, but the output ends before its results")]
    Unfinished,
    #[error("the probe has not run: part {0} is next")]
    Waiting(String),
    #[error("the probe has not run: a part was repeated, and part {0} is next")]
    Repeated(String),
    #[error("the probe has not run: a part came out of order, and part {0} is next")]
    Early(String),
    #[error("part {0} was cut or altered on its way into the sandbox")]
    Damaged(String),
    #[error("the parts did not add up to the probe, and were removed")]
    Corrupt,
    #[error(
        "nothing of an earlier call was in the sandbox: if it keeps no files between calls, what takes more than one call cannot fit; if it is one of a pool, another may still hold a part"
    )]
    Forgotten,
    #[error("the sandbox is {0}, and the probe is not for that system or architecture")]
    Foreign(String),
    #[error("the sandbox lacks `{0}`, which the snippet needs")]
    Lacks(String),
    #[error("no temporary directory in the sandbox can be written and allows programs to run")]
    Nowhere,
    #[error("the sandbox's temporary directory has no room for the probe")]
    Full,
    #[error("the sandbox forbids running a delivered program")]
    Forbidden,
    #[error("the probe died (exit status {0})")]
    Died(String),
    #[error("the command ended ({0}) without running the code on its standard input")]
    Deaf(String),
    #[error(transparent)]
    Excess(#[from] Excess),
    #[error("{0}")]
    Unanswered(String),
    #[error("the runtime ended ({0}) without starting the probe's module")]
    Unloaded(String),
    #[error("the runtime ended the probe ({0}) before it had answered")]
    Trapped(String),
    #[error("the output is cut, and this probe cannot print it in pages")]
    Unpaged,
    #[error("the source probe is {size} bytes with its orders, and --max-bytes is {most}")]
    Unsplit { size: usize, most: usize },
}

impl HostedFault {
    /// What to try next.
    pub(crate) fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::Silent => {
                "pass what the last part printed; code that is cut on its way in prints nothing"
            }
            Self::Stranger => "use the ticket that was written together with that snippet",
            Self::Cut { .. } => "if the sandbox cuts its output, pass a smaller --max-output",
            Self::Unfetched(_) => {
                "run the snippet's `more` until it asks for no more, and pass every output"
            }
            Self::Unfinished => "one call must be allowed 30 seconds, and all of its output kept",
            Self::Forgotten => {
                "use one session for all calls; or leave out --max-bytes and raise --max-output, so that one call does"
            }
            Self::Foreign(system) if system.starts_with("Emscripten") => {
                "Pyodide runs no native code: pass --source-only"
            }
            Self::Unloaded(_) => {
                "put {probe} where the module goes; the runtime must have WASI, call `_start` and pass on its standard output"
            }
            Self::Trapped(_) => {
                "a bound on time, fuel or memory may be too tight for the probe: raise it for the audit, or walk less with --walk-limit"
            }
            Self::Unanswered(_) => {
                "see that the kernel is running, or that the command starts an MCP server on its standard input and output"
            }
            Self::Unpaged => "let the sandbox print more, or select fewer checks with --only",
            Self::Foreign(_) => "use a sandaudit that was built for the sandbox's architecture",
            Self::Lacks(_) => "if the sandbox has Python, use --lang python",
            Self::Nowhere | Self::Forbidden => {
                "do not loosen it: with --lang python, --source-only asks what Python itself can"
            }
            Self::Deaf(_) => {
                "check --lang and --max-bytes, and that the command passes its input on, as `docker run -i` does"
            }
            _ => return None,
        })
    }

    /// What it means if this is the last that a snippet said.
    pub(super) fn after(sign: Sign, value: &str) -> Option<Self> {
        let value = value.to_owned();
        Some(match sign {
            Sign::Next => Self::Waiting(value),
            Sign::Repeated => Self::Repeated(value),
            Sign::Early => Self::Early(value),
            Sign::Damaged => Self::Damaged(value),
            Sign::Forgotten => Self::Forgotten,
            Sign::Foreign => Self::Foreign(value),
            Sign::Lacks => Self::Lacks(value),
            Sign::Nowhere => Self::Nowhere,
            Sign::Full => Self::Full,
            Sign::Corrupt => Self::Corrupt,
            Sign::Forbidden => Self::Forbidden,
            Sign::Started | Sign::Listening => Self::Unfinished,
            Sign::Died => Self::Died(value),
            Sign::More => Self::Unfetched(value),
            Sign::System | Sign::Architecture | Sign::Boot | Sign::Removed => return None,
        })
    }
}
