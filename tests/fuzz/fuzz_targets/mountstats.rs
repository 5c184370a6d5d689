//! The input is `mountstats`, `mountinfo` and `volumes`, with a NUL between them.

#![no_main]

use fabricwatch_model::tree::{Node, Tree};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut tree = Tree::default();
    let paths = ["/proc/self/mountstats", "/proc/self/mountinfo", "/proc/fs/nfsfs/volumes"];
    for (path, bytes) in paths.into_iter().zip(input.split(|byte| *byte == 0)) {
        tree.insert(path, Node::File(bytes.into()));
    }
    fabricwatch_collect::nfs::mountstats::excerpt(input);
    fabricwatch_fuzz::watch([tree]);
});
