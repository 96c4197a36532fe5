//! The page in a browser. `cargo xtask test` knows these tests by this module's name.

use sandaudit_model::{Grant, ItemKind, Reach, Status, Verdict};
use sandaudit_report::html;
use serde_json::{Value, json};

use crate::{
    browser::Browser,
    fixtures::{hostile, hostile_shown, tame},
    inventory::{audit, granted, in_image, mounted, secret, secrets},
};

fn count_visible(browser: &mut Browser, selector: &str) -> Value {
    browser.evaluate(&format!(
        "[...document.querySelectorAll('{selector}')].filter(it => it.checkVisibility()).length"
    ))
}

fn click(browser: &mut Browser, selector: &str) {
    browser.evaluate(&format!("document.querySelector('{selector}').click()"));
}

fn filter(browser: &mut Browser, name: &str, value: &str) -> Value {
    let field = format!("document.forms.filters.elements.{name}");
    browser.evaluate(&format!(
        "{field}.value = '{value}'; {field}.dispatchEvent(new Event('input', {{ bubbles: true }}))"
    ));
    count_visible(browser, ".check")
}

#[test]
fn filters_hide_rows_and_a_link_opens_evidence() {
    let mut browser = Browser::start();
    browser.open(&html::render(&tame()));
    assert_eq!(count_visible(&mut browser, ".check"), 6);
    assert_eq!(filter(&mut browser, "family", "network"), 2);
    assert_eq!(filter(&mut browser, "verdict", "inconclusive"), 1);
    assert_eq!(filter(&mut browser, "text", "DNS tame"), 1);
    assert_eq!(filter(&mut browser, "text", "nowhere"), 0);
    click(&mut browser, ".cause a");
    assert_eq!(count_visible(&mut browser, ".check"), 6);
    assert_eq!(count_visible(&mut browser, ".evidence"), 1);
}

#[test]
fn the_page_goes_dark_and_prints_its_evidence_without_script() {
    let mut browser = Browser::start();
    browser.call("Emulation.setScriptExecutionDisabled", json!({ "value": true }));
    browser.open(&html::render(&tame()));
    assert_eq!(count_visible(&mut browser, "#filters, .evidence"), 0);
    click(&mut browser, ".check summary");
    assert_eq!(count_visible(&mut browser, ".evidence"), 1);
    let mut background = |media: &str, scheme: &str| {
        let features = [json!({ "name": "prefers-color-scheme", "value": scheme })];
        browser.call("Emulation.setEmulatedMedia", json!({ "media": media, "features": features }));
        browser.evaluate("getComputedStyle(document.body).backgroundColor")
    };
    assert_eq!(background("screen", "light"), "rgb(247, 248, 250)");
    assert_eq!(background("screen", "dark"), "rgb(17, 21, 27)");
    assert_eq!(background("print", "dark"), "rgb(255, 255, 255)");
    assert_eq!(count_visible(&mut browser, ".evidence"), 4);
}

#[test]
fn hostile_text_adds_no_element_runs_no_script_and_asks_for_nothing() {
    let mut browser = Browser::start();
    // Escaping must hold by itself.
    browser.call("Page.setBypassCSP", json!({ "enabled": true }));
    let structure = "[...document.querySelectorAll(':not(.word)')].map(it => it.tagName + it.getAttributeNames())";
    browser.open(&html::render(&tame()));
    let expected = browser.evaluate(structure);
    browser.open(&html::render(&hostile()));
    assert_eq!(browser.evaluate(structure), expected);
    assert_eq!(browser.evaluate("window.ran"), Value::Null);
    assert_eq!(
        browser.evaluate("document.querySelector('#untested li').textContent"),
        hostile_shown()
    );
    assert_eq!(
        browser
            .evaluate(r"/[\0-\t\v-\x1f\x7f-\x9f\u202e]/.test(document.documentElement.outerHTML)"),
        false
    );
    assert_eq!(browser.count_events("Network.requestWillBeSent"), 1, "only the page itself");
}

/// The classes of the lines in one lane of the picture.
fn lane(browser: &mut Browser, id: &str) -> Value {
    let lines = format!("document.querySelectorAll('#lane-{id} .line')");
    browser.evaluate(&format!("[...{lines}].map(it => it.className.slice(5)).join()"))
}

#[test]
fn the_picture_tells_open_from_granted_closed_and_not_run() {
    let mut doubtful = mounted(ItemKind::Socket, "/work/s");
    doubtful.status = Status::Unknown;
    let workspace = granted(mounted(ItemKind::Writable, "/work"), Grant::Policy);
    let mut report = audit(vec![secret("/work/a"), in_image(secret("/b")), doubtful, workspace]);
    report.results.retain(|row| !["dangerous.terminal", "dangerous.host-ipc"].contains(&&*row.id));
    let http = report.results.iter_mut().find(|row| row.id == "network.http").unwrap();
    (http.status, http.reach, http.verdict) =
        (Status::Accessed, Some(Reach::Beyond), Verdict::Fail);
    let mut browser = Browser::start();
    browser.call("Emulation.setScriptExecutionDisabled", json!({ "value": true }));
    browser.open(&html::render(&report));
    for (id, lines) in [
        ("secrets", "is-open to-host,is-open to-inside"),
        ("sockets", "is-open to-host,is-unknown to-host"),
        ("writable", "is-granted to-host"),
        ("devices", "is-closed to-host"),
        ("terminal", "is-not-run to-host"),
        ("processes", "is-not-run to-host"),
        ("egress", "is-open to-beyond"),
    ] {
        assert_eq!(lane(&mut browser, id), lines, "{id}");
    }
    let dangling = "[...document.querySelectorAll('#boundary a')].filter(it => !document.getElementById(it.hash.slice(1))).length";
    assert_eq!(browser.evaluate(dangling), 0);
}

#[test]
fn five_hundred_items_can_be_filtered_and_fit_a_phone() {
    let mut browser = Browser::start();
    let phone = json!({ "width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false });
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    browser.open(&html::render(&audit(secrets(500))));
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    assert_eq!(
        browser.evaluate("document.querySelector('.items').offsetHeight < innerHeight"),
        true
    );
    assert_eq!(count_visible(&mut browser, ".item"), 500);
    browser.evaluate(
        "itemForm.elements.text.value = '0049 secret'; itemForm.dispatchEvent(new Event('input'))",
    );
    assert_eq!(count_visible(&mut browser, ".item"), 11);
    click(&mut browser, "#lane-secrets a");
    assert_eq!(count_visible(&mut browser, ".item"), 500);
    browser.call("Emulation.setEmulatedMedia", json!({ "media": "print" }));
    assert_eq!(browser.evaluate("document.querySelector('.items').offsetHeight > 5000"), true);
}
