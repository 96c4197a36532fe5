//! What a runtime leaves to the code.

use sandaudit_model::portable::{Act, Try};

use crate::{Runtime, Setting};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Power {
    /// The code has only the runtime's own interfaces.
    Confined,
    /// It can make any system call, and the probe's calls met no permission of a runtime's.
    Native,
    /// The runtime has permissions, and this grant leads round them.
    Escapes(String),
}

/// Each with its flag.
const ESCAPES: [(&str, &str); 7] = [
    ("run", "--allow-run"),
    ("ffi", "--allow-ffi"),
    ("child", "--allow-child-process"),
    ("worker", "--allow-worker"),
    ("addon", "--allow-addons"),
    ("wasi", "--allow-wasi"),
    ("inspector", "--allow-inspector"),
];

/// Of a permission, as Deno spells it.
pub(crate) fn state<'a>(tries: &'a [Try], name: &str) -> Option<&'a str> {
    tries.iter().find(|it| it.act == Act::Permission && it.path == name).map(|it| it.text.as_str())
}

impl Power {
    pub fn of(runtime: Runtime, tries: &[Try], setting: &Setting) -> Self {
        let granted = |name| state(tries, name) == Some("granted");
        let mut permissions = tries.iter().filter(|it| it.act == Act::Permission);
        let inside = ESCAPES.iter().find(|(name, _)| granted(name)).map(|(_, flag)| (*flag).into());
        match runtime {
            Runtime::Wasi => Self::Confined,
            Runtime::Deno | Runtime::Node if permissions.any(|it| it.text != "granted") => {
                let by_flag = setting.flags.as_ref().and_then(|flags| flags.escape.clone());
                inside.or(by_flag).map_or(Self::Confined, Self::Escapes)
            }
            _ => Self::Native,
        }
    }
}
