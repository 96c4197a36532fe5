//! What may be shown of a command line: the names of options, and the values of the harmless ones.

use super::{
    HIDDEN,
    names::{is_path, is_variable_name, shown_name},
    naming::is_secret_name,
    values, words,
};
use crate::{portable::Program, sandboxes::Sandbox};

const OPTIONS: &str = include_str!("options.txt");
/// Programs that run another one.
const WRAPPERS: &str = "bash chroot dash doas env landrun nice nsenter prlimit python3 runuser setpriv \
    setsid sh strace sudo timeout unshare";
const SUBCOMMANDS: &str = "compose config container create exec image info inspect kill ls network ps \
    rm run start version volume";
const PLACEHOLDERS: [&str; 2] = ["{probe}", "{plan}"];
/// As in `kubectl delete pod NAME`.
const KUBECTL_OPERANDS: usize = 3;

/// What a list of arguments is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// The options of `docker run`, an image, and perhaps a command.
    Run,
    /// A program and its arguments.
    Program,
    /// The options and operands of a target such as `compose` or `k8s`.
    Target,
}

/// Where a command line is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It may fail, so any word may be in the wrong place.
    Log,
    /// It has run, so its image, network and the like exist. [`Syntax::Run`] must end at the image.
    Report,
    /// The same, and it is meant to be run again.
    Rerun,
}

/// Whose options are being read.
#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Owner {
    Engine,
    Target,
    Kubectl,
    Bwrap,
    /// Deno, Node, or a WebAssembly runtime.
    Runtime,
    Other,
}

/// What follows an option. See `options.txt`.
#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Takes {
    Switch,
    Setting,
    Reference,
    Program,
    Pair,
    Variable,
    Setenv,
}

impl Owner {
    fn of(program: &str) -> Option<Self> {
        match program.rsplit('/').next()? {
            "docker" | "podman" | "nerdctl" | "docker-compose" => Some(Self::Engine),
            "kubectl" => Some(Self::Kubectl),
            name if name.starts_with("bwrap") => Some(Self::Bwrap),
            name if Program::named(name).is_some() => Some(Self::Runtime),
            name if Sandbox::named(name).is_some() => Some(Self::Other),
            name => WRAPPERS.split(' ').any(|known| known == name).then_some(Self::Other),
        }
    }

    fn takes(self, option: &str) -> Option<Takes> {
        OPTIONS.lines().find_map(|line| {
            let mut words = line.split(' ');
            let (owner, takes) = (words.next()?.parse::<Self>().ok()?, words.next()?.parse().ok()?);
            (owner == self && words.any(|name| name == option)).then_some(takes)
        })
    }
}

pub(super) fn shown(arguments: &[String], syntax: Syntax, purpose: Purpose) -> Vec<String> {
    let has_run = purpose != Purpose::Log;
    let (image, rest) = match arguments.split_last() {
        Some((image, options)) if syntax == Syntax::Run && has_run => (Some(image), options),
        _ => (None, arguments),
    };
    let owner = if syntax == Syntax::Target { Owner::Target } else { Owner::Engine };
    // Nothing is known of what a wrapper makes of its arguments.
    let purpose = if syntax == Syntax::Program { Purpose::Log } else { purpose };
    let mut line = Line { rest, shown: Vec::new(), owner, purpose, operands: 0 };
    if syntax == Syntax::Program
        && let Some(program) = line.next()
    {
        line.owner = Owner::of(program).unwrap_or(Owner::Other);
        line.shown.push(if has_run { values::real_name(program) } else { self::program(program) });
    }
    while let Some(word) = line.next() {
        match word {
            "--" if line.owner == Owner::Kubectl => line.hide_rest(),
            "--" | "-" => line.shown.push(word.to_owned()),
            _ if word.starts_with("--") => line.long_option(word),
            _ if word.starts_with('-') => line.short_options(word),
            _ => line.operand(word, syntax),
        }
    }
    line.shown.extend(image.map(|image| values::real_name(image)));
    line.shown
}

fn program(word: &str) -> String {
    match word {
        _ if word.contains(char::is_whitespace) => HIDDEN.to_owned(),
        _ if !word.contains('/')
            && Sandbox::named(word).is_some_and(|it| it != Sandbox::Bubblewrap) =>
        {
            word.to_owned()
        }
        _ if word.parse::<Program>().is_ok() => word.to_owned(),
        _ => shown_name(word),
    }
}

struct Line<'a> {
    rest: &'a [String],
    shown: Vec<String>,
    owner: Owner,
    purpose: Purpose,
    operands: usize,
}

impl<'a> Line<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().map(String::as_str)
    }

    fn long_option(&mut self, word: &str) {
        let (name, value) = word.split_once('=').map_or((word, None), |(k, v)| (k, Some(v)));
        let takes = self.owner.takes(name);
        let shown = if takes.is_some() { name.to_owned() } else { shown_name(name) };
        match value {
            Some(value) => self.shown.push(format!("{shown}={}", self.value(takes, value))),
            None => {
                self.shown.push(shown);
                self.values_after(name, takes);
            }
        }
    }

    /// Reads short options, which may be joined, with the last one's value attached: `-ditp80`.
    fn short_options(&mut self, word: &str) {
        for (at, letter) in word.char_indices().skip(1) {
            let (options, attached) = word.split_at(at + letter.len_utf8());
            let name = format!("-{letter}");
            let takes = self.owner.takes(&name);
            if attached.is_empty() {
                self.shown.push(word.to_owned());
                return self.values_after(&name, takes);
            }
            if takes != Some(Takes::Switch) || attached.starts_with('=') {
                let (sign, value) = attached.split_at(usize::from(attached.starts_with('=')));
                return self.shown.push(format!("{options}{sign}{}", self.value(takes, value)));
            }
        }
    }

    fn values_after(&mut self, option: &str, takes: Option<Takes>) {
        let Some(next) = self.rest.first() else { return };
        // Of a program's options, those that are not listed may be switches.
        let may_be_switch = takes.is_none() && !is_secret_name(option)
            || matches!(self.owner, Owner::Other | Owner::Runtime);
        let is_no_value = next.starts_with("--")
            || self.owner != Owner::Engine && !is_secret_name(option) && self.starts_command(next)
            || next.len() == 2 && next.starts_with('-');
        let count = match takes {
            Some(Takes::Switch) => 0,
            Some(Takes::Pair | Takes::Setenv) => 2,
            _ if may_be_switch && is_no_value => 0,
            _ => 1,
        };
        for index in 0..count {
            let Some(value) = self.next() else { return };
            let is_variables_value = takes == Some(Takes::Setenv) && index == 1;
            self.shown.push(self.value(takes.filter(|_| !is_variables_value), value));
        }
    }

    fn starts_command(&self, word: &str) -> bool {
        let first = word.split_whitespace().next().unwrap_or_default();
        PLACEHOLDERS.contains(&word) || Owner::of(first).is_some()
    }

    fn value(&self, takes: Option<Takes>, value: &str) -> String {
        match takes {
            _ if value.is_empty() => String::new(),
            None => HIDDEN.to_owned(),
            Some(Takes::Switch | Takes::Setting | Takes::Pair) => values::settings(value, false),
            Some(Takes::Reference) => values::settings(value, self.purpose != Purpose::Log),
            Some(Takes::Program) => program(value),
            Some(Takes::Variable | Takes::Setenv) => {
                values::variable(value, self.purpose == Purpose::Rerun)
            }
        }
    }

    fn operand(&mut self, word: &str, syntax: Syntax) {
        let is_subcommand =
            syntax == Syntax::Program && SUBCOMMANDS.split(' ').any(|known| known == word);
        match self.owner {
            Owner::Target if self.purpose != Purpose::Log => {
                self.shown.push(values::real_name(word))
            }
            Owner::Target => self.shown.push(shown_name(word)),
            Owner::Kubectl if self.operands == KUBECTL_OPERANDS => self.hide_with_rest(),
            Owner::Kubectl => {
                self.operands += 1;
                self.shown.push(shown_name(word));
            }
            Owner::Engine if is_subcommand => self.shown.push(word.to_owned()),
            Owner::Engine => {
                self.shown.push(shown_name(word));
                self.hide_rest();
            }
            Owner::Runtime if word == "run" => self.shown.push(word.to_owned()),
            Owner::Bwrap | Owner::Runtime | Owner::Other => self.wrappers_operand(word),
        }
    }

    fn wrappers_operand(&mut self, word: &str) {
        let first = word.split_whitespace().next().unwrap_or_default();
        let is_assignment =
            word.split_once('=').is_some_and(|(name, value)| is_variable_name(name, Some(value)));
        match Owner::of(first) {
            _ if is_assignment => self.shown.push(values::variable(word, false)),
            // A script can hold a secret in too many ways.
            Some(_) if first != word => self.shown.push(format!("{} {HIDDEN}", program(first))),
            Some(owner) => {
                self.owner = owner;
                self.shown.push(program(word));
            }
            None if PLACEHOLDERS.contains(&word) || word.parse::<u8>().is_ok() => {
                self.shown.push(word.to_owned());
            }
            None if is_path(word) && first == word && words::split(word).all(words::is_name) => {
                self.shown.push(word.to_owned());
                self.hide_rest();
            }
            None => self.hide_with_rest(),
        }
    }

    fn hide_rest(&mut self) {
        if self.rest.iter().any(|word| !PLACEHOLDERS.contains(&word.as_str())) {
            self.hide_with_rest();
        }
    }

    /// Hides the word just read, and the rest up to a sandbox's name, which decides the fixes' dialect.
    fn hide_with_rest(&mut self) {
        let is_sandbox =
            |word: &String| !word.contains(['/', ' ']) && Sandbox::named(word).is_some();
        let next = self.rest.iter().position(is_sandbox).filter(|_| self.owner == Owner::Other);
        self.rest = &self.rest[next.unwrap_or(self.rest.len())..];
        self.shown.push(HIDDEN.to_owned());
    }
}
