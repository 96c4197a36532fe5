//! Private parsers, for the property tests and the fuzzer. No part of the API.

use std::fmt::{Debug, Display};

use sandaudit_model::view::Component;

use crate::advisories::{Release, TABLE};

pub struct Reading<V> {
    pub version: V,
    pub is_vendors: bool,
    /// The id of each advisory that it falls under, and the release to move up to.
    pub fixes: Vec<(&'static str, V)>,
}

pub fn release(
    component: Component,
    text: &str,
) -> Option<Reading<impl Copy + Ord + Debug + Display + use<>>> {
    let Release { version, is_vendors, .. } = Release::parse(component, text)?;
    let own = TABLE.advisories.iter().filter(|it| it.components.contains(&component));
    let fixes = own.filter_map(|it| Some((it.id.as_str(), it.fix_for(version)?))).collect();
    Some(Reading { version, is_vendors, fixes })
}
