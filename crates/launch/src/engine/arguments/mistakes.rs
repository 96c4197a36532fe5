//! Arguments of `run` that cannot be launched as they are written.

use super::{RunArguments, is_known};
use crate::{Error, Result};

/// What comes before `run` in a line that was pasted from a shell.
const BEFORE_RUN: [&str; 12] = [
    "$",
    "command",
    "container",
    "doas",
    "docker",
    "env",
    "exec",
    "nerdctl",
    "podman",
    "sudo",
    "time",
    "timeout",
];
/// Podman takes these after `run` too, but the audit's other commands would go without them.
const OF_THE_CONNECTION: [&str; 6] =
    ["--connection", "--identity", "--remote", "--root", "--runroot", "--url"];
/// The engine's client gets no standard input.
const STANDARD_INPUT: [&str; 3] = ["/dev/fd/0", "/dev/stdin", "/proc/self/fd/0"];

/// Refuses words that begin with the command itself, such as `sudo docker run`.
pub(super) fn check_start(words: &[String]) -> Result<()> {
    let [first, rest @ ..] = words else { return Ok(()) };
    if first.split_whitespace().skip(1).any(|word| word == "run") && !first.starts_with('-') {
        return Err(Error::Usage("give only what follows `run`, with no quotes around it".into()));
    }
    let has_verb = rest.iter().any(|word| word == "run" || word == "create");
    let is_assignment = !first.starts_with('-') && first.contains('=');
    let is_program = BEFORE_RUN.contains(&&**first)
        || first.ends_with("/bin/docker")
        || first.ends_with("/bin/podman");
    let message = match first.as_str() {
        word @ ("run" | "docker" | "podman") if !rest.is_empty() && !has_verb => {
            format!("leave out `{word}`: give only what follows `run`")
        }
        "run" if has_verb => "leave out `run`: give only what follows `run`".into(),
        word @ ("sudo" | "doas") if has_verb => format!(
            "leave out `{word} ... run`: give only what follows `run`, and put `{word}` before `sandaudit`"
        ),
        _ if has_verb && is_assignment => {
            "give only what follows `run`, and set variables before `sandaudit`".into()
        }
        word if has_verb && is_program => {
            format!("leave out `{word} ... run`: give only what follows `run`")
        }
        _ => return Ok(()),
    };
    Err(Error::Usage(message))
}

/// `options` are those that the words held.
pub(super) fn no_image(options: &[(String, Option<String>)]) -> Error {
    let unknown = options.iter().map(|it| &it.0).find(|name| !is_known(name));
    Error::Usage(match (unknown, options.last()) {
        (Some(name), _) if let Some((name, _)) = name.split_once(char::is_whitespace) => format!(
            "`{name}` and what follows it are one word: leave out the quotes around them",
            name = name.escape_default()
        ),
        (Some(name), _) => format!(
            "`{name}` is no option of `run` that sandaudit knows. If it is a new switch, write `{name}=true`",
            name = name.escape_default()
        ),
        (None, Some((name, Some(_)))) => {
            format!("no image is named: the last word is the value of `{name}`")
        }
        _ => "no image is named: give the arguments of `run` after `--`".into(),
    })
}

pub(super) fn check_options(arguments: &RunArguments) -> Result<()> {
    let message = if arguments.has("--rootfs") && !arguments.image.ends_with(":O") {
        "the engine would leave mount points in a `--rootfs` directory: add `:O` to it".into()
    } else if arguments.value(&["--pod"]).is_some_and(|pod| pod.starts_with("new:")) {
        "`--pod new:` would leave a pod behind: create it first, and name it".into()
    } else if let Some(name) = OF_THE_CONNECTION.iter().find(|name| arguments.has(name)) {
        format!(
            "`{name}` would reach only one of the audit's commands: choose the engine with \
             CONTAINER_HOST, CONTAINER_CONNECTION or CONTAINERS_STORAGE_CONF"
        )
    } else if arguments.files().any(|file| STANDARD_INPUT.contains(&file)) {
        "the engine does not get the audit's standard input: give --env-file or --label-file a file"
            .into()
    } else {
        return Ok(());
    };
    Err(Error::Usage(message))
}
