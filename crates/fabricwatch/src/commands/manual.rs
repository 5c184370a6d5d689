//! What the program says about itself: runbooks, the man page and completions.

use anyhow::{Context, Result};
use clap::CommandFactory;
use fabricwatch_checks::{FAMILIES, Family, fleet};

use crate::cli::Cli;
use crate::output;

pub fn explain(id: Option<&str>) -> Result<()> {
    let width = output::style().width.min(100);
    let Some(id) = id else { return output::print(list(width)) };
    // An alert's name, such as FabricPortDown, finds its check too.
    let letters = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let asked = letters(id);
    if let Some(check) = fleet::CHECKS.iter().find(|check| letters(check.id) == asked) {
        return output::print(runbook(check.id, check.title, &check.runbook.markdown(), width));
    }
    let check =
        fabricwatch_checks::checks().find(|check| letters(check.id) == asked.trim_start_matches("fabric"));
    let check = check.with_context(|| format!("no check is named {id}; `fabricwatch explain` lists them"))?;
    output::print(runbook(check.id, check.title, &check.manual(), width))
}

fn list(width: usize) -> String {
    let line = |id: &str, title: &str| {
        let (first, rest) = (format!("  {id:28}"), " ".repeat(30));
        textwrap::fill(title, textwrap::Options::new(width).initial_indent(&first).subsequent_indent(&rest))
            + "\n"
    };
    let mut text = String::new();
    for &Family { name, title, checks, .. } in FAMILIES {
        text += &format!("{title} (family {name})\n");
        text.extend(checks.iter().map(|check| line(check.id, check.title)));
    }
    text += "Across hosts (only from `fabricwatch fleet`)\n";
    text.extend(fleet::CHECKS.iter().map(|check| line(check.id, check.title)));
    text + "\n`fabricwatch explain ID` shows a check's runbook.\n`fabricwatch check --only` and `--skip` take checks and families.\n"
}

/// The Markdown as plain text. Commands are indented, and never wrapped.
fn runbook(id: &str, title: &str, markdown: &str, width: usize) -> String {
    let (mut text, mut in_code) = (textwrap::fill(&format!("{id}: {title}"), width) + "\n\n", false);
    for line in markdown.lines() {
        if line.starts_with("```") {
            in_code = !in_code;
            continue;
        }
        let indent = match line.split_once(' ') {
            Some(("-", _)) => "  ",
            Some((number, _)) if number.strip_suffix('.').is_some_and(|n| n.parse::<u8>().is_ok()) => "   ",
            _ => "",
        };
        text += &match line.strip_prefix("## ") {
            _ if in_code => format!("    {line}"),
            Some(heading) => heading.to_uppercase(),
            None => textwrap::fill(
                &line.replace("**", ""),
                textwrap::Options::new(width)
                    .subsequent_indent(indent)
                    .word_splitter(textwrap::WordSplitter::NoHyphenation),
            ),
        };
        text.push('\n');
    }
    text
}

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "fabricwatch", &mut script);
    output::print(script)
}

/// One page for all commands.
pub fn man() -> Result<()> {
    let (command, mut page) = (Cli::command().disable_help_subcommand(true), Vec::new());
    let man = clap_mangen::Man::new(command.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    page.extend(b".SH COMMANDS\n");
    describe(&command, "", &mut page);
    man.render_options_section(&mut page)?;
    man.render_extra_section(&mut page)?;
    output::print(page)
}

fn describe(parent: &clap::Command, prefix: &str, page: &mut Vec<u8>) {
    use clap_mangen::roff::{Roff, bold, roman};
    for command in parent.get_subcommands() {
        let name = format!("{prefix}{}", command.get_name());
        if command.has_subcommands() {
            describe(command, &format!("{name} "), page);
            continue;
        }
        let mut roff = Roff::new();
        roff.control("TP", [])
            .text([bold(name)])
            .text([roman(command.get_about().unwrap_or_default().to_string())])
            .control("RS", []);
        for argument in command.get_arguments() {
            let values: Vec<_> =
                argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
            let value = argument
                .get_value_names()
                .filter(|_| argument.get_action().takes_values())
                .map(|names| names.join(" "));
            let value = if values.len() > 1 && value.is_some() { Some(values.join("|")) } else { value };
            let usage: Vec<_> =
                argument.get_long().map(|long| format!("--{long}")).into_iter().chain(value).collect();
            roff.control("TP", [])
                .text([bold(usage.join(" "))])
                .text([roman(argument.get_help().unwrap_or_default().to_string())]);
        }
        page.extend(roff.control("RE", []).to_roff().into_bytes());
    }
}
