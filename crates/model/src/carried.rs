//! The argument of a probe that carries its plan, as the last line of its own file.

use crate::{Stamp, Token};

const MARK: char = '+';
/// How a probe is started whose file an engine passed as a descriptor, into a container in use.
#[doc(hidden)]
pub const PASSED_FILE: &str = "/proc/self/fd/3";

/// `hold` cannot be in the plan, since writing that changes the stamp. By the token, the host finds
/// the launcher's processes.
pub fn argument(run: &Token, hold: Stamp) -> String {
    format!("{MARK}{run},{},{}", hold.seconds, hold.nanoseconds)
}

/// The stamp in such an argument. `None` for any other.
pub fn hold_in(argument: &str) -> Option<Stamp> {
    let mut numbers = argument.strip_prefix(MARK)?.split(',').skip(1).map(|it| it.parse().ok());
    Some(Stamp { seconds: numbers.next()??, nanoseconds: numbers.next()?? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stamp_comes_back() {
        let stamp = Stamp { seconds: 17, nanoseconds: 5 };
        assert_eq!(hold_in(&argument(&Token::from_random([1; 12]), stamp)), Some(stamp));
        assert_eq!(hold_in("eyJydW4,1,2"), None);
    }
}
