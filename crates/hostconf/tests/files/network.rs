use fabricwatch_model::declared::DeclaredNetwork;
use fabricwatch_model::declared::IpoibMode::{Connected, Datagram};

use crate::samples::host;
use crate::tree::{shown, tree, value};

const OPENIB: &str = "/etc/infiniband/openib.conf";
const IFCFG: &str = "/etc/sysconfig/network-scripts/ifcfg-ib0";
const KEYFILES: &str = "/etc/NetworkManager/system-connections";
const INTERFACES: &str = "/etc/network/interfaces";
const IPOIB: &str = "80:00:02:08:fe:80:00:00:00:00:00:00:00:02:c9:03:00:0a:bc:de";
const ETHERNET: &str = "02:00:00:00:00:01";

fn mtu(network: &DeclaredNetwork, name: &str) -> Option<u32> {
    value(network.interface(name, Some(IPOIB)).mtu)
}

#[test]
fn each_manager_declares_its_interface() {
    let network = host().network();
    for (name, mode, mtu, at_boot, addressed) in [
        ("ib0", "Connected /etc/infiniband/openib.conf:4", Some(32000), None, false),
        ("ib1", "Datagram /etc/sysconfig/network-scripts/ifcfg-storage:4", Some(4092), Some(false), true),
        ("ib2", "Connected /etc/sysconfig/network/ifcfg-ib2:3", Some(32000), Some(true), true),
        ("ib3", &format!("Connected {KEYFILES}/fabric.nmconnection:8"), Some(65520), Some(true), true),
        ("ib4", "Connected /etc/netplan/50-cloud-init.yaml:5", Some(65520), Some(true), true),
        ("ib5", "Connected /etc/netplan/50-cloud-init.yaml:9", Some(65520), Some(true), true),
        ("ibp1s0", "Connected /etc/infiniband/openib.conf:4", Some(2044), Some(true), false),
        ("ib7", "Connected /etc/systemd/network/10-ib6.network:11", Some(32768), Some(true), true),
        ("ib6.8001", "Datagram /etc/systemd/network/20-child.netdev:5", None, None, false),
        ("ib8", "Connected /etc/network/interfaces:5", Some(65520), Some(true), true),
        ("ib9", "Connected /etc/infiniband/openib.conf:4", Some(4092), None, false),
    ] {
        let found = network.interface(name, Some(IPOIB));
        let found = (shown(&found.mode), value(found.mtu), value(found.at_boot), found.addressed.is_some());
        assert_eq!(found, (mode.to_owned(), mtu, at_boot, addressed), "{name}");
    }
    assert_eq!(network.interface("eth0", Some(ETHERNET)), Default::default());
}

#[test]
fn openib_conf_is_read_as_a_shell_reads_it() {
    for (text, mode) in [
        ("SET_IPOIB_CM=auto", None),
        ("# SET_IPOIB_CM=yes", None),
        ("A=1 # once; SET_IPOIB_CM=yes", None),
        ("A='; SET_IPOIB_CM=yes'", None),
        ("SET_IPOIB_CM=yes\nSET_IPOIB_CM=", None),
        ("SET_IPOIB_CM=yes\nSET_IPOIB_CM=auto", None),
        ("SET_IPOIB_CM=yes\nSET_IPOIB_CM=no", Some(Datagram)),
        ("  export SET_IPOIB_CM='yes' # it's faster", Some(Connected)),
        ("SET_IPOIB_CM=yes; export SET_IPOIB_CM", Some(Connected)),
        ("A=1;SET_IPOIB_CM=yes;", Some(Connected)),
        ("A=1 # C:\\\nSET_IPOIB_CM=\\\nyes", Some(Connected)),
    ] {
        let network = tree(&[(OPENIB, text)]).network();
        assert_eq!(
            (value(network.interface("ib0", None).mode), network.unreadable),
            (mode, vec![]),
            "{text}"
        );
    }
}

#[test]
fn an_interfaces_own_file_overrides_the_global_one() {
    let network =
        tree(&[(OPENIB, "SET_IPOIB_CM=yes\nIPOIB_MTU=65520"), (IFCFG, "CONNECTED_MODE=No")]).network();
    assert_eq!(shown(&network.interface("ib0", None).mode), format!("Datagram {IFCFG}:1"));
    assert_eq!((mtu(&network, "ib0"), mtu(&network, "ib1")), (None, Some(65520)));
    assert_eq!(shown(&network.interface("ib0", None).at_boot), format!("true {IFCFG}"));
}

#[test]
fn backups_aliases_and_profiles_that_never_start_do_not_count() {
    let network = tree(&[
        (&format!("{IFCFG}.rpmsave"), "DEVICE=ib1\nMTU=1"),
        (&format!("{IFCFG}:1"), "DEVICE=ib1\nMTU=2"),
        (IFCFG, "ONBOOT=no\nMTU=3"),
        (INTERFACES, "allow-hotplug ib0\niface ib0 inet dhcp\n mtu 4"),
    ])
    .network();
    assert_eq!((mtu(&network, "ib0"), mtu(&network, "ib1")), (Some(4), None));
}

#[test]
fn an_address_matches_by_its_port_guid_and_a_partition_by_its_key() {
    let network = tree(&[
        (&format!("{IFCFG}-a"), "HWADDR=A0:00:03:00:FE:80:00:00:00:00:00:00:00:02:C9:03:00:0A:BC:DE\nMTU=1"),
        (&format!("{IFCFG}-b"), "PHYSDEV=ib7\nPKEY_ID=0x2\nMTU=2"),
        (&format!("{KEYFILES}/child"), "[infiniband]\nparent=ib7\np-key=32771\nmtu=3"),
    ])
    .network();
    let found = ["ib7", "ib7.8002", "ib7.8003", "ib7.8004"].map(|name| mtu(&network, name));
    assert_eq!(found, [Some(1), Some(2), Some(3), None]);
}

#[test]
fn networkmanager_starts_the_profile_of_highest_priority() {
    let profile =
        |extra, mtu| format!("[connection]\ninterface-name=ib0\n{extra}\n[infiniband]\nmtu={mtu}\n");
    let network = tree(&[
        (&format!("{KEYFILES}/a"), &profile("", 1)),
        (&format!("{KEYFILES}/b"), &profile("autoconnect-priority=5", 2)),
        (&format!("{KEYFILES}/c"), &profile("autoconnect-priority=9\nautoconnect=false", 3)),
        (&format!("{KEYFILES}/d"), &profile("autoconnect-priority=9\n[.nmmeta]\nnm-generated=true", 4)),
        (&format!("{KEYFILES}/any"), "[connection]\ntype=infiniband\n[infiniband]\nmtu=5"),
    ])
    .network();
    assert_eq!((mtu(&network, "ib0"), mtu(&network, "ib1")), (Some(2), None));
}

#[test]
fn netplan_files_amend_and_hide_each_other() {
    let file = |body| format!("network:\n  ethernets:\n    ib0: {{{body}}}\n");
    let network = tree(&[
        ("/etc/netplan/10.yaml", &file("mtu: 1, infiniband-mode: connected")),
        ("/etc/netplan/20.yaml", &file("mtu: 2, infiniband-mode: datagram")),
        ("/run/netplan/20.yaml", &file("mtu: 3, activation-mode: manual")),
        ("/etc/netplan/30.yml", &file("mtu: 4")),
    ])
    .network();
    let ib0 = network.interface("ib0", None);
    assert_eq!(
        (value(ib0.mode), value(ib0.mtu), value(ib0.at_boot)),
        (Some(Connected), Some(3), Some(false))
    );
}

#[test]
fn networkd_takes_the_first_match_with_its_drop_ins() {
    let file = |test, mtu| format!("[Match]\n{test}\n[Link]\nMTUBytes={mtu}\n");
    let network = tree(&[
        ("/usr/lib/systemd/network/05.network", &file("Name=*", 1)),
        ("/etc/systemd/network/10.network", &file("Name=ib0", 2)),
        ("/run/systemd/network/10.network.d/mtu.conf", "[Link]\nMTUBytes=3"),
        ("/etc/systemd/network/20.network", &file("Name=ib1*\nVirtualization=container", 4)),
        ("/etc/systemd/network/30.network", &file("Type=infiniband\nName=!ib3", 5)),
    ])
    .linked("/etc/systemd/network/05.network", "/dev/null")
    .network();
    assert_eq!(["ib0", "ib1", "ib2", "ib3"].map(|name| mtu(&network, name)), [Some(3), None, Some(5), None]);
    assert_eq!(network.interface("eth0", Some(ETHERNET)).mtu, None);
}

#[test]
fn ifupdown_commands_declare_the_mode() {
    for (command, mode) in [
        ("post-up echo \"connected\" >/sys/class/net/ib0/mode || true", Some(Connected)),
        ("up echo datagram | tee /sys/class/net/${IFACE}/mode", Some(Datagram)),
        ("pre-up /sbin/ip link add link ib9 name ib0 type ipoib mode connected", Some(Connected)),
        ("# up echo connected > /sys/class/net/ib0/mode", None),
        ("down echo datagram > /sys/class/net/ib0/mode", None),
        ("up echo connected > /sys/class/net/ib1/mode", None),
    ] {
        let network = tree(&[
            (INTERFACES, "source-directory interfaces.d"),
            (&format!("{INTERFACES}.d/ib0"), &format!("iface ib0 inet manual\n  {command}\n")),
            (&format!("{INTERFACES}.d/ib0.bak"), "auto ib0"),
        ])
        .network();
        let ib0 = network.interface("ib0", None);
        assert_eq!((value(ib0.mode), value(ib0.at_boot)), (mode, Some(false)), "{command}");
    }
}
