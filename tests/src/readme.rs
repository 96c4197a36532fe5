//! The README's commands, so that tests run the very words that a reader copies.

const README: &str = include_str!("../../README.md");

/// Every line of every fenced block, without its comment.
pub fn commands() -> Vec<&'static str> {
    let blocks = README.split("```").skip(1).step_by(2);
    let lines = blocks.flat_map(|block| block.lines().skip(1));
    let commands = lines.map(|line| line.split_once(" #").map_or(line, |it| it.0).trim());
    commands.filter(|line| !line.is_empty()).collect()
}

/// The one command that starts so.
#[track_caller]
pub fn command(start: &str) -> &'static str {
    let found: Vec<_> = commands().into_iter().filter(|it| it.starts_with(start)).collect();
    assert_eq!(found.len(), 1, "the README should have one `{start}`, and has {found:?}");
    found[0]
}
