//! Random names that can be recognised in any protocol's bytes.

use std::fmt;

use serde::{Deserialize, Serialize};

const PREFIX: &str = "sdt";
const LENGTH: usize = PREFIX.len() + 24;

/// `sdt` and 24 hexadecimal digits: valid as a DNS label, a file name and a URL path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Token(String);

impl Token {
    pub fn from_random(bytes: [u8; 12]) -> Self {
        Self(bytes.iter().fold(PREFIX.to_owned(), |text, byte| format!("{text}{byte:02x}")))
    }

    /// The first token in `bytes`. Case is ignored, since resolvers scramble it.
    pub fn find(bytes: &[u8]) -> Option<Self> {
        bytes.windows(LENGTH).find_map(Self::exactly)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// As much of the token as the kernel keeps of a process's name.
    pub fn process_name(&self) -> &str {
        &self.0[..15]
    }

    /// Enough of the token to mark a short line.
    pub fn tag(&self) -> &str {
        &self.0[..11]
    }

    /// The name of the directory that a program is piped into for this run.
    pub fn folder_name(&self) -> String {
        format!("sandaudit-{self}")
    }

    fn exactly(bytes: &[u8]) -> Option<Self> {
        let (prefix, digits) = bytes.split_at_checked(PREFIX.len())?;
        let valid = bytes.len() == LENGTH
            && prefix.eq_ignore_ascii_case(PREFIX.as_bytes())
            && digits.iter().all(u8::is_ascii_hexdigit);
        valid.then(|| Self(String::from_utf8_lossy(bytes).to_ascii_lowercase()))
    }
}

impl TryFrom<String> for Token {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::exactly(text.as_bytes()).ok_or("not a token")
    }
}

impl fmt::Display for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_found_whatever_its_case_and_only_whole() {
        let token = Token::from_random([0xab; 12]);
        let query = format!("\x1b{}\x07witness", token.as_str().to_uppercase());
        assert_eq!(Token::find(query.as_bytes()), Some(token.clone()));
        assert_eq!(Token::find(&token.as_str().as_bytes()[..26]), None);
    }
}
