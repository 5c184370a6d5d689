//! The manual's pages on checks come from the registry.

use fabricwatch_checks::{Check, FAMILIES, Family, checks, find};
use fabricwatch_model::text;
use fabricwatch_testkit::{assert_generated, repository};

const GENERATED: &str = "<!-- Generated: run `FABRICWATCH_UPDATE=1 cargo test generated`. -->\n";

fn row(check: &&Check) -> String {
    let Check { id, title, severity, hold, .. } = check;
    let hold = if hold.is_zero() { "none".into() } else { text::span(*hold) };
    format!("| [`{id}`](checks/{id}.md) | {title} | {severity} | {hold} |\n")
}

/// Every shell block of the manual says how it is tested. No test runs those of a runbook.
const SHELL_BLOCK: &str = "```sh hardware\n# Needs the affected host and its hardware.\n";

fn page(check: &Check) -> String {
    let Check { id, title, severity, .. } = check;
    let causes: Vec<_> = check.explained_by.iter().map(|id| format!("[`{id}`]({id}.md)")).collect();
    let causes = match causes.is_empty() {
        true => String::new(),
        false => {
            format!("\nPossible causes, to look at first if they are also reported: {}.\n", causes.join(", "))
        }
    };
    let head = format!("{title}. Its worst status is {severity}. [All checks](../checks.md).");
    format!("{GENERATED}# `{id}`\n\n{head}\n{causes}\n{}", check.manual().replace("```sh\n", SHELL_BLOCK))
}

#[test]
fn generated_list_of_checks() {
    let tables = FAMILIES.iter().map(|Family { title: family, checks, .. }| {
        let rows: String = checks.iter().map(row).collect();
        format!("## {family}\n\n| Check | What is wrong | Worst status | Hold |\n|---|---|---|---|\n{rows}\n")
    });
    let text = include_str!("checks.md").replace("TABLES\n", &tables.collect::<String>());
    assert_generated("docs/checks.md", &format!("{GENERATED}{text}"));
}

#[test]
fn generated_runbooks() {
    for check in checks() {
        assert_generated(&format!("docs/checks/{}.md", check.id), &page(check));
    }
    for entry in std::fs::read_dir(repository().join("docs/checks")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(name.strip_suffix(".md").and_then(find).is_some(), "docs/checks/{name} has no check");
    }
}
