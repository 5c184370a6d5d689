//! Files of `KEY=value` lines that a shell sources. Nothing is expanded or run.

use std::rc::Rc;

use super::{Setting, lines, write};
use crate::host::Host;

/// Given a key and its value, the part of the value that is needed.
pub type Allow = fn(&str, &str) -> Option<String>;

/// The settings have an empty section.
pub fn load(host: &mut Host, path: &str, allow: Allow) -> Option<Vec<Setting>> {
    host.load(
        path,
        |bytes| pick(bytes, path.into(), allow),
        |settings| write(settings.iter().map(assignment)),
    )
}

fn pick(bytes: &[u8], path: Rc<str>, allow: Allow) -> Vec<Setting> {
    let section: Rc<str> = "".into();
    let mut settings = Vec::new();
    for (line, text) in lines(bytes, &['#'], Some("")) {
        let words = shlex::split(&text).unwrap_or_default();
        let words = words.iter().filter(|word| !matches!(word.as_str(), "export" | "readonly" | ";"));
        for (key, value) in words.map_while(|word| word.split_once('=')) {
            let value = value.split([';', '\0']).next().unwrap_or_default().trim_ascii();
            if key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                && let Some(value) = allow(key, value)
            {
                settings.push(Setting {
                    path: path.clone(),
                    line,
                    section: section.clone(),
                    key: key.into(),
                    value,
                });
            }
        }
    }
    settings
}

fn assignment(setting: &Setting) -> (usize, String) {
    (setting.line, format!("{}={} ", setting.key, shlex::try_quote(&setting.value).unwrap_or_default()))
}
