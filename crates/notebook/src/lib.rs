//! Has a Jupyter kernel, or a tool of an MCP server, run code. It knows nothing of audits.
#![doc(hidden)]

mod jupyter;
mod mcp;

use std::{pin::pin, time::Duration};

use tokio::{runtime::Runtime, sync::mpsc};

pub use self::{
    jupyter::Kernel,
    mcp::{Server, ToolChoice},
};

const TICK: Duration = Duration::from_millis(20);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The listener said to stop.
    #[error("the call was given up")]
    GivenUp,
    /// What the user named cannot be used.
    #[error("{0}")]
    Usage(String),
    /// The cause may quote the other side.
    #[error("{what}: {cause}")]
    Failed { what: String, cause: String },
}

/// Gets output as it comes, and an empty text many times a second. `false` gives the call up.
pub type Listener<'a> = &'a mut dyn FnMut(&str) -> bool;

pub trait Client: Send {
    fn run(&mut self, code: &str, listener: Listener) -> Result<(), Error>;
}

fn failed(doing: &str) -> impl Fn(&dyn std::fmt::Display) -> Error {
    move |error| Error::Failed { what: format!("could not {doing}"), cause: error.to_string() }
}

fn runtime() -> Result<Runtime, Error> {
    let built = tokio::runtime::Builder::new_current_thread().enable_all().build();
    built.map_err(|error| failed("start an event loop")(&error))
}

/// Runs a call, and passes what it prints to the listener.
fn drive<T>(
    runtime: &Runtime,
    listener: Listener,
    call: impl AsyncFnOnce(&dyn Fn(String)) -> Result<T, Error>,
) -> Result<T, Error> {
    let (sender, mut printed) = mpsc::unbounded_channel();
    let output = |text| _ = sender.send(text);
    runtime.block_on(async {
        let mut call = pin!(call(&output));
        loop {
            let result = tokio::time::timeout(TICK, &mut call).await;
            let text = String::from_iter(std::iter::from_fn(|| printed.try_recv().ok()));
            match (result, listener(&text)) {
                (Ok(result), _) => return result,
                (Err(_), false) => return Err(Error::GivenUp),
                (Err(_), true) => {}
            }
        }
    })
}
