//! The input is a tar. Its checksums are mended and it is gzipped here, or hardly a change would get past them.

#![no_main]

use std::io::Write;

use fabricwatch_collect::capture;
use flate2::Compression;
use flate2::write::GzEncoder;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
    for block in input.chunks(512) {
        if block.len() == 512 && block[257..].starts_with(b"ustar") {
            let mut header = tar::Header::from_byte_slice(block).clone();
            header.set_cksum();
            gzip.write_all(header.as_bytes()).unwrap();
        } else {
            gzip.write_all(block).unwrap();
        }
    }
    if let Ok(tree) = capture::read(&gzip.finish().unwrap()[..]) {
        assert!(tree.iter().all(|(path, _)| path.split('/').all(|part| part != "..")));
        fabricwatch_fuzz::watch([tree]);
    }
});
