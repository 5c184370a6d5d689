//! The packages' contents. The kernel lab installs, upgrades and removes them.

use std::process::Command;

use fabricwatch_testkit::{Daemon, fabricwatch, program, repository};

use crate::{bash, run};

#[test]
fn the_packages_are_whole_and_the_binary_needs_no_checkout() {
    let (Some(binary), Some(_), Some(_)) = (fabricwatch(), program("dpkg-deb"), program("rpmbuild")) else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let sh = |script: &str| bash(folder.path(), script);
    let mut build = Command::new(repository().join("deploy/packages/build"));
    run(build.arg("--binary").arg(binary).args(["--out", "my packages"]).current_dir(folder.path()));
    sh("mv my\\ packages/* .; dpkg-deb --extract *.deb root");

    let deb = sh("cd root; find . -type f -size +0 | cut -c 2- | sort");
    let rpm = sh(
        "rpm --dbpath \"$PWD/db\" -qp --qf '[%{FILEMODES:perms} %{FILENAMES}\\n]' *.rpm | grep ^- | cut -c 12- | sort",
    );
    assert_eq!(deb.replace("vendor-completions", "site-functions"), rpm);
    assert_eq!(sh("tar -tzf *.tar.gz | grep -v /$ | grep -o '/.*' | sort"), rpm);
    for file in [
        "/etc/fabricwatch/config.toml",
        "/usr/lib/systemd/system/fabricwatch-acs.service",
        "/usr/lib/systemd/system/fabricwatch.service",
        "/usr/share/bash-completion/completions/fabricwatch",
        "/usr/share/fabricwatch/alertmanager/fabricwatch.tmpl",
        "/usr/share/fabricwatch/dashboards/fleet.json",
        "/usr/share/fabricwatch/drop-ins/kernel-log.conf",
        "/usr/share/fabricwatch/drop-ins/probes.conf",
        "/usr/share/fabricwatch/prometheus/rules/checks.yml",
        "/usr/share/fabricwatch/slurm/healthcheck",
        "/usr/share/man/man1/fabricwatch.1.gz",
    ] {
        assert!(deb.lines().any(|line| line == file), "{file} is not in\n{deb}");
    }
    sh("test -d root/etc/fabricwatch/conf.d");
    sh("rpm --dbpath \"$PWD/db\" -qpl *.rpm | grep -x /etc/fabricwatch/conf.d");
    assert_eq!(sh("dpkg-deb --contents *.deb | cut -d ' ' -f 1,2 | sort -u"), MODES);

    // The RDMA libraries are loaded at run time, so neither package may require them.
    let needs = sh("dpkg-deb --field *.deb Depends; rpm --dbpath \"$PWD/db\" -qp --requires *.rpm");
    assert!(needs.contains("libc6 (>= 2.") && needs.contains("libc.so.6(GLIBC_2."), "{needs}");
    assert!(!needs.contains("libib") && !needs.contains("rdma"), "{needs}");
    // rpm refuses a package that needs a feature which it lacks. RHEL 8's has these.
    let features = ["CompressedFileNames", "FileDigests", "PayloadFilesHavePrefix", "TildeInVersions"];
    for feature in needs.lines().filter_map(|line| line.strip_prefix("rpmlib(")?.split_once(')')) {
        assert!(features.contains(&feature.0), "{needs}");
    }

    sh("root/usr/bin/fabricwatch config check --config root/etc/fabricwatch/config.toml");
    let mut serve = Command::new(folder.path().join("root/usr/bin/fabricwatch"));
    let daemon = Daemon::listening(serve.args(["serve", "--demo"]).current_dir("/").env_clear());
    fabricwatch_testkit::wait_for("the first poll", || {
        fabricwatch_testkit::get(&daemon.url("/metrics"))
            .filter(|(_, body)| body.contains("fabric_check_status"))
    });
    assert!(daemon.get("/").contains("</html>"));
}

#[test]
fn the_build_explains_bad_arguments() {
    for (arguments, complaint) in [
        (&["--arch", "arm64"][..], "--arch takes x86_64 or aarch64"),
        (&["--arch=aarch64", "--binary=/bin/true"], "not both"),
        (&["--binary", "/dev/null", "tar"], "/dev/null is not a Linux program"),
        (&["--arch", "x86_64", "tar"], "micromamba is not on the PATH"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        // A PATH with all that the build needs up to there, and no micromamba.
        bash(folder.path(), "ln -s $(type -P dirname realpath readelf mkdir uname grep) .");
        let mut build = Command::new(repository().join("deploy/packages/build"));
        build.args(arguments).arg("--out").arg(folder.path());
        let output = build.env("PATH", folder.path()).env("XDG_CACHE_HOME", folder.path()).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && stderr.contains(complaint), "{arguments:?}: {stderr}");
    }
}

const MODES: &str = "-rw-r--r-- root/root\n-rwxr-xr-x root/root\ndrwxr-xr-x root/root\n";
