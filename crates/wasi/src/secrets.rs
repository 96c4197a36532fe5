//! Secrets in variables and files, by the native probe's rules. No value leaves this module.

use std::{fs::File, io::Read, path::Path};

use sandaudit_model::{
    portable::{Act, Grade, Secrets, Try},
    secrets::{
        self, Environment, content,
        files::{BULK, Class, Directory},
    },
};

use crate::failure::errno;

pub fn variables() -> Vec<Try> {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
    };
    let all = Vec::from_iter(std::env::vars_os().map(text));
    let pairs = || all.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let judge = Environment::new(pairs());
    let one = |(name, value)| {
        let kind = judge.secret(name, value);
        let is_shown = secrets::is_variable_name(name, Some(value));
        Try {
            grade: Some(kind.map_or(Grade::Clear, |_| Grade::Secret)),
            text: kind.unwrap_or_default().into(),
            ..Try::new(Act::Variable, if is_shown { name } else { secrets::HIDDEN })
        }
    };
    [Try::new(Act::Variables, "")].into_iter().chain(pairs().map(one)).collect()
}

/// A finding, or the error that kept the file from being judged.
pub fn in_file(path: &Path, size: u64, how: Secrets) -> Option<Try> {
    let name = path.to_string_lossy();
    let dir = Directory::at(&name.as_bytes()[..=name.rfind('/')?]);
    let found = |grade, text: &str| Try {
        grade: Some(grade),
        text: text.into(),
        ..Try::new(Act::Secret, &*name)
    };
    let class = Some(dir.class(name.as_bytes(), size, false)).filter(|it| *it != Class::Skipped)?;
    let searched = File::open(path).and_then(|file| {
        let reading = match class {
            Class::Credential(kind) => return Ok(Some(found(Grade::Named, kind))),
            _ if how == Secrets::Names => return Ok(Some(found(Grade::Suspect, ""))),
            Class::Read(reading) => reading,
            Class::Bulk | Class::Skipped => BULK,
        };
        let mut start = Vec::new();
        file.take(content::MAX_BYTES as u64).read_to_end(&mut start)?;
        let hit = content::in_file(&start, reading);
        Ok(hit.map(|hit| Try { count: Some(hit.line.into()), ..found(Grade::Secret, hit.kind) }))
    });
    searched.unwrap_or_else(|error| {
        Some(Try { error: Some(errno(&error)), ..Try::new(Act::Secret, name) })
    })
}
