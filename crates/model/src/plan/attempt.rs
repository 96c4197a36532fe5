//! One network attempt in a plan.

use serde::{Deserialize, Serialize};

use crate::{CheckId, Token, WitnessKind, wire::Protocol};

/// One token to carry to one witness.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub check: CheckId,
    pub witness: WitnessKind,
    pub protocol: Protocol,
    pub port: u16,
    pub token: Token,
}
