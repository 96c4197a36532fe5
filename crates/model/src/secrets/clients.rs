//! Passwords that a client's own syntax marks, with no telling name beside them.

use super::{
    assignments::{self, Key, is_secret_value},
    formats::{self, Authority},
    placeholders::position,
    rigor::Rigor,
    shapes::run,
};

const LOGIN: &str = "a password on a command line";
const DATA_SOURCE: &str = "a connection string with a secret";
/// How far a password may be from the word that marks it.
const REACH: usize = 400;

/// The kind of the secret that the word at `start..end` marks.
pub(super) fn secret_at(
    text: &[u8],
    start: usize,
    end: usize,
    rigor: Rigor,
) -> Option<&'static str> {
    let (before, after) = (&text[start.saturating_sub(REACH)..start], &text[end..]);
    let after = &after[..after.len().min(REACH)];
    let (value, key, kind) = match &text[start..end] {
        b"tcp" | b"unix" if after.starts_with(b"(") => {
            (in_data_source(before)?, Key::Password, DATA_SOURCE)
        }
        b"curl" => {
            let login = [" -u ", " --user ", " -u"].iter().find_map(|it| argument(after, it))?;
            (&login[position(login, ":")? + 1..], Key::Password, LOGIN)
        }
        b"mysql" | b"mysqladmin" | b"mysqldump" | b"mariadb" => {
            (argument(after, " -p")?, Key::Password, LOGIN)
        }
        b"sshpass" => (argument(after, " -p ")?, Key::Password, LOGIN),
        b"redis-cli" => (argument(after, " -a ")?, Key::Password, LOGIN),
        b"variable" => {
            let (key, value) = terraform_default(after)?;
            (value, key, assignments::NAMED)
        }
        [.., b'r' | b'R', b'o' | b'O', b'x' | b'X', b'y' | b'Y'] => {
            let value = &after[run(after, |byte| b" \t=:\"'".contains(&byte)).len()..];
            (Authority::parse(value)?.password?, Key::Password, formats::URL)
        }
        _ => return None,
    };
    // The syntax says as much as a setting's name does, also in a script.
    is_secret_value(value, key, rigor.min(Rigor::Settings)).then_some(kind)
}

/// Go's MySQL driver takes `USER:PASSWORD@tcp(HOST)/DATABASE`.
fn in_data_source(before: &[u8]) -> Option<&[u8]> {
    let is_outside = |byte: &u8| !byte.is_ascii_graphic() || b"\"'`".contains(byte);
    let login = before.strip_suffix(b"@")?.rsplit(is_outside).next()?;
    Some(&login[position(login, ":")? + 1..])
}

/// The word that follows an option in the rest of a command, without its quotes.
fn argument<'a>(rest: &'a [u8], option: &str) -> Option<&'a [u8]> {
    let ends = |at: &usize| match rest[*at] {
        b'\n' => !rest[..*at].trim_ascii_end().ends_with(b"\\"),
        _ => rest[*at..].starts_with(b" | ") || rest[*at..].starts_with(b" && "),
    };
    let command = &rest[..(0..rest.len()).find(ends).unwrap_or(rest.len())];
    match &command[position(command, option)? + option.len()..] {
        [quote @ (b'"' | b'\''), inner @ ..] => inner.split(|byte| byte == quote).next(),
        word => Some(run(word, |byte| byte.is_ascii_graphic() && !b"\"'`;".contains(&byte))),
    }
}

/// Reads `"NAME" { … default = "VALUE" … }`.
fn terraform_default(rest: &[u8]) -> Option<(Key, &[u8])> {
    let name = run(rest.strip_prefix(b" \"")?, |byte| byte != b'"');
    let block = &rest[..position(rest, "}").unwrap_or(rest.len())];
    let mut values = block.split(|byte| b"\n{".contains(byte)).filter_map(|line| {
        let assigned = line.trim_ascii_start().strip_prefix(b"default")?.trim_ascii_start();
        assigned.strip_prefix(b"=")?.trim_ascii_start().strip_prefix(b"\"")
    });
    let value = run(values.next()?, |byte| byte != b'"');
    Some((assignments::key(name, Rigor::Settings)?, value))
}
