//! The targets `jupyter` and `mcp`: how they are named, and connecting to them.

use std::{
    io::Read,
    path::PathBuf,
    process::Stdio,
    sync::{Arc, Mutex},
};

use sandaudit_model::text;
use sandaudit_notebook::{Kernel, Listener, Server, ToolChoice};

use super::{
    Language,
    channel::{Channel, Connection, attend},
    words::split_off_options,
};
use crate::{
    Error, HostedFault, Result, TargetKind,
    backends::options,
    process::{executor::Executor, session::Session},
};

const MAX_FILE: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub(super) enum Service {
    Jupyter(PathBuf),
    Mcp(ToolChoice),
}

#[derive(clap::Args)]
pub(in crate::backends) struct McpOptions {
    /// The tool that runs code
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Its parameter that takes the code [default: the one that it requires, or `code`]
    #[arg(long, value_name = "NAME")]
    parameter: Option<String>,
    /// Another argument for the tool. May be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    with: Vec<String>,
}

impl Service {
    pub fn jupyter(words: &[String]) -> Result<Self> {
        let [file] = words else {
            return Err(Error::Usage("`jupyter` needs one kernel's connection file, which `%connect_info` or `jupyter --runtime-dir` leads to".into()));
        };
        Ok(Self::Jupyter(file.into()))
    }

    /// Also gives the server's command.
    pub fn mcp(words: &[String]) -> Result<(Self, &[String])> {
        let (own, command) = split_off_options(words);
        let McpOptions { tool, parameter, with } = options::parse(TargetKind::Mcp, own)?;
        let pair =
            |word: &String| word.split_once('=').map(|(name, value)| (name.into(), value.into()));
        let others = with.iter().map(pair).collect::<Option<_>>();
        let others =
            others.ok_or_else(|| Error::Usage("`mcp` takes NAME=VALUE after --with".into()))?;
        if command.is_empty() {
            return Err(Error::Usage("`mcp` needs, after `--`, the command that starts the server on its standard input and output".into()));
        }
        Ok((Self::Mcp(ToolChoice { name: tool, parameter, others }), command))
    }

    pub fn hint(&self, error: &Error) -> Option<&'static str> {
        Some(match (self, error) {
            (Self::Jupyter(_), Error::Hung { .. }) => {
                "a kernel ignores a wrong key, and answers nothing while it runs a cell; if it is only slow, raise --timeout"
            }
            (Self::Mcp(_), Error::Runner { fault: HostedFault::Deaf(_), .. }) => {
                "the tool must run the code and return what it prints: check --lang, --parameter and --with"
            }
            _ => return None,
        })
    }

    /// Also gives the language that it runs, if that is one that a probe can go in.
    pub fn connect(
        &self,
        executor: Executor,
        words: &[String],
    ) -> Result<(Channel, Option<Language>)> {
        let (deaf, during) = (&mut |_: super::Heard| Ok(false), "before it answered");
        let (connection, language) = match self {
            Self::Jupyter(path) => {
                let unfit = |why: &dyn std::fmt::Display| {
                    Error::Usage(format!("could not use {}: {why}", path.display()))
                };
                let read = executor.on_path(path, |path| {
                    let mut bytes = Vec::new();
                    std::fs::File::open(path)?.take(MAX_FILE).read_to_end(&mut bytes).map(|_| bytes)
                })?;
                let file =
                    text::decode(&read.map_err(|why| unfit(&why))?).map_err(|why| unfit(&why))?;
                let connect = |listener: Listener| Kernel::connect(&file, listener);
                let (kernel, _) = attend(executor, &mut None, during, deaf, connect).map_err(
                    |error| match error {
                        Error::Usage(why) => unfit(&why),
                        other => other,
                    },
                )?;
                let language = match kernel.language.as_str() {
                    "python" => Some(Language::Python),
                    "bash" => Some(Language::Sh),
                    "javascript" | "typescript" => Some(Language::Js),
                    _ => None,
                };
                (Connection { client: Box::new(kernel), server: None }, language)
            }
            Self::Mcp(choice) => {
                let mut command = std::process::Command::new(&words[0]);
                command.args(&words[1..]).stdin(Stdio::piped()).stderr(Stdio::piped());
                let (session, input, output) = Session::start_server(&mut command)?;
                let (mut server, connect) = (Some(session), |listener: Listener| {
                    Server::connect(input, output, choice, listener)
                });
                let (client, _) = attend(executor, &mut server, during, deaf, connect)?;
                (Connection { client: Box::new(client), server }, Some(Language::Python))
            }
        };
        Ok((Channel::Connected(Arc::new(Mutex::new(connection))), language))
    }
}
