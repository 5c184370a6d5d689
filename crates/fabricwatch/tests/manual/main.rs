//! The manual is true: its commands work, its sample output is real, and its links lead somewhere.
//!
//! The fence of a shell block in `README.md` or `docs/*.md` says how the block is tested:
//!
//! | Fence | Meaning |
//! |---|---|
//! | `sh run` | It is run on a simulated host, and every command must succeed |
//! | `sh run exit=2,1` | The same, but two commands must fail, with these codes in this order |
//! | `sh tested-by=NAME` | The test function or the script `NAME` runs these commands |
//! | `sh hardware` | No test can run it. Its first line, `# Needs ...`, tells the reader why |
//! | `text output` | What the `run` block before it prints. `FABRICWATCH_UPDATE=1` rewrites it |
//! | `text output=1,3` | The same, but only these paragraphs |

mod commands;
mod links;
mod marks;
mod page;
mod run;

const BINARY: &str = env!("CARGO_BIN_EXE_fabricwatch");

/// Lists all mistakes at once, so that one run is enough to correct them.
#[track_caller]
fn assert_none(mistakes: Vec<String>) {
    assert!(mistakes.is_empty(), "\n{}\n", mistakes.join("\n"));
}
