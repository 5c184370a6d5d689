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

/// The settings of ours that RHEL 8's systemd 239 knows, by its `load-fragment-gperf.gperf.m4`.
const KNOWN_TO_239: &str = "After AmbientCapabilities BindReadOnlyPaths CapabilityBoundingSet Description \
    DeviceAllow DevicePolicy Documentation EnvironmentFile ExecReload ExecStart ExecStartPre IPAddressDeny KillMode \
    LimitMEMLOCK LockPersonality MemoryDenyWriteExecute NoNewPrivileges PartOf PrivateMounts ProtectControlGroups \
    ProtectKernelModules ProtectKernelTunables ProtectSystem RemoveIPC Restart RestartSec RestrictAddressFamilies \
    RestrictNamespaces RestrictRealtime RestrictSUIDSGID RuntimeDirectory StateDirectory StateDirectoryMode \
    StopWhenUnneeded SystemCallArchitectures SystemCallErrorNumber SystemCallFilter TimeoutStartSec TimeoutStopSec \
    Type UMask User WantedBy Wants WatchdogSec";
/// The same for groups of system calls, by its `seccomp-util.c`. Without its allow list, the daemon could not start.
const GROUPS_KNOWN_TO_239: &str = "@ipc @keyring @mount @network-io @privileged @resources @system-service";

#[test]
fn the_manual_names_every_line_that_systemd_239_ignores() {
    let manual = std::fs::read_to_string(repository().join("docs/install.md")).unwrap();
    let lines = bash(&repository().join("systemd"), "grep -h '^[A-Z]' *.service drop-ins/*");
    for line in lines.lines() {
        let (key, value) = line.split_once('=').unwrap();
        if !KNOWN_TO_239.split(' ').any(|known| known == key) {
            assert!(manual.contains(&format!("`{key}`")), "docs/install.md does not name {key}");
        }
        for word in value.split([' ', '~']) {
            let is_device_number = word.strip_prefix("char-").is_some_and(|rest| rest.parse::<u32>().is_ok());
            if is_device_number || word.starts_with("modprobe@") {
                assert!(manual.contains(word), "docs/install.md does not name {word}");
            }
            assert!(
                !word.starts_with('@') || GROUPS_KNOWN_TO_239.split(' ').any(|known| known == word),
                "{line}"
            );
        }
    }
}
