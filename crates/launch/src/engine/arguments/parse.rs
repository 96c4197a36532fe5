//! Splits the arguments of `run` into options, image and command.

use super::{RunArguments, SHORT_SWITCHES, SWITCHES, is_known, is_off, mistakes};
use crate::{Error, Result};

impl RunArguments {
    pub fn parse(arguments: &[String]) -> Result<Self> {
        mistakes::check_start(arguments)?;
        let mut rest = arguments.iter().map(String::as_str);
        let mut options = Vec::new();
        let image = loop {
            let argument = match rest.next() {
                None => return Err(mistakes::no_image(&options)),
                Some("--") => continue,
                Some(image) if !image.starts_with('-') => break image.to_owned(),
                Some(option) => option,
            };
            let (name, value) = if argument.starts_with("--") {
                let (name, value) =
                    argument.split_once('=').map_or((argument, None), |(a, b)| (a, Some(b)));
                if SWITCHES.lines().any(|switch| switch == name) {
                    options.push((name.to_owned(), value.map(str::to_owned)));
                    continue;
                }
                (name.to_owned(), value)
            } else {
                let valued = argument[1..].trim_start_matches(|it| SHORT_SWITCHES.contains(it));
                let switches = argument[1..argument.len() - valued.len()].chars();
                options.extend(switches.map(|letter| (format!("-{letter}"), None)));
                // Of `-P=false`, only `-P` would be passed on.
                if valued.strip_prefix('=').is_some_and(is_off) && argument.len() > valued.len() + 1
                {
                    let off = options.pop();
                    options.retain(|it| Some(it) != off.as_ref());
                }
                let mut letters = valued.chars();
                let Some(letter) = letters.next().filter(|letter| *letter != '=') else { continue };
                let attached = letters.as_str();
                (
                    format!("-{letter}"),
                    Some(attached.strip_prefix('=').unwrap_or(attached))
                        .filter(|it| !it.is_empty()),
                )
            };
            let Some(value) = value.or_else(|| rest.next()) else {
                if !is_known(&name) {
                    return Err(mistakes::no_image(&[(name, None)]));
                }
                return Err(Error::Usage(format!("`{name}` needs a value, and no image is named")));
            };
            options.push((name, Some(value.to_owned())));
        };
        let parsed = Self { options, image, command: rest.map(str::to_owned).collect() };
        mistakes::check_options(&parsed)?;
        Ok(parsed)
    }
}

#[cfg(test)]
mod tests {
    use super::{super::Verb, *};

    fn parse(line: &str) -> Result<RunArguments> {
        RunArguments::parse(&line.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
    }

    #[test]
    fn a_short_switch_that_is_off_stays_off() {
        let words = ["-P", "-iP=false", "-t=true", "image"].map(String::from);
        assert_eq!(RunArguments::parse(&words).unwrap().options(Verb::Create), ["-i", "-t"]);
    }

    #[test]
    fn the_image_is_found_behind_every_spelling_of_an_option() {
        let line = "--rm -dit --name web -eA=b -m 1g -tu=7 --read-only --network none --init=false app sh -c x";
        let parsed = parse(line).unwrap();
        assert_eq!((parsed.image.as_str(), parsed.command.len()), ("app", 3));
        let kept = "-i -t -e A=b -m 1g -t -u 7 --read-only --network=none --init=false";
        assert_eq!(parsed.options(Verb::Create).join(" "), kept);
    }

    #[test]
    fn mistakes_are_named() {
        let message = |line| parse(line).unwrap_err().to_string();
        assert!(message("--network none").contains("no image"));
        assert!(message("--memory").contains("`--memory` needs a value"));
        assert!(message("run --rm app").contains("leave out `run`"));
    }
}
