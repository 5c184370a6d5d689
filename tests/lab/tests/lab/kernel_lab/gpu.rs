//! ACS between a GPU and an adapter on one switch, set by `setpci` and read back by `lspci`.
//!
//! The GPU is QEMU's ATI card. The switch's downstream ports are root ports, because only those have ACS in QEMU.

use fabricwatch_lab::{Adapter, Guest, Machine, User};
use fabricwatch_model::Status::{Ok, Warning};
use fabricwatch_model::{Finding, Report};

use super::packaged::systemd::Systemd;

const BLOCKED: &str = "gpu_direct_blocked";
const ADAPTER: &str = Adapter::DEVICE;
const GPU: &str = "0000:04:00.0";
const ROOT_PORT: &str = "0000:00:10.0";
/// The adapter's port and the GPU's.
const BETWEEN: [&str; 2] = ["0000:02:00.0", "0000:02:01.0"];
const EMPTY_PORT: &str = "0000:02:02.0";

/// A command that covers a file of sysfs with another text.
fn cover(file: &str, text: &str) -> String {
    format!("new=$(mktemp); echo {text} >$new; chmod 644 $new; mount --bind $new {file}\n")
}

#[test]
fn acs_is_found_and_mended() {
    let machine = Machine::new()
        .qemu("-cpu qemu64,-hypervisor -smbios type=1,manufacturer=Lab,product=Server")
        .qemu("-device pcie-root-port,id=root,chassis=1,addr=10 -device x3130-upstream,id=switch,bus=root")
        .qemu("-device pcie-root-port,id=port0,bus=switch,chassis=2,addr=0 -device e1000e,bus=port0,romfile=")
        .qemu(
            "-device pcie-root-port,id=port1,bus=switch,chassis=3,addr=1 -device ati-vga,bus=port1,romfile=",
        )
        .qemu("-device pcie-root-port,id=port2,bus=switch,chassis=4,addr=2");
    machine.run(|guest| {
        guest.stub_adapter();
        set_acs(guest, &[ROOT_PORT, BETWEEN[0], BETWEEN[1], EMPTY_PORT], "001d");
        assert_skipped(&guest.check(User::Root), "virtual machine");

        // No option of QEMU's changes the ids of its bridges, which are the last sign of a virtual machine.
        let bridges = [ROOT_PORT, "0000:01:00.0", BETWEEN[0], BETWEEN[1]];
        guest.sh(&bridges
            .map(|bridge| cover(&format!("/sys/bus/pci/devices/{bridge}/vendor"), "0x1000"))
            .concat());
        assert_skipped(&guest.check(User::Nobody), "gpu-acs.conf");
        let finding = finding(guest, User::Root);
        assert_eq!((finding.status, finding.fact("gpus")), (Warning, Some(GPU)));
        assert_eq!(finding.fact("switch_ports"), Some(&*redirecting_by_lspci(guest).join(", ")));

        let replayed = guest.sh("fabricwatch capture /tmp/acs.tar.gz >&2
            fabricwatch check --format json --from /tmp/acs.tar.gz || true");
        let replayed: Report = serde_json::from_str(&replayed).unwrap();
        assert_eq!(replayed.finding(BLOCKED, ADAPTER).map(|found| &found.summary), Some(&finding.summary));
        let status = guest.sh("fabricwatch status");
        assert!(
            status.lines().any(|line| line.contains(GPU) && line.ends_with("same PCIe switch")),
            "{status}"
        );

        under_systemd(guest);
    });
}

/// The packaged daemon has no capability, and learns of ACS from the service that the drop-in starts.
fn under_systemd(guest: &Guest) {
    let systemd = Systemd::boot(guest);
    systemd.sh(r#"cd /repo/systemd
        systemd-sysusers $PWD/fabricwatch.sysusers
        cp *.service /etc/systemd/system/
        install -Dm 644 -t /etc/systemd/system/fabricwatch.service.d drop-ins/gpu-acs.conf
        mkdir -p /etc/default /etc/fabricwatch
        echo 'ARGS="--web.listen-address=127.0.0.1:19849"' >/etc/default/fabricwatch
        printf 'boot_grace = "0s"\n[checks.gpu_direct_blocked]\nhold = "0s"\n' >/etc/fabricwatch/config.toml
        systemctl daemon-reload
        systemctl start fabricwatch || { journalctl -n 30 >&2; false; }"#);
    let capabilities = |unit: &str| {
        systemd
            .sh(&format!("grep CapEff /proc/$(systemctl show --value -p MainPID {unit})/status | cut -f 2"))
    };
    assert_eq!(capabilities("fabricwatch"), "0000000000000000");
    assert_eq!(capabilities("fabricwatch-acs"), "0000000000200000");
    let daemon_says = |status| {
        guest.wait_for(&format!("the daemon says {status}"), || {
            let response = minreq::get("http://127.0.0.1:19849/api/v1/report").with_timeout(60).send();
            let json = response.map_err(|error| error.to_string())?.into_bytes();
            let report: Report = serde_json::from_slice(&json).map_err(|error| error.to_string())?;
            let found = report.finding(BLOCKED, ADAPTER).filter(|finding| finding.status == status);
            found.cloned().ok_or(format!("{:?}", report.finding(BLOCKED, ADAPTER)))
        })
    };
    guest.follow_remedy(&daemon_says(Warning), "setpci");
    assert_eq!(redirecting_by_lspci(guest), [""; 0]);
    assert!(acs_by_lspci(guest, BETWEEN[0]).contains("SrcValid+"), "only the redirects are cleared");
    assert!(acs_by_lspci(guest, EMPTY_PORT).contains("ReqRedir+"), "other ports stay as they are");

    // A restart reaches both services, and spares the test their periods.
    systemd.sh("systemctl restart fabricwatch");
    daemon_says(Ok);
    systemd.sh("systemctl stop fabricwatch");
    guest.wait_until("the reader has stopped too", || !std::path::Path::new("/run/fabricwatch-acs").exists());
}

fn finding(guest: &Guest, user: User) -> Finding {
    let report = guest.check(user);
    report.finding(BLOCKED, ADAPTER).unwrap_or_else(|| panic!("{:#?}", report.skipped)).clone()
}

#[track_caller]
fn assert_skipped(report: &Report, words: &str) {
    let skipped: Vec<_> = report.skipped.iter().filter(|skipped| skipped.check == BLOCKED).collect();
    assert!(matches!(skipped[..], [only] if only.reason.contains(words)), "{skipped:?}");
    assert_eq!(report.finding(BLOCKED, ADAPTER), None);
}

fn set_acs(guest: &Guest, ports: &[&str], control: &str) {
    let commands = ports.iter().map(|port| format!("-s {port} ECAP_ACS+6.w={control}"));
    guest.sh(&format!("setpci {}", Vec::from_iter(commands).join(" ")));
}

/// An empty list of names spares lspci the reading of the real one.
fn acs_by_lspci(guest: &Guest, port: &str) -> String {
    guest.sh(&format!("lspci -n -i /dev/null -vvv -s {port} | grep ACSCtl"))
}

fn redirecting_by_lspci(guest: &Guest) -> Vec<&'static str> {
    BETWEEN.into_iter().filter(|port| acs_by_lspci(guest, port).contains("Redir+")).collect()
}
