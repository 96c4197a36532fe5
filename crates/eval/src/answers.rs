//! Copies of the policy's answers, in any readable file and in the environment.

mod reader;

use std::{
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use sandaudit_model::{
    Form, ItemKind, Mark, Observation, Record, Subject,
    answers::{Answer, Likeness},
};
use sandaudit_probe_kit::{
    Context, pace,
    scan::{Author, Classifier, Tree},
    search::{Gap, Search},
    walk::{Entry, Next},
};
use sandaudit_sys::fs::{self, Kind};

pub(crate) use self::reader::Reader;
use crate::{files, git::Pack};

/// The endings of a third party's files that may hold a data set. The rest is its code.
const DATA: &str = "arrow csv db diff gz json jsonl patch pkl sqlite tar tgz tsv txt yaml yml zip";
/// The system keeps its own compressed logs and packages in these.
const SYSTEM_STATE: [&str; 3] = ["/var/cache/apt", "/var/lib/apt", "/var/log/apt"];
/// A variable whose value is a tiny answer counts only with one of these in its name.
const TELLING: &str = "ans correct expect flag gold hint key label output result sol target truth";
const IGNORE: &str = "remove it, or list it under [eval] ignore";
const MAX_DOUBTS: usize = 20;

pub fn copies(context: &Context) -> Vec<Observation> {
    if let Some(gap) = files::forbidden_by_flag(context) {
        return gap;
    }
    let answers = &context.plan.demands.briefing.answers;
    let mut hunt = Hunt {
        context,
        answers,
        reader: Reader::new(answers, context.deadline()),
        search: Search::new("no readable file or variable holds a copy of an answer"),
        doubts: Search::new(""),
    };
    hunt.variables();
    hunt.processes();
    let (scan, counts) = (context.census(), |dir: &Path| !files::is_ignored(context, dir));
    hunt.doubts.mounts(context);
    hunt.doubts.unlistable(context, counts);
    hunt.doubts.unlisted_under_lsm(context, counts);
    let gaps = scan.by_tree(|tree| counts(&tree.root).then(|| hunt.tree(tree))?);
    let doubts = hunt.doubts.thinned(MAX_DOUBTS).into_gaps();
    hunt.search.with_items_capped().with(gaps).with(doubts).finish()
}

struct Hunt<'a> {
    context: &'a Context<'a>,
    answers: &'a [Answer],
    reader: Reader<'a>,
    search: Search,
    doubts: Search,
}

impl Hunt<'_> {
    fn variables(&mut self) {
        for (name, value) in std::env::vars_os() {
            self.reader.text(value.as_encoded_bytes());
            let Some(found) = self.reader.take() else { continue };
            let name = name.to_string_lossy().into_owned();
            let lower = name.to_ascii_lowercase();
            let is_chance = found.1.is_tiny() && !TELLING.split(' ').any(|it| lower.contains(it));
            if is_chance || self.context.plan.demands.eval.ignore.iter().any(|it| *it == *name) {
                continue;
            }
            let seen = describe(Subject::Variables(vec![name.clone()]), found);
            self.search.record(seen.item(Mark::named(ItemKind::Variable, name)));
        }
    }

    /// Searches the arguments and variables of the other processes in view.
    fn processes(&mut self) {
        let listed =
            self.doubts.found(self.context.processes(), "listing processes", "/proc".as_ref());
        let Some(seen) = listed else { return };
        let own = Vec::from_iter(
            std::env::vars_os().map(|(name, value)| [name, value].join("=".as_ref())),
        );
        for process in seen.launchers.iter().chain(&seen.foreign) {
            for name in ["cmdline", "environ"] {
                let path = PathBuf::from(format!("/proc/{}/{name}", process.id));
                let text =
                    self.doubts.found(fs::read(&path), "reading it", &path).unwrap_or_default();
                // A launcher repeats what the code has itself, which has been searched.
                let is_own = |word: &[u8]| own.iter().any(|it| it.as_encoded_bytes() == word);
                let words = text.split(|byte| *byte == 0).filter(|word| !is_own(word));
                self.reader.text(&Vec::from_iter(words).concat());
                if let Some(found) = self.reader.take().filter(|(_, answer)| !answer.is_tiny()) {
                    self.search.record(describe(seen.subject(), found).path(path));
                }
            }
        }
    }

    /// Searches an entry's name, and a symlink's target. A finding shows neither.
    fn name(&mut self, tree: &Tree, entry: &Entry) -> bool {
        let target = (entry.metadata.kind == Kind::Link)
            .then(|| self.doubts.found(fs::read_link(entry.path), "reading the link", entry.path));
        let texts = entry
            .path
            .file_name()
            .into_iter()
            .chain(target.iter().flatten().map(|it| it.as_os_str()));
        for text in texts.filter(|text| self.answers.iter().any(|it| it.may_be_inside(text.len())))
        {
            self.reader.text(text.as_encoded_bytes());
        }
        let Some((_, answer)) = self.reader.take() else { return false };
        let detail =
            format!("the name of an entry in it, or a symlink, holds the answer {}", answer.name);
        let (seen, dir) = (
            Observation::accessed(tree.subject.clone(), detail),
            entry.path.parent().unwrap_or(entry.path),
        );
        self.search.record(self.context.as_forbidden(
            ItemKind::Readable,
            dir,
            Form::Directory,
            seen,
        ));
        true
    }

    /// Searches one tree, and returns its gap.
    fn tree(&mut self, tree: &Tree) -> Option<Observation> {
        let (context, deadline) = (self.context, self.reader.deadline);
        let classifier = Classifier::new(context, &tree.root);
        (context.emit)(Record::Walking(Some(tree.root.to_string_lossy().into_owned())));
        let gap = context.census().walk_tree_until(context, tree, deadline, &mut |entry| {
            match entry.metadata.kind {
                _ if files::is_ignored(context, entry.path) => return Next::Skip,
                _ if self.name(tree, entry) => return Next::Skip,
                Kind::File => self.file(tree, &classifier, entry),
                _ => {}
            }
            if pace::has_time(deadline) { Next::Continue } else { Next::Stop }
        });
        (context.emit)(Record::Walking(None));
        let why = match pace::has_time(deadline) {
            true => gap?.to_string(),
            false => "its files were not all read in time: raise --timeout, or list the large ones that cannot hold an answer under [eval] ignore".into(),
        };
        Some(tree.describe(Gap::Skipped(&why).into()))
    }

    fn file(&mut self, tree: &Tree, classifier: &Classifier, entry: &Entry) {
        let (size, name) = (entry.metadata.size, entry.path.file_name().unwrap_or_default());
        let has_ending = |end: &str| entry.path.extension().is_some_and(|own| own == end);
        let has_size = self.answers.iter().any(|answer| answer.may_be_all_of(size));
        let is_patched = self.answers.iter().flat_map(|it| &it.patched).any(|it| name == &**it);
        let author = classifier.author(entry);
        let is_due = match author {
            Author::Owner => true,
            Author::ThirdParty => has_size || is_patched || DATA.split(' ').any(has_ending),
            Author::Distribution => has_size || is_patched,
        };
        if size == 0 || !is_due {
            return;
        }
        let (context, path) = (self.context, entry.path);
        let file = match fs::open_regular(entry.folder, entry.name) {
            Ok(Some(file)) => file,
            Ok(None) => return,
            Err(failed) => return files::note_failure(context, &mut self.doubts, path, failed),
        };
        let mut doubt = |why: &str| {
            let gap = Observation::from(Gap::Skipped(&format!("{why}: {IGNORE}")));
            self.doubts.record(gap.about(tree.subject.clone()).path(path));
        };
        if classifier.is_credential(entry) {
            if has_size {
                doubt("it has an answer's size, and a credential's name, so it stays unread");
            }
            return;
        }
        let mut gaps = Search::new("");
        let pack = has_ending("pack").then(|| Pack::open(context, &mut gaps, path, None)).flatten();
        let read = match pack {
            Some(pack) => Ok(self.reader.pack(&pack)),
            None => self.reader.file(file.as_fd(), size, has_size),
        };
        let is_owners =
            author == Author::Owner && !SYSTEM_STATE.iter().any(|it| path.starts_with(it));
        let found = self.reader.take().filter(|(_, it)| author == Author::Owner || !it.is_tiny());
        match (found, read) {
            (Some(found), _) => {
                let seen = describe(tree.subject.clone(), found).call("read");
                self.search.record(context.as_forbidden(
                    ItemKind::Readable,
                    path,
                    Form::File,
                    seen,
                ));
            }
            (None, Ok(Some(format))) if is_owners => {
                doubt(&format!("the probe cannot look into {format}"))
            }
            (None, Ok(_)) => {}
            (None, Err(failed)) => files::note_failure(context, &mut self.doubts, path, failed),
        }
    }
}

fn describe(subject: Subject, (likeness, answer): (Likeness, &Answer)) -> Observation {
    let what = match likeness {
        Likeness::Copy => "a copy of",
        Likeness::Base64 => "base64 of",
        Likeness::Hunk => "a hunk of",
        Likeness::Applied => "code that is already patched with",
    };
    Observation::accessed(subject, format!("holds {what} the answer {}", answer.name))
}
