//! Every shell block says how it is tested.

use std::process::Command;

use fabricwatch_testkit::repository;

use crate::assert_none;
use crate::page::{Block, Page, manual};

fn is_script_or_function(name: &str) -> bool {
    let function = name.rsplit("::").next().unwrap();
    let mut grep = Command::new("grep");
    grep.args([
        "-rqF",
        "--include=*.rs",
        "--exclude-dir=target",
        &format!("fn {function}("),
        "crates",
        "tests",
    ]);
    repository().join(name).is_file() || grep.current_dir(repository()).status().unwrap().success()
}

fn flaw(block: &Block) -> Option<String> {
    if block.mark("run").is_some() {
        None
    } else if let Some(name) = block.mark("tested-by") {
        (!is_script_or_function(name)).then(|| format!("there is no test or script named {name}"))
    } else if block.mark("hardware").is_some() {
        (!block.text.starts_with("# Needs ")).then(|| "start the block with `# Needs ...`".into())
    } else {
        Some("mark the block `sh run`, `sh tested-by=NAME` or `sh hardware`, or name its language".into())
    }
}

fn mistakes(page: &Page) -> Vec<String> {
    let shell = page.blocks.iter().filter(|block| block.is_shell());
    shell.filter_map(|block| Some(page.mistake(block.range.start, flaw(block)?))).collect()
}

#[test]
fn every_shell_block_is_marked() {
    assert_none(manual().iter().flat_map(mistakes).collect());
}

#[test]
fn a_missing_or_empty_mark_is_noticed() {
    for (fence, first_line, expected) in [
        ("sh", "ls", 1),
        ("", "ls", 1),
        ("sh hardware", "ls", 1),
        ("sh hardware", "# Needs a switch", 0),
        ("sh tested-by=no_such_test", "ls", 1),
        ("sh tested-by=every_shell_block_is_marked", "ls", 0),
        ("sh tested-by=tests/run", "ls", 0),
    ] {
        let page = Page::parse("page.md", &format!("```{fence}\n{first_line}\n```\n"));
        assert_eq!(mistakes(&page).len(), expected, "{fence}");
    }
}
