//! The levels of the search for secrets.

/// How much it takes to count as a secret. Each asks for more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rigor {
    /// In a variable, any value that is named as a secret and is no placeholder.
    Variable,
    /// The same in a file that is made for logins, such as `.env`, less the likes of `postgres`.
    Login,
    /// In other settings, a value that is generated or looks like a password.
    Settings,
    /// In code and prose, only a generated value.
    Text,
    /// In a dependency's code and in binary data, only tokens, private keys and URLs.
    Strict,
}
