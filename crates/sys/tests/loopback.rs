//! The wrappers against this machine's kernel, on the one interface that every machine has.

use std::net::IpAddr;

use fabricwatch_sys::ask;
use fabricwatch_wire::{dcb, link, statistics};

#[test]
fn loopback_has_its_address() {
    let found = link::link(&mut ask, "lo").unwrap();
    assert_eq!((found.index, found.bond, found.ipoib), (1, None, None));
    assert!(found.addresses.contains(&IpAddr::from([127, 0, 0, 1])), "{:?}", found.addresses);
}

#[test]
fn refusals_keep_their_errno() {
    let kernel = &mut ask;
    assert_eq!(link::link(kernel, "no such thing").unwrap_err().raw_os_error(), Some(libc::ENODEV));
    assert_eq!(link::link(kernel, &"x".repeat(16)).unwrap_err().raw_os_error(), Some(libc::ENODEV));
    assert!(statistics::statistics(kernel, "lo").unwrap_err().raw_os_error().is_some());
    assert!(dcb::dcb(kernel, "lo").unwrap_err().raw_os_error().is_some());
}

#[test]
fn verbs_say_what_is_missing() {
    let error = fabricwatch_wire::verbs(&mut ask, "no such thing").unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::Unsupported);
    assert!(error.to_string().contains("install"), "{error}");
}
