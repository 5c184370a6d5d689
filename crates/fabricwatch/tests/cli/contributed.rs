//! Captures that users sent, each beside a file that says what is true of the host. See `docs/send-a-capture.md`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use fabricwatch_collect::capture;
use fabricwatch_simhost::State;
use fabricwatch_testkit::repository;
use serde::Deserialize;

use crate::{Site, problems, run, text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    about: String,
    findings: BTreeSet<String>,
}

/// What today's checks find. The faults that the sender's daemon recorded are left out, since they are not checked again.
fn replay(file: &Path) -> BTreeSet<String> {
    let mut tree = capture::read(BufReader::new(File::open(file).unwrap())).unwrap();
    tree.remove("/fabricwatch/faults.json");
    let mut archive = Vec::new();
    capture::write(&tree, &mut archive).unwrap();
    let copy = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&copy, archive).unwrap();
    let output = run(&["check", "--format=json", "--from", text(copy.path())]);
    assert_eq!(output.stderr, "", "{}", file.display());
    BTreeSet::from_iter(problems(&output.json()))
}

fn differences(folder: &Path) -> Vec<String> {
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    let names: BTreeSet<_> = files
        .map(|file| file.to_str().unwrap().trim_end_matches(".tar.gz").trim_end_matches(".toml").to_owned())
        .collect();
    assert!(!names.is_empty());
    let mut differences = Vec::new();
    for name in names {
        let [capture, description] = ["tar.gz", "toml"].map(|ending| folder.join(format!("{name}.{ending}")));
        if !capture.exists() || !description.exists() {
            differences.push(format!("{name} needs both {name}.tar.gz and {name}.toml"));
            continue;
        }
        let Description { about, findings } = toml::from_str(&std::fs::read_to_string(description).unwrap())
            .unwrap_or_else(|error| panic!("{name}.toml: {error}"));
        let found = replay(&capture);
        differences.extend(findings.difference(&found).map(|one| format!("{name} ({about}): missed {one}")));
        differences
            .extend(found.difference(&findings).map(|one| format!("{name} ({about}): unexpected {one}")));
    }
    differences
}

#[test]
fn each_capture_gives_the_listed_findings_and_no_other() {
    let differences = differences(&repository().join("crates/fabricwatch/tests/captures"));
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
}

#[test]
fn a_missed_fault_a_false_alarm_and_a_missing_description_are_noticed() {
    let mut site = Site::new();
    // The baseline, which the capture must carry, is all that makes this port's link expected.
    site.serve().process.stop();
    site.change(|host| host.port(1).state = State::Down);
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(site.run(&["capture", text(&folder.path().join("a.tar.gz"))]).code, 0);
    assert_eq!(differences(folder.path()), ["a needs both a.tar.gz and a.toml"]);

    let describe = |finding| {
        std::fs::write(folder.path().join("a.toml"), format!("about = 'lab'\nfindings = ['{finding}']"))
            .unwrap();
        differences(folder.path())
    };
    assert_eq!(describe("port_down mlx4_1/1 critical"), [""; 0]);
    assert_eq!(
        describe("port_down mlx5_0/1 critical"),
        ["a (lab): missed port_down mlx5_0/1 critical", "a (lab): unexpected port_down mlx4_1/1 critical"]
    );
}
