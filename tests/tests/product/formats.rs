//! Files that a release saved still open, whole.

use sandaudit_report::Report;

#[test]
fn a_report_of_format_1_loses_nothing() {
    let parse = |json: &str| serde_json::from_str::<serde_json::Value>(json).unwrap();
    // The first has only the fields that are required; the second has a waiver, causes and drift;
    // the third has scenarios; the fourth is a fleet; the fifth is a batch, with identities.
    for saved in [
        include_str!("../../fixtures/report-1.json"),
        include_str!("../../fixtures/report-1-full.json"),
        include_str!("../../fixtures/report-1-scenarios.json"),
        include_str!("../../fixtures/report-1-fleet.json"),
        include_str!("../../fixtures/report-1-batch.json"),
    ] {
        assert_contains(&parse(&Report::from_json(saved).unwrap().to_json()), &parse(saved));
    }
}

#[test]
fn a_later_format_is_refused_by_name() {
    let error = Report::from_json(r#"{"format": 99}"#).unwrap_err();
    assert!(error.to_string().contains("format 99"));
}

/// A later version may add fields.
fn assert_contains(new: &serde_json::Value, old: &serde_json::Value) {
    match (old.as_object(), old.as_array()) {
        (Some(fields), _) => fields.iter().for_each(|(name, old)| assert_contains(&new[name], old)),
        (_, Some(items)) => {
            items.iter().enumerate().for_each(|(at, old)| assert_contains(&new[at], old))
        }
        _ => assert_eq!(new, old),
    }
}
