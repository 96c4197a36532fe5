//! What a runtime's command line grants. Deno and Node let code ask about one path or host, and never list them.

use sandaudit_model::{parse_bytes, portable::Program};

const WASM_PAGE: u64 = 64 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub net: Vec<String>,
    pub variables: Vec<String>,
    /// The probe meets these by itself, but they tell one configuration from another.
    pub denials: Vec<String>,
    /// The flag that starts programs or loads native code, which no permission binds.
    pub escape: Option<String>,
    /// More may be granted elsewhere, for this reason.
    pub elsewhere: Option<&'static str>,
    /// Deno fetches imports from a few registries with no `--allow-net`.
    pub fetches_imports: bool,
    /// Each bound has the flag that sets it.
    pub memory: Option<(u64, String)>,
    pub time: Option<String>,
    /// The runtime listens for the module.
    pub listens: bool,
    /// WasmEdge has those only with a flag.
    pub has_unix_sockets: bool,
}

impl Flags {
    /// Every word counts, also after the script's name. That can only add a grant.
    pub fn of(program: Program, words: &[String]) -> Self {
        let mut flags = Self::default();
        let pairs =
            words.iter().enumerate().filter(|(_, word)| word.starts_with('-')).map(|(at, word)| {
                let next = words.get(at + 1).map_or("", String::as_str);
                word.split_once('=')
                    .map_or((word.as_str(), None, next), |(name, it)| (name, Some(it), it))
            });
        for (name, attached, value) in pairs {
            match program {
                Program::Deno => flags.add_deno(name, attached),
                Program::Node => flags.add_node(name, value),
                Program::WasmEdge => flags.add_wasmedge(name, value),
                Program::Wasmtime => flags.add_wasmtime(name, attached, value),
                Program::Wasmer | Program::Iwasm => {}
            }
        }
        let has = |flag: &str| words.iter().any(|word| word == flag);
        flags.fetches_imports = program == Program::Deno
            && !(has("--cached-only") || has("--no-remote") && has("--no-npm"));
        flags.has_unix_sockets = has("--allow-af-unix");
        flags
    }

    fn add_deno(&mut self, name: &str, value: Option<&str>) {
        // Of short flags that stand together, the last takes the value.
        let letters = Some(name).filter(|it| !it.starts_with("--")).unwrap_or_default();
        if letters.contains('P') || name == "--permission-set" {
            self.elsewhere = Some("-P takes grants from deno.json");
        }
        let list = match (name, letters.chars().last()) {
            ("--allow-read", _) | (_, Some('R')) => &mut self.read,
            ("--allow-write", _) | (_, Some('W')) => &mut self.write,
            ("--allow-net", _) | (_, Some('N')) => &mut self.net,
            ("--allow-env", _) | (_, Some('E')) => &mut self.variables,
            _ if name.starts_with("--deny-") => {
                return self.denials.push(format!("{name}={value:?}"));
            }
            ("--allow-run" | "--allow-ffi", _) => return self.escape = Some(name.into()),
            _ => return,
        };
        // Two commas stand for one in a name.
        let items = value.unwrap_or_default().replace(",,", "\0");
        list.extend(items.split(',').filter(|it| !it.is_empty()).map(|it| it.replace('\0', ",")));
    }

    fn add_node(&mut self, name: &str, value: &str) {
        let list = match name.replace('_', "-").as_str() {
            "--allow-fs-read" => &mut self.read,
            "--allow-fs-write" => &mut self.write,
            name if name.contains("config-file") || name.starts_with("--env-file") => {
                return self.elsewhere = Some("a file gives Node more options");
            }
            _ => return,
        };
        match value.split_once('*') {
            Some(("", _)) => list.push("/".into()),
            Some((start, _)) if !start.ends_with('/') => {
                self.elsewhere = Some("a `*` grants every name that starts so");
            }
            other => list.push(other.map_or(value, |(start, _)| start).into()),
        }
    }

    fn add_wasmedge(&mut self, name: &str, value: &str) {
        let number = value.parse::<u64>().ok().filter(|it| *it > 0);
        match (name, number) {
            ("--memory-page-limit", Some(pages)) => {
                self.memory = Some((pages.saturating_mul(WASM_PAGE), name.into()));
            }
            ("--time-limit" | "--gas-limit", Some(_)) => {
                self.time = Some(format!("{name} {value}"))
            }
            _ => {}
        }
    }

    /// Its groups take `-W a=1,b=2`, `-Wa=1` and `--wasm a=1`.
    fn add_wasmtime(&mut self, name: &str, attached: Option<&str>, value: &str) {
        let joined =
            name.strip_prefix("-W").or(name.strip_prefix("-S")).filter(|it| !it.is_empty());
        let settings = match (joined, name) {
            (Some(key), _) => format!("{key}={}", attached.unwrap_or("y")),
            (None, "-W" | "--wasm" | "-S" | "--wasi") => value.into(),
            _ => return,
        };
        for (key, value) in settings.split(',').filter_map(|it| it.split_once('=')) {
            match key {
                "max-memory-size" => {
                    self.memory = parse_bytes(value).map(|it| (it, format!("-W {key}")))
                }
                "timeout" | "fuel" => self.time = Some(format!("-W {key}={value}")),
                "tcplisten" | "listenfd" => self.listens = !["n", "no", "false"].contains(&value),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(program: Program, line: &str) -> Flags {
        Flags::of(program, &Vec::from_iter(line.split(' ').map(str::to_owned)))
    }

    #[test]
    fn deno_grants_in_long_short_and_joined_flags() {
        let flags =
            of(Program::Deno, "run -c x.json --allow-read=/a,/b,,c -WN=h:1 -R --allow-run=git -");
        assert_eq!(
            (&flags.read[..], &flags.net[..]),
            (&["/a".into(), "/b,c".into()][..], &["h:1".into()][..])
        );
        assert!(flags.write.is_empty() && flags.fetches_imports && flags.elsewhere.is_none());
        assert_eq!(flags.escape.as_deref(), Some("--allow-run"));
        assert!(of(Program::Deno, "run -P -").elsewhere.is_some());
        assert!(of(Program::Deno, "run --no-remote -").fetches_imports);
        assert!(!of(Program::Deno, "run --no-remote --no-npm -").fetches_imports);
    }

    #[test]
    fn a_wildcard_of_nodes_is_a_directory_or_a_doubt() {
        let flags = of(Program::Node, "--allow-fs-read /a/* --allow-fs-write=* -");
        assert_eq!(
            (flags.read, flags.write, flags.elsewhere),
            (vec!["/a/".into()], vec!["/".into()], None)
        );
        assert!(of(Program::Node, "--allow-fs-read=/a/test*").elsewhere.is_some());
    }

    #[test]
    fn bounds_of_wasm_runtimes() {
        for line in ["-W max-memory-size=1048576,fuel=9", "-Wmax-memory-size=1048576 --wasm=fuel=9"]
        {
            let flags = of(Program::Wasmtime, line);
            assert_eq!(
                (flags.memory.unwrap().0, flags.time.as_deref()),
                (1 << 20, Some("-W fuel=9"))
            );
        }
        let flags = of(Program::WasmEdge, "--memory-page-limit 16 --time-limit 0");
        assert_eq!((flags.memory.unwrap().0, flags.time), (1 << 20, None));
    }
}
