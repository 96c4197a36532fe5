//! A remote witness, saved so that another process can read its receipts.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::{Source, Witness};
use crate::{
    Error, Key, Offer,
    log::Mark,
    remote::{self, ControlClient},
};

/// What is needed to reconnect to a witness, except the key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bookmark {
    control: SocketAddr,
    pub has_key: bool,
    offer: Offer,
    is_on_this_host: bool,
    since: Mark,
}

impl Witness {
    /// Saves a remote witness. `None` for a local one, which ends with its process.
    pub fn bookmark(&self) -> Option<Bookmark> {
        let Source::Remote(line) = &self.source else { return None };
        Some(Bookmark {
            control: line.address,
            has_key: line.key.is_some(),
            offer: self.offer.clone(),
            is_on_this_host: self.is_on_this_host,
            since: self.since.clone(),
        })
    }

    /// Reconnects. Only a disagreement about the key is an error: a witness that has stopped,
    /// restarted or lost its log since will be unsure of every silence.
    pub fn resume(bookmark: Bookmark, key: Option<&Key>) -> Result<Self, Error> {
        let Bookmark { control, offer, is_on_this_host, since, .. } = bookmark;
        let line = ControlClient { address: control, key: key.cloned() };
        if let Some(fault) = line.describe().err().as_ref().and_then(remote::key_fault) {
            return Err(Error::Key { witness: control.to_string(), fault });
        }
        Ok(Self {
            offer,
            is_on_this_host,
            source: Source::Remote(line),
            sockets: Vec::new(),
            since,
        })
    }
}
