//! Every format, read back by a real parser, and the page in a real browser.

mod browser;
mod files;
mod fixtures;
mod fleet;
mod in_chromium;
mod inventory;
