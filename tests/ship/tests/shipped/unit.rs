use std::process::Command;

use fabricwatch_testkit::{program, repository};

use crate::{bash, run};

#[test]
fn the_exposure_is_at_most_two() {
    let Some(analyze) = program("systemd-analyze") else { return };
    let unit = repository().join("systemd/fabricwatch.service");
    run(Command::new(analyze).args(["security", "--offline=true", "--threshold=20"]).arg(unit));
}

#[test]
fn systemd_understands_every_line() {
    let Some(_) = program("systemd-analyze") else { return };
    let folder = tempfile::tempdir().unwrap();
    let complaints = bash(
        folder.path(),
        &format!(
            "sed s,/usr/bin/fabricwatch,/bin/true, '{0}/fabricwatch.service' >fabricwatch.service
            sed s,/usr/bin/fabricwatch,/bin/true, '{0}/fabricwatch-acs.service' >fabricwatch-acs.service
            cp -r '{0}/drop-ins' fabricwatch.service.d
            systemd-analyze verify --man=no --recursive-errors=no ./*.service 2>&1",
            repository().join("systemd").display()
        ),
    );
    assert_eq!(complaints, "");
}
