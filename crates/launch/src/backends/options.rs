//! Parses a target's own options with clap, whose errors would repeat values that may be secrets.

use clap::{
    Arg, Args, Command,
    builder::NonEmptyStringValueParser,
    error::{ContextKind, ErrorKind},
};

use crate::{Error, Result, TargetKind};

/// Options may stand anywhere among the words, a `--` means nothing, and the last of a repeat wins.
pub(crate) fn parse<T: Args>(kind: TargetKind, words: &[String]) -> Result<T> {
    parse_with(kind, words.iter().filter(|word| *word != "--"), |it| it.args_override_self(true))
}

pub(crate) fn parse_with<'a, T: Args>(
    kind: TargetKind,
    words: impl IntoIterator<Item = &'a String>,
    adjust: fn(Command) -> Command,
) -> Result<T> {
    // As in getopt, the word after an option is its value, whatever it starts with.
    let takes_any_word = |option: Arg| match option.get_action().takes_values() {
        true if option.is_positional() => option,
        true if option.get_possible_values().is_empty() => {
            option.allow_hyphen_values(true).value_parser(NonEmptyStringValueParser::new())
        }
        _ => option,
    };
    let command = Command::new(kind.name()).no_binary_name(true).disable_help_flag(true);
    let mut command = adjust(T::augment_args(command).mut_args(takes_any_word));
    let parsed = command.try_get_matches_from_mut(words).and_then(|it| T::from_arg_matches(&it));
    parsed.map_err(|error| Error::Usage(format!("`{kind}` {}", complaint(&command, &error))))
}

fn complaint(command: &Command, error: &clap::Error) -> String {
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let (named, choices) = (context(ContextKind::InvalidArg), context(ContextKind::ValidValue));
    let name = named.split([' ', '=']).next().unwrap_or_default().escape_default();
    match error.kind() {
        ErrorKind::UnknownArgument => {
            let flag = |option: &Arg| {
                let long = option.get_long().map(|name| format!("--{name}"));
                long.or(option.get_short().map(|letter| format!("-{letter}")))
            };
            let all: Vec<String> = command.get_arguments().filter_map(flag).collect();
            format!("has no option `{name}`; it takes {}", all.join(", "))
        }
        ErrorKind::ArgumentConflict => format!("takes {name} only once"),
        ErrorKind::TooManyValues => format!("takes no value after {name}"),
        _ if choices.is_empty() => format!("needs a value after {name}"),
        _ => format!("takes {} after {name}", choices.replace(", ", " or ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Args)]
    struct Options {
        #[arg(long, short)]
        user: Option<String>,
        #[arg(long, short)]
        env: Vec<String>,
        #[arg(long, value_parser = ["a", "b"])]
        mode: Option<String>,
        operands: Vec<String>,
    }

    fn options(line: &str) -> Result<Options> {
        parse(TargetKind::Container, &shell_words::split(line).unwrap())
    }

    #[test]
    fn options_stand_anywhere_in_any_spelling() {
        let parsed = options("-u7 web -- --env=A=b -e -C=d -u=8").unwrap();
        assert_eq!((parsed.user.as_deref(), parsed.mode), (Some("8"), None));
        assert_eq!([parsed.env, parsed.operands].concat(), ["A=b", "-C=d", "web"]);
    }

    #[test]
    fn a_mistake_is_named_without_its_value() {
        for (line, expected) in [
            ("--key=invented", "has no option `--key`; it takes --user, --env, --mode"),
            ("-kinvented", "has no option `-k`; it takes --user, --env, --mode"),
            ("web -u", "needs a value after --user"),
            ("web --user=", "needs a value after --user"),
            ("--mode invented", "takes a or b after --mode"),
        ] {
            assert_eq!(options(line).unwrap_err().to_string(), format!("`container` {expected}"));
        }
    }
}
