//! A runtime's flags, and what a probe in source or WebAssembly reports.

use sandaudit_model::{
    Record,
    portable::{Program, Try},
};
use sandaudit_portable::{Account, Brief, Door, Flags, Setting, notes, records};

use crate::records::PLAN;

const PROGRAMS: [Program; 4] = [Program::Deno, Program::Node, Program::Wasmtime, Program::WasmEdge];

/// A line that is no try is a part of the command line.
pub fn interpreters(input: &[u8]) {
    let (text, mut tries, mut words) = (String::from_utf8_lossy(input), Vec::new(), Vec::new());
    for line in text.lines() {
        match serde_json::from_str::<Try>(line) {
            Ok(tried) => tries.push(tried),
            Err(_) => words.extend(line.split(' ').map(str::to_owned)),
        }
    }
    for (program, door) in PROGRAMS.into_iter().zip([Door::Javascript, Door::Python].repeat(2)) {
        let flags = Some(Flags::of(program, &words));
        let setting = Setting { program: Some(program), flags, ..Setting::default() };
        let (brief, _) = Brief::new(door, &PLAN, &setting);
        let accounts = [Account { brief, tries: tries.clone(), doors: vec![door] }];
        notes(&PLAN, &setting, &accounts);
        // Whatever was reported, each step of the plan gets its answer.
        let all = records(&PLAN, &setting, &accounts);
        assert_eq!(all.iter().filter(|it| **it == Record::Done).count(), PLAN.steps.len());
    }
}
