//! Puts the orders into a probe.

use sandaudit_model::{
    Token,
    packed::Sign,
    portable::{ORDERS_MARK, ORDERS_ROOM, Orders, Task},
    secrets::patterns::patterns,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// So that one call carries it.
pub const MAX_CODE: usize = 32 << 10;

/// The builds of the WebAssembly probe. A runtime loads only those whose imports it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Module {
    /// A component, with `wasi:sockets`.
    P2,
    /// Preview 1, with WasmEdge's sockets.
    WasmEdge,
    P1,
    /// A component that only sends, with `wasi:http`.
    Http,
}

impl Module {
    pub const ALL: [Self; 4] = [Self::P2, Self::WasmEdge, Self::P1, Self::Http];

    /// `None` if the orders do not fit.
    pub fn with_orders(self, module: &[u8], run: &Token, task: Task) -> Option<Vec<u8>> {
        let token = Door::Module(self).token(run, &task);
        let json = serde_json::to_vec(&Orders { token, task }).expect("orders are plain data");
        let room = [&ORDERS_MARK[..], b"        "].concat();
        let at = module.windows(room.len()).position(|it| it == room)?;
        let mut module = module.to_vec();
        module[at..at + ORDERS_ROOM].get_mut(..json.len())?.copy_from_slice(&json);
        Some(module)
    }
}

/// A way for a probe to go in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Door {
    Python,
    Javascript,
    /// JavaScript, through Pyodide's documented `run_js`.
    Bridge,
    Module(Module),
}

impl Door {
    /// Marks the answer to one task, since one output may hold several.
    pub fn token(self, run: &Token, task: &Task) -> Token {
        let door = match self {
            Self::Python => "python".into(),
            Self::Javascript | Self::Bridge => "javascript".into(),
            Self::Module(module) => module.to_string(),
        };
        let hash = Sha256::digest(format!("{run} {door} {}", <&str>::from(task)));
        Token::from_random(hash[..12].try_into().expect("a hash is longer"))
    }

    /// The source for a door that takes any. `imports` are the paths to import by a literal.
    pub fn code(self, run: &Token, task: Task, imports: &[String]) -> String {
        let needs_patterns = matches!(task, Task::Probe(_));
        let mut orders = json(&Orders { token: self.token(run, &task), task });
        if needs_patterns {
            orders =
                format!("{},\"patterns\":{}}}", &orders[..orders.len() - 1], json(&patterns()));
        }
        match self {
            Self::Javascript => {
                format!("{}((line) => console.log(line));\n", script(&orders, imports))
            }
            // Elsewhere it does nothing. Its value is a promise, for an embedder that awaits it.
            Self::Bridge => format!(
                "__import__('pyodide.code').code.run_js({})(print) if __import__('sys').platform == 'emscripten' else None\n",
                raw(&script(&orders, imports))
            ),
            Self::Python | Self::Module(_) => format!(
                "def _sandaudit():\n{} main(json.loads({}))\n\nlocals().pop('_sandaudit')()\n",
                python(),
                raw(&orders)
            ),
        }
    }
}

/// JavaScript that any interpreter can parse. It says whether there is anything to ask.
pub fn greeting(run: &Token) -> String {
    let [some, none] =
        ["interfaces", "bare"].map(|it| json(&Sign::System.line(run, it, "").trim()));
    format!(
        "console.log(typeof process === 'undefined' && typeof fetch === 'undefined' ? {none} : {some});\n"
    )
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it is plain data")
}

/// A Python literal. A policy's path may hold any quotes.
fn raw(text: &str) -> String {
    format!("r'''{} '''", text.replace("'''", r#"''' "'''" r'''"#))
}

/// A function of `print`.
fn script(orders: &str, imports: &[String]) -> String {
    let lines = include_str!("../probes/probe.js").lines().map(str::trim);
    let is_comment =
        |line: &str| line.starts_with("//") || line.starts_with("/**") && line.ends_with("*/");
    let code =
        Vec::from_iter(lines.filter(|line| !line.is_empty() && !is_comment(line))).join("\n");
    let import = |path: &String| {
        let kind = if path.ends_with(".json") { "json" } else { "text" };
        format!("() => import({}, {{ with: {{ type: \"{kind}\" }} }})", json(path))
    };
    let imports = Vec::from_iter(imports.iter().map(import)).join(",");
    let code = code.replace("export async", "async");
    format!("((print) => {{\n{code}\nreturn main({orders}, print, [{imports}]);\n}})")
}

/// The body of a function, with one space for each level. At Python's prompt an empty line would end it.
fn python() -> String {
    let shortened = |line: &str| {
        let code = line.trim_start();
        let depth = 1 + (line.len() - code.len()) / 4;
        let code =
            code.split("  # noqa").next().filter(|it| !it.is_empty() && !it.starts_with('#'))?;
        Some(format!("{}{code}\n", " ".repeat(depth)))
    };
    include_str!("../probes/probe.py").lines().filter_map(shortened).collect()
}
