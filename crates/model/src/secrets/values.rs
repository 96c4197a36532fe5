//! What may be shown of an option's value.

use super::{
    HIDDEN, by_shape,
    names::{has_password, is_path, is_setting, is_variable_name, shown_name},
    naming::is_secret_name,
    words,
};

/// The keys, in values such as `type=bind,src=/a`, whose own values may be shown.
const KEYS: &str = "apparmor bind-propagation bind-recursive capabilities consistency core count cpu \
    destination device driver dst gid image-subpath ip ip6 label mask max-file max-size memlock mode \
    name no-new-privileges nofile nproc readonly relabel ro rw seccomp size source src stack subpath \
    systempaths target tmpfs-mode tmpfs-size type uid unmask volume-nocopy volume-subpath U";
/// A size in bytes.
const MAX_DIGITS: usize = 12;

/// Redacts a list of settings, as in `/a:/b:ro` or `type=tmpfs,dst=/a`. With `are_names_real`, its
/// names are shown whatever their words.
pub(super) fn settings(value: &str, are_names_real: bool) -> String {
    if by_shape(value).is_some()
        || value.contains("://")
        || has_password(value) && !value.contains("=/")
    {
        return HIDDEN.to_owned();
    }
    let (mut fields, mut shown) = (value.split(','), Vec::new());
    while let Some(field) = fields.next() {
        // A field in quotes runs past its commas.
        if field.starts_with('"') {
            if field.matches('"').count() == 1 {
                fields.find(|rest| rest.ends_with('"'));
            }
            shown.push(HIDDEN.to_owned());
        } else {
            shown.push(self::field(field, are_names_real));
        }
    }
    shown.join(",")
}

fn field(field: &str, are_names_real: bool) -> String {
    let mut shown = Vec::new();
    for part in field.split(':') {
        let Some((key, value)) = part.split_once('=') else {
            shown.push(setting(part, are_names_real));
            continue;
        };
        let is_count = value.parse::<i16>().is_ok() && !is_secret_name(key);
        if KEYS.split(' ').any(|known| known == key) || is_count {
            shown.push(format!("{}={}", shown_name(key), setting(value, are_names_real)));
        } else {
            let is_padding = value.bytes().all(|byte| byte == b'=');
            shown.push(if is_padding { HIDDEN.to_owned() } else { shown_name(part) });
            break;
        }
    }
    shown.join(":")
}

fn setting(text: &str, is_real: bool) -> String {
    let number = text.trim_end_matches(|c| "bkmgtiBKMGT".contains(c));
    let is_amount = (1..=MAX_DIGITS).contains(&number.len())
        && text.len() <= number.len() + 3
        && number.bytes().all(|byte| byte.is_ascii_digit());
    match is_amount || is_real && !text.contains(['=', '@']) {
        true => text.to_owned(),
        false => shown_name(text),
    }
}

/// The name of an image, a container or a program that is known to exist.
pub(super) fn real_name(name: &str) -> String {
    let is_odd = by_shape(name).is_some() || has_password(name);
    if is_odd { HIDDEN.to_owned() } else { name.to_owned() }
}

/// Redacts `NAME` or `NAME=VALUE`. With `keeps_settings`, the value of a variable such as `HOME` or
/// `LOG_LEVEL` is shown if it is plain.
pub(super) fn variable(text: &str, keeps_settings: bool) -> String {
    let (name, value) = text.split_once('=').map_or((text, None), |(k, v)| (k, Some(v)));
    let is_plain = |value: &str| {
        let is_plain_part = |part: &str| {
            (is_path(part) || words::split(part).all(words::is_name)) && shown_name(part) == part
        };
        value.split(':').all(is_plain_part) && !value.contains('@')
    };
    match value {
        _ if !is_variable_name(name, value) => HIDDEN.to_owned(),
        None | Some("") => text.to_owned(),
        Some(value) if keeps_settings && is_setting(name) && is_plain(value) => text.to_owned(),
        Some(_) => format!("{name}={HIDDEN}"),
    }
}
