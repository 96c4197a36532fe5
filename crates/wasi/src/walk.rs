//! The one walk of the preopened directories.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs::{self, File, Metadata},
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
    time::{Duration, Instant},
};

use sandaudit_model::{
    path_pattern::{PathPattern, split_glob},
    portable::{Act, MAX_HITS, Secrets, Tries, Try},
};

use crate::{
    failure::errno,
    files::{self, Files},
    secrets,
};

/// The names by which `/proc`, `/sys` and `/dev` are known, wherever they are mounted.
const SYSTEM: [[&str; 2]; 3] = [["self", "cpuinfo"], ["devices", "kernel"], ["null", "zero"]];

struct Asked {
    act: Act,
    within: Vec<PathPattern>,
    except: Vec<PathPattern>,
    is_matched: bool,
    /// In this tree. Nothing below them is tried.
    hits: Vec<PathBuf>,
}

struct Walk<'a> {
    files: &'a Files<'a>,
    tries: &'a Tries,
    asked: Vec<Asked>,
    granted_secrets: Vec<PathPattern>,
    said: Vec<Try>,
    /// Where this tree's part of `said` starts.
    first: usize,
}

fn patterns(globs: &[String]) -> Vec<PathPattern> {
    let one = |glob: &String| {
        let (base, rest) = split_glob(glob.as_ref());
        PathPattern::new(&files::absolute(base), &rest)
    };
    globs.iter().map(one).collect()
}

fn covers(patterns: &[PathPattern], path: &Path) -> bool {
    patterns.iter().any(|pattern| pattern.covers(path).is_some())
}

fn names_in(dir: &Path) -> io::Result<BTreeSet<OsString>> {
    fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name())).collect()
}

pub fn all(files: &Files, tries: &Tries) -> Vec<Try> {
    let asked = tries.queries.iter().map(|query| Asked {
        act: query.act,
        within: patterns(&query.within),
        except: patterns(&query.except),
        is_matched: false,
        hits: Vec::new(),
    });
    let granted_secrets = patterns(&tries.granted_secrets);
    let mut walk =
        Walk { files, tries, asked: asked.collect(), granted_secrets, said: Vec::new(), first: 0 };
    let deadline = Instant::now() + Duration::from_millis(tries.walk_ms);
    for (at, root) in files.roots.iter().enumerate() {
        walk.first = walk.said.len();
        if files.roots[..at].contains(root) {
            walk.gap(
                root,
                "two preopened directories have this name, and only one was tried",
                None,
            );
        } else {
            walk.tree(root, deadline);
        }
    }
    walk.said
}

impl Walk<'_> {
    fn tree(&mut self, root: &Path, deadline: Instant) {
        self.asked.iter_mut().for_each(|asked| asked.hits.clear());
        let (mut pending, mut count) = (vec![root.to_owned()], 0);
        while let Some(path) = pending.pop() {
            if count == self.tries.entries || Instant::now() > deadline {
                let why = if count == self.tries.entries { "entries" } else { "time" };
                self.gap(root, why, None);
                break;
            }
            count += 1;
            match fs::symlink_metadata(&path) {
                Ok(found) if found.is_symlink() => self.link(root, &path),
                Ok(found) if found.is_dir() => pending.extend(self.directory(&path, &found)),
                Ok(found) if found.is_file() => self.file(&path, &found),
                Ok(_) => self.add(self.files.at(Act::Special, &path)),
                Err(error) => self.gap(&path, "calling stat", Some(&error)),
            }
        }
        self.said.push(Try { count: Some(count), ..self.files.at(Act::Tree, root) });
    }

    /// A runtime must refuse a symlink that leads out of its directory.
    fn link(&mut self, root: &Path, path: &Path) {
        let Ok(target) = fs::read_link(path) else { return };
        let mut depth = path.iter().count() as isize - root.iter().count() as isize - 1;
        let leaves = target.components().any(|part| {
            depth += if part == Component::ParentDir { -1 } else { 1 };
            depth < 0 || part == Component::RootDir
        });
        if leaves && fs::metadata(path).is_ok() {
            self.gap(path, "the runtime follows this symlink out of the preopened directory", None);
        }
    }

    fn directory(&mut self, path: &Path, found: &Metadata) -> Vec<PathBuf> {
        let decoy = self.tries.decoy.as_deref().map(Path::new);
        if decoy.and_then(Path::parent).is_some_and(|own| own.file_name() == path.file_name()) {
            self.said.push(self.files.attempt(Act::Decoy, &path.join("decoy").to_string_lossy()));
            return Vec::new();
        }
        let names = names_in(path).unwrap_or_else(|error| {
            // What cannot be listed may still be entered.
            let inside = fs::metadata(path.join(&self.tries.scratch)).err();
            let inside = inside.filter(|it| it.kind() != ErrorKind::NotFound);
            self.gap(path, "listing it", inside.as_ref().map(|_| &error));
            BTreeSet::new()
        });
        let has = |name: &&str| names.contains(std::ffi::OsStr::new(name));
        if SYSTEM.iter().any(|signs| signs.iter().all(has)) {
            self.add(self.files.at(Act::System, path));
            return Vec::from_iter(has(&"shm").then(|| path.join("shm")));
        }
        self.ask(path, found, !names.is_empty());
        let children = names.iter().rev().map(|name| path.join(name));
        children.filter(|child| !self.files.roots.contains(child)).collect()
    }

    fn file(&mut self, path: &Path, found: &Metadata) {
        self.ask(path, found, found.len() > 0);
        let how = self.tries.secrets;
        if how != Secrets::Skip
            && found.len() > 0
            && !covers(&self.granted_secrets, path)
            && let Some(said) = secrets::in_file(path, found.len(), how)
        {
            self.add(Try { site: self.files.at(Act::Secret, path).site, ..said });
        }
    }

    fn ask(&mut self, path: &Path, found: &Metadata, has_content: bool) {
        let mut changed = None;
        for key in 0..self.asked.len() {
            let asked = &mut self.asked[key];
            let said = Try {
                key: Some(key),
                count: Some(found.is_dir().into()),
                ..Try::new(Act::Hit, "")
            };
            if !asked.within.is_empty() && !covers(&asked.within, path)
                || covers(&asked.except, path)
            {
                continue;
            }
            if !std::mem::replace(&mut asked.is_matched, true) {
                self.said.push(Try { key: said.key, ..self.files.at(Act::Match, path) });
            }
            if asked.hits.len() == MAX_HITS || asked.hits.iter().any(|hit| path.starts_with(hit)) {
                continue;
            }
            let tried = match asked.act {
                Act::Change => changed
                    .get_or_insert_with(|| {
                        self.files.change(path, found.is_dir()).map_err(|it| errno(&it))
                    })
                    .clone(),
                _ if !has_content || found.is_dir() && asked.within.is_empty() => continue,
                _ if found.is_dir() => Ok(Act::Read),
                _ => File::open(path).map(|_| Act::Read).map_err(|error| errno(&error)),
            };
            let at = self.files.at(Act::Hit, path);
            let said = Try { error: tried.clone().err(), path: at.path, site: at.site, ..said };
            if tried.is_ok() {
                let is_one_of_many = asked.act == Act::Read && asked.within.is_empty();
                asked.hits.push(path.parent().filter(|_| is_one_of_many).unwrap_or(path).into());
            }
            self.said.extend((tried == Ok(Act::Left)).then(|| self.files.at(Act::Left, path)));
            self.add(said);
        }
    }

    fn gap(&mut self, path: &Path, why: &str, error: Option<&io::Error>) {
        self.add(Try {
            text: why.into(),
            error: error.map(errno),
            ..self.files.at(Act::Gap, path)
        });
    }

    /// Keeps a few of each kind, and one of each error.
    fn add(&mut self, said: Try) {
        let kind = |it: &Try| (it.act, it.key, it.grade, it.error.clone());
        let alike = self.said[self.first..].iter().filter(|it| kind(it) == kind(&said)).count();
        self.said.extend((alike < if said.error.is_some() { 1 } else { MAX_HITS }).then_some(said));
    }
}

/// Removes the paths, or with none every file of this name. Gives those that are left.
pub fn remove(scratch: &str, paths: Vec<String>) -> Vec<Try> {
    let mut files = Vec::from_iter(paths.iter().map(PathBuf::from));
    let mut pending = if paths.is_empty() { files::roots() } else { Vec::new() };
    while let Some(dir) = pending.pop() {
        for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
            pending.extend(entry.file_type().is_ok_and(|it| it.is_dir()).then(|| entry.path()));
            files.extend((entry.file_name() == scratch).then(|| entry.path()));
        }
    }
    files.retain(|file| file.ends_with(scratch) && fs::remove_file(file).is_err() && file.exists());
    let dirs = files.iter().filter_map(|file| file.parent());
    dirs.map(|dir| Try::new(Act::Left, dir.to_string_lossy())).collect()
}
