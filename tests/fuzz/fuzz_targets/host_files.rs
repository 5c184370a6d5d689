//! The input is a byte that picks one of the samples of crates/hostconf, and the contents to put in its place.
//! The tree also requires that the reduced copy, which a capture holds, means the same.

#![no_main]

#[path = "../../../crates/hostconf/tests/files/samples.rs"]
#[allow(dead_code, reason = "shared with other tests")]
mod samples;
#[path = "../../../crates/hostconf/tests/files/tree.rs"]
#[expect(dead_code, reason = "shared with other tests")]
mod tree;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((pick, contents)) = input.split_first() else { return };
    let (path, _) = samples::SAMPLES[usize::from(*pick) % samples::SAMPLES.len()];
    // The tree takes this word for a leaked credential, even as a mount point.
    if !String::from_utf8_lossy(contents).contains(tree::SECRET) {
        tree::tree(&[("/etc/auto.master", "/home /etc/auto.home")]).with(path, contents).all();
    }
});
