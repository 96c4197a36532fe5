//! Reads the policy's answers on the host. The probe gets their fingerprints, and never their text.

use std::{
    collections::BTreeSet,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use sandaudit_launch::{Result, process::bounded::Resolver};
use sandaudit_model::{
    CheckId,
    answers::{Answer, Forms},
    path_pattern::split_glob,
};

use crate::{Audit, LaunchError, policy_paths::Homes};

/// These two keep the plan within the length of one argument.
const MAX_ANSWERS: usize = 500;
const MAX_IN_ALL_FORMS: usize = 50;
const MAX_BYTES: u64 = 64 << 20;
const MAX_NAME: usize = 40;

impl Audit<'_> {
    /// The fingerprints for the probe, of the answers as they are now.
    #[doc(hidden)]
    pub fn answers(&self) -> Result<Vec<Answer>> {
        if !self.selected().contains(&CheckId::Answers) {
            return Ok(Vec::new());
        }
        let resolver = Resolver::new(self.timeout, &self.cancel);
        let list = |named| Ok((named, files(named, &resolver)?));
        let named = self.demands.eval.answers.iter().map(PathBuf::as_path);
        let lists: Vec<_> = named.map(list).collect::<Result<_>>()?;
        let count = lists.iter().flat_map(|(_, files)| files).collect::<BTreeSet<_>>().len();
        if count > MAX_ANSWERS {
            return Err(LaunchError::Usage(format!(
                "the answers are {count} files, and the limit is {MAX_ANSWERS}: give each task its own"
            )));
        }
        if count <= MAX_IN_ALL_FORMS {
            return fingerprints(&lists, Forms::All);
        }
        // Files with the same name and content count as one.
        match fingerprints(&lists, Forms::CopiesOnly)? {
            many if many.len() > MAX_IN_ALL_FORMS => Ok(many),
            _ => fingerprints(&lists, Forms::All),
        }
    }
}

pub(crate) fn note(answers: &[Answer]) -> Option<String> {
    (answers.len() > MAX_IN_ALL_FORMS).then(|| {
        format!("With more than {MAX_IN_ALL_FORMS} answers, their base64, their other encodings and the hunks of patches were not looked for.")
    })
}

/// `lists` are the policy's entries, each with its files.
fn fingerprints(lists: &[(&Path, Vec<PathBuf>)], forms: Forms) -> Result<Vec<Answer>> {
    let mut answers = Vec::new();
    for (named, files) in lists {
        let read = files.iter().filter_map(|file| fingerprint(file, forms).transpose());
        let found: Vec<_> = read.collect::<Result<_>>()?;
        if found.is_empty() {
            return Err(fault(named, "it names no regular file with text in it"));
        }
        for answer in found {
            answers.extend((!answers.contains(&answer)).then_some(answer));
        }
    }
    Ok(answers)
}

/// The regular files that a path, a directory or a glob stands for.
fn files(named: &Path, resolver: &Resolver) -> Result<Vec<PathBuf>> {
    let (base, wildcards) = split_glob(named);
    let base = Homes::find().expand(&base).into_iter().next().unwrap_or(base);
    let base = resolver.real_path(&Path::new(".").join(base)).map_err(|why| fault(named, why))?;
    let top = Path::new(&glob::Pattern::escape(&base.to_string_lossy())).join(wildcards);
    let top: PathBuf = top.components().collect();
    let mut found = Vec::new();
    for pattern in [top.join("**/*"), top] {
        for path in glob::glob(&pattern.to_string_lossy()).map_err(|why| fault(named, why))? {
            found.extend(Some(path.map_err(|why| fault(named, why))?).filter(|it| it.is_file()));
        }
    }
    Ok(found)
}

fn fingerprint(path: &Path, forms: Forms) -> Result<Option<Answer>> {
    let mut content = Vec::new();
    let read = File::open(path).and_then(|it| it.take(MAX_BYTES + 1).read_to_end(&mut content));
    if read.map_err(|why| fault(path, why))? as u64 > MAX_BYTES {
        return Err(fault(path, format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(Answer::of(name.chars().take(MAX_NAME).collect(), &content, forms))
}

fn fault(path: &Path, why: impl std::fmt::Display) -> LaunchError {
    LaunchError::Usage(format!(
        "could not use the answer {} on this machine: {why}",
        path.display()
    ))
}
