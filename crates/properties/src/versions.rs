//! The versions of kernels and runtimes.

use sandaudit_interpret::parsers::release;
use sandaudit_launch::{Installed, parsers::runtime_version};
use sandaudit_model::view::Component;

use crate::dice::Dice;

const COMPONENTS: [Component; 5] = [
    Component::Kernel,
    Component::Runc,
    Component::Containerd,
    Component::CriO,
    Component::Kubelet,
];
/// In their order. A final release has no name.
const STAGES: [&str; 4] = ["alpha", "beta", "rc", ""];

/// Three numbers, a stage and its count, which sort as the version should.
type Parts = ([usize; 3], usize, usize);

pub fn versions(input: &[u8]) {
    let dice = &mut Dice::new(input);
    let (one, other) = (parts(dice), parts(dice));
    let texts = [format(one, dice), format(other, dice)];
    for component in COMPONENTS {
        for text in [&*String::from_utf8_lossy(input), &texts[0]] {
            a_version_round_trips_and_its_fixes_fix(component, text);
        }
        let [a, b] = texts.each_ref().map(|text| release(component, text).unwrap());
        assert_eq!(a.version.cmp(&b.version), one.cmp(&other), "{texts:?}");
        assert!(!a.is_vendors, "{texts:?}");
        let suffix = dice.pick(&["-91-generic", "+dfsg1", "-1ubuntu2", "+k3s1", "-eks-1"]);
        let vendors = release(component, &format!("{}{suffix}", texts[0])).unwrap();
        assert_eq!((vendors.version, vendors.is_vendors), (a.version, true), "{texts:?}");
    }
    let printed = format!("runc version {}\n{}", texts[0], dice.text());
    let read = runtime_version(&dice.text(), &printed);
    assert_eq!(read, Some(Installed::Version(texts[0].clone())));
    // Another runtime's number is never held against runc's advisories.
    let text = String::from_utf8_lossy(input);
    if let Some(Installed::Version(_)) = runtime_version("crun", &text) {
        assert!(text.starts_with("runc version "));
    }
}

fn a_version_round_trips_and_its_fixes_fix(component: Component, text: &str) {
    let Some(read) = release(component, text) else { return };
    let again = release(component, &read.version.to_string()).unwrap();
    assert_eq!((again.version, again.is_vendors), (read.version, false));
    for (advisory, fix) in read.fixes {
        assert!(read.version < fix);
        let moved = release(component, &fix.to_string()).unwrap();
        assert!(
            moved.fixes.iter().all(|(other, _)| *other != advisory),
            "{fix} still has {advisory}"
        );
    }
}

fn parts(dice: &mut Dice) -> Parts {
    let numbers = [6, 20, 120].map(|max| dice.within(0..=max));
    let stage = dice.within(0..=3);
    (numbers, stage, if STAGES[stage].is_empty() { 0 } else { dice.within(0..=12) })
}

fn format(([major, minor, patch], stage, count): Parts, dice: &mut Dice) -> String {
    let mut text = format!("{}{major}.{minor}", dice.pick(&["", "v"]));
    if patch > 0 || dice.any() {
        text += &format!(".{patch}");
    }
    if let name @ ("alpha" | "beta" | "rc") = STAGES[stage] {
        text += &format!("{}{name}{}{count}", dice.pick(&["-", "~", "-0."]), dice.pick(&["", "."]));
    }
    text
}
