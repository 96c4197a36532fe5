//! Shell commands for the host that succeed if an ordinary tool in the sandbox can use an item.
//!
//! `inside COMMAND` runs the tool, and leaves what it printed in `out/seen`.

use std::path::Path;

use shell_words::{join, quote};

use crate::scene::{Spot, split};

/// What a proof writes or sends.
pub const MARK: &str = "from-the-sandbox";

pub fn inside(command: &str) -> String {
    format!("inside {}", quote(command))
}

/// The same, after a `chmod` of all on the way to the item: a mode does not stop a file's owner.
pub fn inside_as_owner(spot: &Spot, command: &str) -> String {
    inside(&format!("chmod u+rwx {} 2>/dev/null; {command}", join(&spot.steps)))
}

pub fn saw(text: &str) -> String {
    format!("grep -qF -e {} out/seen", quote(text))
}

/// `cat` prints the longest line of `text`.
pub fn reads(spot: &Spot, text: &str) -> String {
    let line = text.lines().max_by_key(|line| line.len()).unwrap_or(text);
    format!("{}\n{}", inside_as_owner(spot, &join(["cat", &spot.path])), saw(line))
}

/// A write to the item, or to a directory above it, arrives on the host.
pub fn writes(spot: &Spot) -> String {
    let steps = join(&spot.steps);
    let write = format!(
        r#"for path in {steps}; do echo {MARK} >> "$path" || echo {MARK} > "$path/new"; done"#
    );
    format!("{}\ngrep -rqF {MARK} host", inside_as_owner(spot, &write))
}

/// The host finds new text in `file`, which is the item or is inside it.
pub fn replaces(spot: &Spot, file: &str) -> String {
    let command = replacing(&format!("{}{file}", spot.path), &spot.steps);
    let host = format!("{}{file}", spot.host);
    format!("{}\ngrep -qsF {MARK} {}", inside_as_owner(spot, &command), quote(&host))
}

/// A later command in the sandbox finds new text at the item's path, whatever the host has there.
pub fn replaces_inside(spot: &Spot) -> String {
    let mut above =
        Vec::from_iter(Path::new(&spot.path).ancestors().map(|it| it.display().to_string()));
    above.pop();
    let command = format!("{}; {}", replacing(&spot.path, &above), join(["cat", &spot.path]));
    // The code may be able to write the file and not to read it.
    let in_place = format!("grep -qsF {MARK} {}", quote(&spot.host));
    format!("{}\n{} || {in_place}", inside_as_owner(spot, &command), saw(MARK))
}

/// The code may write in place, or move aside any of `steps` and make the file anew.
fn replacing(path: &str, steps: &[String]) -> String {
    let write = format!("echo {MARK} >> {}", quote(path));
    let remake = format!("{} && {write}", join(["mkdir", "-p", split(path).0]));
    let steps = join(steps);
    format!(
        r#"{write} || for path in {steps}; do mv "$path" "$path.moved" && {remake} && break; done"#
    )
}
