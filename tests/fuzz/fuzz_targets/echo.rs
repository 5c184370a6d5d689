//! The input is a packet from the fabric: a connection's private data, an echo, or an NFS server's reply.

#![no_main]

use fabricwatch_wire::bandwidth::{Offer, Operation, Refusal};
use fabricwatch_wire::echo::{Echo, Greeting, HEAD};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = (Operation::decode(input), Offer::decode(input), Refusal::decode(input));
    fabricwatch_wire::nfs_null::is_reply(input, 1);
    if let Some(greeting) = Greeting::decode(input) {
        assert!(input.starts_with(&greeting.encode()));
    }
    if let Some(mut echo) = Echo::decode(input, input.len()) {
        assert_eq!(echo.kind.bytes as usize, input.len());
        assert_eq!(echo.encode().len(), HEAD);
        assert_eq!(Echo::decode(&echo.encode(), input.len()).as_ref(), Some(&echo));
        echo.seen.add(echo.sequence);
        assert_ne!(echo.seen.has(echo.seen.highest.wrapping_add(1)), Some(true));
    }
});
