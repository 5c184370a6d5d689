//! Whatever a file holds, reading it does not panic and its reduced copy means the same: see `Tree::through`.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use crate::samples::SAMPLES;
use crate::tree::{SECRET, Tree, tree};

/// What the formats give a meaning to.
const PIECES: &[&str] = &[
    "\n",
    "\n",
    "\r",
    "\r\n",
    " ",
    "\t",
    "\x0c",
    "\\",
    "\\\n",
    "\"",
    "'",
    "#",
    " #",
    ";",
    "=",
    ":",
    ":/",
    ",",
    "[",
    "]",
    "{",
    "}",
    "*",
    "&",
    "/",
    "-",
    "+",
    "!",
    "$",
    "|",
    ">",
    ".",
    "0",
    "\u{feff}",
    "\u{a0}",
    "é",
    "\\040",
    "rdma",
    "proto=",
    "nfs",
    "(unknown)",
];

fn edit() -> impl Strategy<Value = (Index, usize, Vec<u8>)> {
    let piece = prop_oneof![
        8 => select(PIECES).prop_map(Vec::from),
        1 => Just(Vec::new()),
        1 => any::<u8>().prop_map(|byte| vec![byte]),
    ];
    (any::<Index>(), prop_oneof![3 => Just(0), 1 => 0..12_usize], piece)
}

/// One sample, with the master map that leads to the other map.
fn alone(path: &str, bytes: &[u8]) -> Tree {
    tree(&[("/etc/auto.master", "/home /etc/auto.home")]).with(path, bytes)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damaged_files_are_read_alike_when_reduced(edits in prop::collection::vec(edit(), 1..8)) {
        for (path, text) in SAMPLES {
            // An edit can move a credential into a place that is needed, such as a mount point.
            let mut bytes = text.replace(SECRET, "word").into_bytes();
            for (at, removed, piece) in &edits {
                let at = at.index(bytes.len() + 1);
                bytes.splice(at..bytes.len().min(at + removed), piece.iter().copied());
            }
            alone(path, &bytes).all();
        }
    }

    #[test]
    fn credentials_are_dropped_wherever_their_lines_are(
        moves in prop::collection::vec(any::<(Index, Index)>(), 0..4),
        at in any::<Index>(),
        line in select(&["# hunter2", "password=hunter2", "key = \"hunter2\"", "secret: hunter2", "hunter2"][..]),
    ) {
        for (path, text) in SAMPLES {
            let whole = text.replace("\\\n", "");
            let mut lines: Vec<_> = whole.lines().collect();
            lines.insert(at.index(lines.len()), line);
            let count = lines.len();
            for (a, b) in &moves {
                lines.swap(a.index(count), b.index(count));
            }
            alone(path, lines.join("\n").as_bytes()).all();
        }
    }
}
