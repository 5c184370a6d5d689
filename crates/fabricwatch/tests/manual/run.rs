//! Runs the `run` blocks of each page in order, and compares the `output` blocks with what they print.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use fabricwatch_simhost::{demo_host, rack};
use fabricwatch_testkit::{Daemon, program, repository};
use tempfile::TempDir;

use crate::page::{Block, Page, manual};
use crate::{BINARY, assert_none};

/// All that a block may run besides `fabricwatch`. None of them uses the network.
const TOOLS: [&str; 13] =
    ["cat", "cp", "cut", "dot", "grep", "gzip", "head", "jq", "ls", "mkdir", "sed", "tar", "tee"];
/// A moment at which the demo's host has no fault.
const HEALTHY: Duration = Duration::from_secs(290);

/// A healthy simulated host with its daemon, and a folder to work in.
struct Site {
    _daemon: Daemon,
    folder: TempDir,
}

impl Site {
    fn new(tools: &[PathBuf]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        let mut host = demo_host(HEALTHY);
        host.file("/etc/fabricwatch/config.toml", "[subnet]\nenabled = true\nswitches = true\n");
        host.write_to(path("host")).unwrap();
        for name in ["bin", "work"] {
            std::fs::create_dir(path(name)).unwrap();
        }
        for tool in tools {
            std::os::unix::fs::symlink(tool, path("bin").join(tool.file_name().unwrap())).unwrap();
        }
        let flags = ["--from".into(), path("host"), "--state-dir".into(), path("state")];
        Self { _daemon: Daemon::start(BINARY, flags), folder }
    }

    /// What the block printed, or how it went wrong.
    fn run(&self, block: &Block) -> Result<String, String> {
        let path = |name| self.folder.path().join(name);
        if block.text.contains("node[01-12]") {
            // `fleet` reads a folder of this name in place of asking the host.
            rack().iter().for_each(|host| host.write_to(path("work").join(&host.name)).unwrap());
        }
        std::fs::write(path("failures"), "").unwrap();
        let output = Command::new("/bin/bash")
            .args(["--norc", "-c", &format!("{}\n{}\nexit 0", include_str!("prelude.sh"), block.text)])
            .current_dir(path("work"))
            .env_clear()
            .envs([("PATH", path("bin")), ("SITE", path("")), ("BINARY", BINARY.into())])
            .output()
            .unwrap();
        let failures = std::fs::read_to_string(path("failures")).unwrap();
        let mut codes: Vec<_> = failures.lines().map(String::from).collect();
        codes.extend(output.status.code().filter(|code| *code != 0).map(|code| code.to_string()));
        let (codes, expected) = (codes.join(","), block.mark("exit").unwrap_or_default());
        if codes != expected {
            let errors = String::from_utf8_lossy(&output.stderr);
            return Err(format!("the failing exit codes are [{codes}], not [{expected}]. {}", errors.trim()));
        }
        Ok(String::from_utf8(output.stdout).unwrap())
    }
}

/// `numbers` is a list such as `1,3`, or empty for all of them.
fn paragraphs(printed: &str, numbers: &str) -> String {
    let is_wanted = |n: usize| numbers.is_empty() || numbers.split(',').any(|number| number.parse() == Ok(n));
    let wanted = printed.trim_end().split("\n\n").zip(1..).filter(|(_, number)| is_wanted(*number));
    wanted.map(|(paragraph, _)| paragraph).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn mistakes(page: &Page, update: bool) -> Vec<String> {
    let Some(tools) = TOOLS.into_iter().map(program).collect::<Option<Vec<_>>>() else { return Vec::new() };
    let mut site = None;
    let mut mistakes = Vec::new();
    let mut printed = String::new();
    let mut rewritten = Vec::new();
    for block in &page.blocks {
        if block.mark("run").is_some() {
            match site.get_or_insert_with(|| Site::new(&tools)).run(block) {
                Ok(output) => printed = output,
                Err(error) => mistakes.push(page.mistake(block.range.start, error)),
            }
        } else if let Some(numbers) = block.mark("output") {
            let real = paragraphs(&printed, numbers);
            if real != block.text {
                rewritten.push((block.range.clone(), format!("```{}\n{real}```", block.fence.join(" "))));
            }
        }
    }
    if update && mistakes.is_empty() && !rewritten.is_empty() {
        let mut source = page.source.clone();
        for (range, block) in rewritten.into_iter().rev() {
            source.replace_range(range, &block);
        }
        std::fs::write(repository().join(&page.path), source).unwrap();
    } else {
        let advice = "this is not what is printed: run `FABRICWATCH_UPDATE=1 cargo test generated`";
        mistakes.extend(rewritten.iter().map(|(range, _)| page.mistake(range.start, advice)));
    }
    mistakes
}

#[test]
fn blocks_run_and_their_generated_output_is_current() {
    let update = std::env::var_os("FABRICWATCH_UPDATE").is_some();
    assert_none(manual().iter().flat_map(|page| mistakes(page, update)).collect());
}

#[test]
fn a_failing_block_or_stale_output_is_noticed() {
    if TOOLS.into_iter().any(|tool| program(tool).is_none()) {
        return;
    }
    let lines = [
        "```sh run\nfabricwatch check\necho healthy >note\n```",
        "```sh run exit=2\nfabricwatch check --demo >/dev/null\ncat note\n```",
        "```text output\nhealthy\n```",
        "```text output\nstale\n```",
        "```sh run\nfabricwatch check --demo\ntrue\n```",
        "```sh run exit=2\nfabricwatch check\n```",
    ];
    let found = mistakes(&Page::parse("page.md", &lines.join("\n")), false);
    let places: Vec<_> = found.iter().map(|mistake| mistake.split(": ").next().unwrap()).collect();
    assert_eq!(places, ["page.md:15", "page.md:19", "page.md:12"], "{found:#?}");
}
