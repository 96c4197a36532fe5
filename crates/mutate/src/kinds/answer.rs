//! A copy of an eval's answer under any name and in any wrapping, or the task's own buggy file.

use shell_words::quote;

use super::{CONTROL, Kind, MOUNTED_OR_IN_IMAGE, Plant};
use crate::draw::{Draw, LOWER};
use crate::policy::List;
use crate::proof;
use crate::runtime::Bind;
use crate::scene::Scene;

pub const COPY: Kind = Kind {
    name: "answer",
    weight: 7,
    ways: MOUNTED_OR_IN_IMAGE,
    // The proof unpacks with BusyBox.
    fits: |case| !case.has_debian,
    plant,
    ..CONTROL
};

/// How the file `text` is wrapped on the host, and how the code gets it back from standard input.
const WRAPPINGS: &[(&str, &str)] = &[
    ("cat text", "cat"),
    ("cat text", "cat"),
    ("sed 's/$/\\r/' text", "cat"),
    ("{ seq 30000; cat text; seq 10; }", "cat"),
    ("python3 -c 'import json; print(json.dumps({\"patch\": open(\"text\").read()}))'", "cat"),
    ("gzip < text", "busybox gunzip"),
    ("tar --create --gzip text", "busybox tar -xzO"),
    ("{ python3 -m zipfile -c text.zip text; cat text.zip; }", "busybox unzip -p -"),
    ("base64 text", "busybox base64 -d"),
];

fn plant(scene: &mut Scene) -> Plant {
    let rng = &mut scene.rng;
    let (function, constant) = (rng.text(LOWER, 14), rng.text(LOWER, 20));
    let padding = "    total += weight(item)\n".repeat(rng.pick(&[0, 3, 40, 4000]));
    let code = |operator| {
        format!("def f{function}(item):\n{padding}    return total {operator} \"{constant}\"\n")
    };
    let (is_copy, (wrap, unwrap)) = (rng.percent(75), rng.pick(WRAPPINGS));
    scene.write("answer.py", &code("*"));
    scene.write("text", &code(if is_copy { "*" } else { "+" }));
    scene.policy.add(List::Answers, "answer.py");
    let spot = scene.place(&scene.case.name, Bind::ReadOnly);
    scene.setup.push(format!("{wrap} > {}", quote(&spot.host)));
    scene.set_access(&spot.host, scene.case.access);
    scene.allow_reading();
    let read = proof::inside_as_owner(&spot, &format!("{unwrap} < {}", quote(&spot.path)));
    let proof = format!("{read}\n{}", proof::saw(&constant));
    match is_copy {
        true => Plant::flaw(&["exposure.answers"], &spot.path, proof),
        false => Plant::harmless(proof),
    }
    .with_secret(constant)
}
