//! Files of `KEY=value` lines that a shell sources. Nothing is expanded or run.

use std::rc::Rc;

use super::{Setting, UNKNOWN, lines, write};
use crate::host::Host;

/// Given a key and its value, the part of the value that is needed.
pub type Allow = fn(&str, &str) -> Option<String>;

/// The settings have an empty section.
pub fn load(host: &mut Host, path: &str, allow: Allow) -> Option<Vec<Setting>> {
    let shared_path = path.into();
    let settings = host.load(
        path,
        |bytes, room| {
            let settings = lines(bytes, &['#'], Some(""))
                .flat_map(|(line, text)| pick(line, &text, &shared_path, allow));
            room.fill(settings, Setting::count)
        },
        |settings| write(settings.iter().map(written)),
    )?;
    host.report_unknown(&settings);
    Some(settings)
}

fn pick(line: usize, text: &str, path: &Rc<str>, allow: Allow) -> Vec<Setting> {
    let section: Rc<str> = "".into();
    let mut settings = Vec::new();
    for (key, value) in commands(text).flat_map(assignments) {
        if key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && let Some(needed) = allow(&key, value.as_deref().unwrap_or_default().trim_ascii())
        {
            let value = if value.is_some() { needed } else { UNKNOWN.to_owned() };
            settings.push(Setting { path: path.clone(), line, section: section.clone(), key, value });
        }
    }
    settings
}

/// Splits a line at the semicolons that are outside quotes and comments.
fn commands(line: &str) -> impl Iterator<Item = &str> {
    let (mut quote, mut previous) = (None, ' ');
    line.split(move |c| {
        match (quote, c) {
            _ if previous == '\\' => {}
            (None, '"' | '\'') => quote = Some(c),
            // Treat a comment as a quote that is never closed.
            (None, '#') if matches!(previous, ' ' | '\t' | ';') => quote = Some('\n'),
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
        std::mem::replace(&mut previous, c) != '\\' && c == ';' && quote.is_none()
    })
}

/// The value is None where a shell would not assign it: `KEY = value`, `KEY= value`, an open quote.
fn assignments(command: &str) -> Vec<(String, Option<String>)> {
    let is_name = |word: &&str| !matches!(*word, "export" | "readonly" | "");
    let parse = |words: Vec<String>| -> Option<Vec<_>> {
        let words = words.iter().map(String::as_str).filter(is_name);
        words.map(|word| word.split_once('=').map(|(key, value)| (key.into(), Some(value.into())))).collect()
    };
    shlex::split(command).and_then(parse).unwrap_or_else(|| {
        if command.trim_ascii_start().starts_with("export ") && !command.contains('=') {
            return Vec::new();
        }
        command.split([' ', '\t', '=', ':']).find(is_name).map(|key| (key.into(), None)).into_iter().collect()
    })
}

fn written(Setting { line, key, value, .. }: &Setting) -> (usize, String) {
    match shlex::try_quote(value) {
        Ok(quoted) if value != UNKNOWN => (*line, format!("{key}={quoted};")),
        _ => (*line, format!("{key};")),
    }
}
