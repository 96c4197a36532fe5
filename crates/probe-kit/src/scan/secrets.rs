//! The part of the search for secrets that the scan leaves to the check.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use sandaudit_model::{Record, secrets::files::BULK};
use sandaudit_sys::{Result, fs};

use super::{
    Census, Tree,
    contents::{Look, Reader},
    scope::Scope,
    suspects::{Contents, Suspicion},
};
use crate::{
    Context,
    pace::{self, Share},
    places::MountTraits,
    walk::{Allowance, Entry},
};

/// A walk goes on for this long after the reading has stopped, to count what is left.
const COUNTING: Duration = Duration::from_secs(1);

impl Census {
    /// Reads what the scan put off in a tree, or had no time for, until `deadline`.
    #[doc(hidden)]
    pub fn secrets_in(&self, context: &Context, tree: &Tree, deadline: Instant) -> Contents {
        let first = &tree.contents;
        let is_done = first.unread == 0 && first.bulk.is_empty();
        if is_done || context.plan.demands.briefing.names_only {
            let unread = first.unread + first.bulk.len() as u64;
            return Contents {
                suspects: first.suspects.clone(),
                unread,
                bulk: Vec::new(),
                ..*first
            };
        }
        (context.emit)(Record::Walking(Some(tree.root.to_string_lossy().into_owned())));
        let reader = Reader::new(context, &tree.root, tree.volume, deadline);
        let again =
            (first.unread > 0).then(|| self.again(context, tree, &reader, deadline)).flatten();
        let best = again.as_ref().filter(|again| again.unread < first.unread).unwrap_or(first);
        let mut all = Contents { suspects: best.suspects.clone(), bulk: Vec::new(), ..*best };
        for file in &best.bulk {
            match Entry::at(&file.path, file.depth)
                .map_or(Look::Unread, |it| reader.read(&it, BULK))
            {
                Look::Suspect(suspicion) => all.suspects.push((file.path.clone(), suspicion)),
                Look::Unread => all.unread += 1,
                Look::Clear | Look::Overruled | Look::Bulk => {}
            }
        }
        (context.emit)(Record::Walking(None));
        all
    }

    /// Scans a tree once more. `None` if there is no time left.
    fn again(
        &self,
        context: &Context,
        tree: &Tree,
        reader: &Reader,
        deadline: Instant,
    ) -> Option<Contents> {
        let traits = &MountTraits { metadata: tree.metadata, volume: tree.volume };
        let end = pace::deadline(Share::Most, deadline + COUNTING);
        let allowance = Allowance { entries: context.plan.budget.tree_entries, deadline: end };
        let (root, others) = (&*tree.root, &self.roots_inside(&tree.root));
        let scope = Scope { context, root, traits, others, allowance, reader: Some(reader) };
        let mut counts = (Instant::now() < deadline).then(|| scope.scan())?;
        let mut contents = counts.take_contents();
        if counts.gap.is_some() && tree.gap.is_none() {
            // The rest of the tree was not reached, but what was found stands.
            contents.unread = 1.max(contents.unread);
            contents.suspects.extend_from_slice(&tree.contents.suspects);
        }
        Some(contents)
    }
}

impl Context<'_> {
    /// Looks at a file that is made for logins, whatever its name. `path` has no symlinks.
    #[doc(hidden)]
    pub fn secret_in(&self, path: &Path, deadline: Instant) -> Result<Option<Suspicion>> {
        let metadata = fs::metadata_at(fs::CWD, path)?;
        let entry = Entry { folder: fs::CWD, name: path, path, depth: 0, metadata };
        Ok(match Reader::new(self, path, self.volume(path)?, deadline).look_at_login(&entry) {
            Look::Suspect(suspicion) => Some(suspicion),
            _ => None,
        })
    }
}
