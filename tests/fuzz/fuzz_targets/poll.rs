//! A sound host that changes, and changes back. The input is a list of changes, each of which is two bytes that pick
//! a file, a byte that says what it becomes, and its contents up to the next `\n--\n`.

#![no_main]

use fabricwatch_fuzz::{SOUND, files};
use fabricwatch_model::text;
use fabricwatch_model::tree::Node;

const END: &[u8] = b"\n--\n";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let paths: Vec<_> = files(&SOUND).map(|(path, _)| path).collect();
    let (mut changed, mut input) = (SOUND.clone(), input);
    while let [high, low, kind, rest @ ..] = input {
        let path = paths[usize::from(u16::from_be_bytes([*high, *low])) % paths.len()];
        let contents = &rest[..rest.windows(END.len()).position(|w| w == END).unwrap_or(rest.len())];
        input = rest.get(contents.len() + END.len()..).unwrap_or_default();
        match kind {
            0 => changed.remove(path),
            1 => changed.link(path, text::name(contents)),
            2..=22 => changed.insert(path, Node::Error((*kind).into())),
            _ => changed.insert(path, Node::File(contents.into())),
        }
    }
    fabricwatch_fuzz::watch([SOUND.clone(), changed, SOUND.clone()]);
});
