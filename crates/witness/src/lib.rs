//! The outside half of an audit. A token that arrives here is the proof that it left the sandbox,
//! whatever the sandbox's kernel told the sender.

mod answers;
mod connection_limit;
mod control;
mod decoys;
mod endpoint;
mod key;
mod listeners;
mod log;
mod origin;
mod own_sockets;
#[doc(hidden)]
pub mod parsers;
mod rates;
mod receipts;
mod remote;
mod server;
mod zone;

pub use control::is_answering;
pub use decoys::PlantedDecoys;
pub use endpoint::{Endpoint, Offer, real_endpoints};
pub use key::{BadKey, Key, KeyFault};
pub use log::Arrival;
#[doc(hidden)]
pub use own_sockets::is_own_socket;
pub use receipts::{Bookmark, Controls, Finding, Testimony, Witness};
pub use remote::DEFAULT_CONTROL_PORT;
use sandaudit_model::Token;
pub use server::{Server, Settings, Skipped};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the witness could not {step}: {source}")]
    Step { step: String, source: std::io::Error },
    #[error("`{0}` is not a DNS zone: use labels of letters, digits and hyphens, joined by dots")]
    Zone(String),
    #[error("the witness at {witness} cannot be used: {fault}")]
    Key { witness: String, fault: KeyFault },
}

impl Error {
    fn during(step: impl Into<String>) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Step { step: step.into(), source }
    }
}

/// Makes a random token. Panics if `getrandom` fails.
pub fn fresh_token() -> Token {
    let mut bytes = [0; 12];
    getrandom::fill(&mut bytes).expect("the system gives random numbers");
    Token::from_random(bytes)
}
