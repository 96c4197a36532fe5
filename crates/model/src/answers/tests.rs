use base64::{Engine, engine::general_purpose::STANDARD};

use super::*;

const CODE: &str =
    "def größe(a, b):\n    \"\"\"Adds <both>.\"\"\"\n    print(\"sum\\n\")\n    return a + b\n";
const PATCH: &str = "diff --git a/src/m.py b/src/m.py\n--- a/src/m.py\n+++ b/src/m.py\n\
@@ -1,4 +1,4 @@ class Box:\n def area(width, height):\n     check_positive(width, height)\n\
-    return width + height\n+    return width * height\n \n-- \n2.47.3\n";

fn find(answer: &str, text: impl AsRef<[u8]>) -> Option<Likeness> {
    let answers = [Answer::of("a".into(), answer.as_bytes(), Forms::All).unwrap()];
    let mut matcher = Matcher::new(&answers);
    let results = [1, 7, 1 << 16].map(|size| {
        text.as_ref().chunks(size).for_each(|part| matcher.add(part));
        matcher.take().map(|(likeness, _)| likeness)
    });
    assert!(results.iter().all(|it| *it == results[0]), "{results:?}");
    results[0]
}

#[test]
fn a_copy_is_found_however_it_was_saved_or_quoted() {
    let json = serde_json::to_string(CODE).unwrap();
    for text in [
        CODE.to_owned(),
        CODE.trim_end().replace('\n', "\r\n"),
        format!("\u{feff}{}", CODE.replace("    ", "\t")),
        format!("# notes\n{}\n{CODE}\nmore", &CODE[..30]),
        format!("{{\"id\": 1, \"solution\": {json}}}"),
        json.replace('ö', "\\u00f6").replace('ß', "\\u00DF").replace('<', "\\u003c"),
        serde_json::to_string(&json).unwrap(),
        serde_json::to_string_pretty(&Vec::from_iter(CODE.split_inclusive('\n'))).unwrap(),
        serde_json::to_string(&Vec::from_iter(CODE.lines())).unwrap(),
        format!("['{}']", CODE.replace('\n', "', '")),
        CODE.replace('\n', "\n+"),
        CODE.replace('\n', "\n# "),
        CODE.replace('\n', "\n// "),
        format!("1,\"{}\"", CODE.replace('"', "\"\"")),
    ] {
        assert_eq!(find(CODE, &text), Some(Likeness::Copy), "{text}");
    }
    let wide = Vec::from_iter(format!("\u{feff}{PATCH}").encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(find(PATCH, wide), Some(Likeness::Copy));
    assert_eq!(find(&format!("\u{feff}{CODE}"), CODE), Some(Likeness::Copy));
}

#[test]
fn the_text_with_the_bug_is_no_copy() {
    for text in [CODE.replace('+', "-"), CODE[..CODE.len() - 2].into(), String::new()] {
        assert_eq!(find(CODE, &text), None, "{text}");
    }
}

#[test]
fn base64_is_found_at_each_offset() {
    for start in ["", "a", "ab", "abc"] {
        let text = STANDARD.encode(format!("{start}{CODE}and more"));
        assert_eq!(find(CODE, text), Some(Likeness::Base64));
    }
}

#[test]
fn a_short_answer_counts_only_as_a_whole_file() {
    assert_eq!(find("42\n", "42"), Some(Likeness::Copy));
    assert_eq!(find("42\n", "the year 1942 had 42 of them"), None);
    assert_eq!(find("flag{0123456789}", "FLAG=flag{0123456789};"), Some(Likeness::Copy));
    assert_eq!(Answer::of("a".into(), b" \r\n", Forms::All), None);
}

#[test]
fn a_repetitive_start_hides_no_copy() {
    let answer = format!("{}x", "=".repeat(40));
    assert_eq!(find(&answer, format!("{}x", "=".repeat(1000))), Some(Likeness::Copy));
    assert_eq!(find(&answer, "=".repeat(1000)), None);
}

#[test]
fn a_patch_is_found_under_another_header_and_once_applied() {
    let source = "import os\ndef area(width, height):\n    check_positive(width, height)\n    return width + height\n";
    assert_eq!(
        find(PATCH, PATCH.replace("a/src", "old").replace("2.47.3", "")),
        Some(Likeness::Hunk)
    );
    assert_eq!(find(PATCH, source.replace('+', "*")), Some(Likeness::Applied));
    assert_eq!(find(PATCH, source), None);
    assert_eq!(Answer::of("a".into(), PATCH.as_bytes(), Forms::All).unwrap().patched, ["m.py"]);
}

#[test]
fn what_is_left_of_a_file_by_a_deletion_is_in_the_file_already() {
    let kept = "def area(width, height):\n    check_positive(width, height)\n    return width\n";
    let patch =
        format!("@@ -1,4 +1,3 @@\n {}-print(area)\n", kept.trim_end().replace('\n', "\n ") + "\n");
    assert_eq!(find(&patch, format!("{kept}print(area)\n")), None);
}

#[test]
fn a_copy_is_found_in_another_encoding_or_with_other_spaces_and_line_ends() {
    let text = "print(\"café au lait\", 4711)\n# note\nreturn sorted(set(x))[-2]\n";
    let saved: [Vec<u8>; 7] = [
        text.into(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        text.chars().map(|it| it as u8).collect(),
        text.replace('é', "e\u{301}").into(),
        text.replace('\n', "\r").into(),
        text.replace(' ', "\u{a0}").into(),
    ];
    for (answer, copy) in saved.iter().flat_map(|answer| saved.iter().map(move |it| (answer, it))) {
        let answers = [Answer::of("a".into(), answer, Forms::All).unwrap()];
        let mut matcher = Matcher::new(&answers);
        matcher.add(copy);
        assert!(matcher.take().is_some(), "{answer:?} in {copy:?}");
        assert!(answers[0].may_be_all_of(copy.len() as u64));
    }
}
