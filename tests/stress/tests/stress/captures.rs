//! A capture comes from someone else. A bad one is refused quickly, in little memory, and with the reason.

use std::fs;
use std::io::Write;
use std::process::Command;

use fabricwatch_testkit::fabricwatch;
use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};
use tempfile::TempDir;

use crate::rig::{MEMORY_CAP, Rig, host};

const MANIFEST: &str = "fabricwatch/capture.json";
/// Unlike the time on the wall, this does not depend on how busy the machine is.
const CPU_SECONDS: u32 = 30;

/// The tar crate's own setters refuse the names that matter here.
fn header(kind: EntryType, path: &str, target: &str, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn entry(kind: EntryType, path: &str, contents: &str) -> Vec<u8> {
    let mut bytes = [&header(kind, path, "", contents.len() as u64), contents.as_bytes()].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

fn file(path: &str, contents: &str) -> Vec<u8> {
    entry(EntryType::Regular, path, contents)
}

fn long_named(path: &str) -> Vec<u8> {
    [entry(EntryType::GNULongName, "././@LongLink", path), file("short", "")].concat()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// What `check` says of a capture, on which it must reach no verdict. It must write nothing.
fn answer(capture: &[u8]) -> Option<String> {
    let (binary, folder) = (fabricwatch()?, TempDir::new().unwrap());
    let inner = folder.path().join("inner");
    fs::create_dir(&inner).unwrap();
    fs::write(inner.join("capture.tar.gz"), capture).unwrap();
    let script =
        format!("ulimit {MEMORY_CAP}; ulimit -t {CPU_SECONDS}; exec \"$0\" check --from capture.tar.gz");
    let output = Command::new("sh").args(["-ec", &script]).arg(binary).current_dir(&inner).output().unwrap();
    let said = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    assert_eq!(output.status.code(), Some(3), "{said}");
    assert_eq!([folder.path(), &inner].map(|dir| fs::read_dir(dir).unwrap().count()), [1, 1]);
    assert!(!said.contains('\x1b'), "{said:?}");
    Some(said)
}

#[track_caller]
fn refused(capture: &[u8], reason: &str) {
    let Some(said) = answer(capture) else { return };
    assert!(
        said.contains("capture.tar.gz") && said.contains(reason) && said.len() < 1000,
        "{reason}: {said}"
    );
}

#[test]
fn entries_that_lead_out() {
    let link = |path, target| header(EntryType::Symlink, path, target, 0);
    let manifest = r#"{"format": 1, "errors": {"/../x": 5}}"#;
    for tar in [
        file("../x", "x"),
        file("sys/../../\x1b[2J", "x"),
        file("/absolute", "x"),
        link("proc", "/proc"),
        link("sys/class", "../../sys/class"),
        long_named("../x"),
        file(MANIFEST, manifest),
    ] {
        refused(&gzip(&tar), "leads out of the capture");
    }
    for kind in [EntryType::Link, EntryType::Fifo, EntryType::Char] {
        refused(&gzip(&header(kind, "x", "../x", 0)), "is not a file, a folder or a symbolic link");
    }
}

#[test]
fn links_that_pass_the_checks_stay_inside() {
    let outside = TempDir::new().unwrap();
    host().write_to(outside.path()).unwrap();
    let sys = outside.path().join("sys").display().to_string();
    let by_manifest = file(MANIFEST, &serde_json::json!({"format": 1, "links": {"/sys": sys}}).to_string());
    // Each `up` looks like a step down.
    let by_chain = [("up", "."), ("sys", &format!("up/up/up/up/../../../..{sys}"))]
        .map(|(path, target)| header(EntryType::Symlink, path, target, 0));
    for tar in [by_manifest, by_chain.concat()] {
        assert!(answer(&gzip(&tar)).is_none_or(|said| !said.contains("mlx5")));
    }
}

#[test]
fn too_large() {
    for size in [129 << 20, 1 << 62] {
        refused(&gzip(&header(EntryType::Regular, "x", "", size)), "more than 128 MiB");
    }
    let first = file("first", &"\0".repeat(2 << 20));
    refused(&gzip(&[first, header(EntryType::Regular, "x", "", 127 << 20)].concat()), "more than 128 MiB");
    refused(&gzip(&long_named(&"a/".repeat(65))), "deeper than 64 folders");
    refused(&gzip(&long_named(&"a".repeat(5000))), "longer than 4096 bytes");
}

#[test]
fn too_many_entries() {
    // Each of these stands for 40 folders.
    let deep = |number| file(&format!("{number}/{}x", "a/".repeat(38)), "");
    refused(&gzip(&(0..13_000).flat_map(deep).collect::<Vec<_>>()), "more than 500000 entries");
}

#[test]
fn bombs_outside_any_file() {
    let zeros = vec![0; 2 << 20];
    for kind in [EntryType::GNULongName, EntryType::GNULongLink, EntryType::XHeader] {
        refused(
            &gzip(&[&header(kind, "x", "", 1 << 40), &zeros[..]].concat()),
            "oversized header or trailer",
        );
    }
    refused(&gzip(&[file("x", ""), zeros].concat()), "oversized header or trailer");
}

#[test]
fn a_manifest_that_is_newer_or_damaged() {
    refused(&gzip(&file(MANIFEST, r#"{"format": 2, "errors": []}"#)), "upgrade fabricwatch");
    for manifest in ["", "{}", &"[".repeat(100_000)] {
        refused(&gzip(&file(MANIFEST, manifest)), "manifest is damaged");
    }
}

#[test]
fn a_real_capture_that_is_cut_short_or_damaged() {
    let Some(rig) = Rig::live(&host()) else { return };
    assert!(rig.command("", &["capture", "whole.tar.gz"]).output().unwrap().status.success());
    let whole = fs::read(rig.beside("whole.tar.gz")).unwrap();
    for length in [0, 5, whole.len() / 2, whole.len() - 9, whole.len() - 1] {
        refused(&whole[..length], "not a readable .tar.gz");
    }
    let mut damaged = whole.clone();
    damaged[whole.len() - 6] ^= 1;
    refused(&damaged, "not a readable .tar.gz");
    refused(b"<html>Sign in to download</html>", "not a readable .tar.gz");
}
