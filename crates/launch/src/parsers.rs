//! Private parsers, for the property tests and the fuzzer. No part of the API.

use std::net::IpAddr;

use crate::Installed;

pub fn local_addresses(fib_trie: &str) -> Vec<IpAddr> {
    crate::view::inbound::local_addresses(fib_trie)
}

pub fn runtime_version(name: &str, printed: &str) -> Option<Installed> {
    crate::engine::versions::by_version(name, printed)
}
