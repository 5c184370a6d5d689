//! The program's own parser accepts every `fabricwatch` command that the manual shows.

use std::process::Command;

use regex_lite::Regex;

use crate::page::{Page, manual_and_runbooks};
use crate::{BINARY, assert_none};

/// The program where a command starts, or after another that runs it. The group is its arguments, up to a pipe, a
/// redirection or a comment.
const COMMAND: &str = concat!(
    r"(?m)(?:^|[|;&(=]|\$ |\b(?:sudo(?: -u \S+)?|ssh \S+|clush .*'|if|until|exec(?: \w+)?|--) )\s*(?:/usr/bin/)?",
    r#"fabricwatch +((?:'[^'\n]*'|"[^"\n]*"|[^|;&<>()#'"\n])+)"#,
);

/// With `--help` at the end, the program parses what comes before it and does nothing. So this finds unknown
/// commands and flags and bad values, and allows a sentence to leave out a required argument.
fn refusal(arguments: &str) -> Option<String> {
    let words = shlex::split(arguments)?;
    // This one is for the daemon's own use, and is started before the parser.
    if words.first()? == fabricwatch_probe::worker::COMMAND {
        return None;
    }
    let words = words.iter().take_while(|word| !["--", "..."].contains(&word.as_str()));
    let output = Command::new(BINARY).args(words).arg("--help").output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    let is_placeholder = Regex::new("^error: invalid value '[A-Z_]+'").unwrap().is_match(&error);
    (!output.status.success() && !is_placeholder).then(|| error.lines().next().unwrap_or_default().into())
}

fn mistakes(page: &Page) -> Vec<String> {
    let command = Regex::new(COMMAND).unwrap();
    let blocks = page.blocks.iter().filter(|block| block.is_shell());
    let blocks =
        blocks.map(|block| (block.range.start, block.text.replace("\\\n", " ").replace(" 2>", " >")));
    let inline = page.inline_code.iter().map(|code| (code.offset, code.text.clone()));
    let mut mistakes = Vec::new();
    for (offset, code) in blocks.chain(inline) {
        for found in command.captures_iter(&code) {
            let arguments = found[1].trim();
            if let Some(error) = refusal(arguments) {
                mistakes.push(page.mistake(offset, format!("fabricwatch {arguments}: {error}")));
            }
        }
    }
    mistakes
}

#[test]
fn every_command_is_accepted() {
    assert_none(manual_and_runbooks().iter().flat_map(mistakes).collect());
}

#[test]
fn a_wrong_command_is_noticed() {
    for (code, expected) in [
        ("`fabricwatch chek`", 1),
        ("`sudo fabricwatch check --format yaml`", 1),
        ("`clush -w 'node[1-2]' fabricwatch check --strikt`", 1),
        ("```sh\nls | fabricwatch fleet - \\\n  --quick\n```", 1),
        ("`fabricwatch check --wait DURATION | head --lines 1`", 0),
        ("`podman exec fabricwatch fabricwatch check`", 0),
        ("`podman exec fabricwatch fabricwatch chek`", 1),
        ("`kubectl exec -n fabricwatch POD -- fabricwatch check`", 0),
        ("`journalctl -u fabricwatch --follow`", 0),
    ] {
        assert_eq!(mistakes(&Page::parse("page.md", code)).len(), expected, "{code}");
    }
}
