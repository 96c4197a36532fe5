//! `cargo xtask dist`: for each architecture, an archive laid out as `/usr/local` is, and a wheel.

mod wheel;

use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use sandaudit_lab::programs::{self, Program};
use sandaudit_lab::tools;
use xshell::{Shell, cmd};

use crate::probe::embedded::{self, ARCHITECTURES};
use crate::{cross, probe};

/// The manual, and the files that it links to.
const DOCUMENTS: [&str; 11] = [
    "README.md",
    "CONTRIBUTING.md",
    "SECURITY.md",
    "LICENSE-MIT",
    "LICENSE-APACHE",
    "docs",
    "examples",
    "crates/cli/examples",
    "crates/interpret/src/advisories/table.toml",
    "crates/launch/src/backends/k8s/rights.txt",
    "crates/launch/src/backends/k8s/stale-annotations.txt",
];
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/sandaudit"),
    ("zsh", "share/zsh/site-functions/_sandaudit"),
    ("fish", "share/fish/vendor_completions.d/sandaudit.fish"),
];

#[derive(clap::Args)]
pub struct Options {
    /// Make only this architecture's archive and wheel [default: both]
    #[arg(long = "target", value_name = "ARCH", value_parser = ARCHITECTURES)]
    architectures: Vec<String>,
    /// Pack debug builds, into target/dist/debug
    #[arg(long)]
    debug: bool,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let shell = Shell::new()?;
    let is_chosen = |architecture: &&str| {
        options.architectures.is_empty()
            || options.architectures.iter().any(|it| it == architecture)
    };
    probe::install_targets()?;
    if !options.debug {
        probe::check_release()?;
    }
    let mut built = Vec::new();
    for architecture in ARCHITECTURES.into_iter().filter(is_chosen) {
        let program = build(architecture, options.debug)?;
        probe::check_holds_every_probe(&program, architecture)?;
        built.push((architecture, program));
    }
    // Only a program for this machine can write the manual.
    let native = built.iter().find(|it| it.0 == env::consts::ARCH).map(|it| &it.1);
    let writer = match native {
        Some(program) => program.clone(),
        None => build(env::consts::ARCH, true)?,
    };
    let directory =
        programs::target_folder().join(if options.debug { "dist/debug" } else { "dist" });
    for (architecture, program) in built {
        let name = format!("sandaudit-{architecture}-linux");
        let work_directory = shell.create_temp_dir()?;
        lay_out(&shell, &work_directory.path().join(&name), &program, &writer)?;
        let archive = pack(&shell, work_directory.path(), &name, &directory, options.debug);
        let archive = archive.with_context(|| format!("could not pack {name}"))?;
        for file in [archive, wheel::pack(&shell, architecture, options.debug, &directory)?] {
            write_checksum(&shell, &file)?;
            println!("{}", file.display());
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn build(architecture: &str, debug: bool) -> Result<PathBuf> {
    let target = embedded::target(architecture);
    let mut cargo = programs::cargo();
    if architecture == env::consts::ARCH {
        programs::install_musl_compiler()?;
        if debug {
            programs::build(&[Program::Product])?;
            return Ok(Program::Product.path());
        }
    } else {
        cross::configure(&mut cargo, architecture)?;
    }
    cargo.args(["build", "--locked", "--package", "sandaudit", "--target", &target]);
    cargo.args((!debug).then_some("--release")).arg("--target-dir").arg(programs::target_folder());
    tools::run_aloud(&format!("build sandaudit for {architecture}"), &mut cargo)?;
    let profile = if debug { "debug" } else { "release" };
    Ok(programs::target_folder().join(target).join(profile).join("sandaudit"))
}

fn lay_out(shell: &Shell, root: &Path, program: &Path, writer: &Path) -> Result<()> {
    shell.copy_file(program, shell.create_dir(root.join("bin"))?)?;
    let pages = root.join("share/man/man1");
    cmd!(shell, "{writer} man {pages}").quiet().run()?;
    for (name, path) in COMPLETIONS {
        let script = cmd!(shell, "{writer} completions {name}").read()?;
        shell.write_file(root.join(path), script + "\n")?;
    }
    let documents = shell.create_dir(root.join("share/doc/sandaudit"))?;
    let _inside = shell.push_dir(programs::workspace());
    Ok(cmd!(shell, "cp --recursive --parents {DOCUMENTS...} {documents}").quiet().run()?)
}

fn pack(
    shell: &Shell,
    work_directory: &Path,
    name: &str,
    directory: &Path,
    debug: bool,
) -> Result<PathBuf> {
    let _inside = shell.push_dir(shell.create_dir(directory)?);
    // Files alone, so that unpacking changes no directory or link that is there already.
    let listing = cmd!(shell, "find {work_directory} -type f -printf '%P\\n'").read()?;
    let mut files: Vec<_> = listing.lines().collect();
    ensure!(!files.is_empty(), "{} is empty", work_directory.display());
    files.sort_unstable();
    let archive = format!("{name}.tar.gz");
    let gzip = if debug { "gzip -n --fast" } else { "gzip -n --best" };
    cmd!(
        shell,
        "tar --create --file {archive} --use-compress-program {gzip} --directory {work_directory}"
    )
    .args(["--owner=0", "--group=0", "--numeric-owner", "--mode=u+w,go-w,a+rX"])
    .args(files)
    .quiet()
    .run()?;
    Ok(directory.join(archive))
}

fn write_checksum(shell: &Shell, file: &Path) -> Result<()> {
    let (directory, name) = file.parent().zip(file.file_name()).context("not a file's path")?;
    let _inside = shell.push_dir(directory);
    let checksum = cmd!(shell, "sha256sum {name}").read()?;
    Ok(shell.write_file(file.with_added_extension("sha256"), checksum + "\n")?)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    fn pages(path: &Path) -> Vec<PathBuf> {
        match fs::read_dir(path) {
            Ok(entries) => entries.flat_map(|entry| pages(&entry.unwrap().path())).collect(),
            Err(_) if path.extension().is_some_and(|it| it == "md") => vec![path.to_owned()],
            Err(_) => Vec::new(),
        }
    }

    /// A page's relative links, and the anchors that GitHub gives its headings.
    fn links_and_anchors(page: &Path) -> (Vec<String>, Vec<String>) {
        let markdown = fs::read_to_string(page).unwrap();
        let (mut links, mut anchors, mut heading) = (Vec::new(), Vec::new(), String::new());
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    links.extend((!dest_url.contains("://")).then(|| dest_url.to_string()));
                }
                Event::Start(Tag::Heading { .. }) => heading.clear(),
                Event::Text(text) | Event::Code(text) => heading += &text,
                Event::End(TagEnd::Heading(_)) => {
                    heading.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
                    anchors.push(heading.to_lowercase().replace(' ', "-"));
                }
                _ => {}
            }
        }
        (links, anchors)
    }

    #[test]
    fn every_link_of_the_manual_leads_to_a_file_and_a_heading_in_the_archive() {
        let packed =
            DOCUMENTS.map(|path| programs::workspace().join(path).canonicalize().expect(path));
        let (mut followed, mut broken) = (0, Vec::new());
        for page in packed.iter().flat_map(|path| pages(path)) {
            for link in links_and_anchors(&page).0 {
                let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
                let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
                let is_found = target.canonicalize().is_ok_and(|target| {
                    packed.iter().any(|path| target.starts_with(path))
                        && (anchor.is_empty()
                            || links_and_anchors(&target).1.contains(&anchor.into()))
                });
                broken.extend((!is_found).then(|| format!("{}: {link}", page.display())));
                followed += 1;
            }
        }
        assert_eq!(broken, [""; 0]);
        assert!(followed > 100, "{followed}");
    }
}
