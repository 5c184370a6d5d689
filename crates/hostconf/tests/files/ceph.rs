use crate::samples::host;
use crate::tree::{Tree, shown, tree, value};

pub const CONF: &str = "/etc/ceph/ceph.conf";

pub fn running(tree: Tree, kind: &str, id: &str) -> Tree {
    tree.with(&format!("/run/systemd/system/ceph-{kind}.target.wants/ceph-{kind}@{id}.service"), "")
}

/// For each set of options: its users, `?` if unconfirmed, its networks and its GID index.
fn groups(tree: &Tree) -> Vec<String> {
    let word = |present: bool, word| if present { word } else { "" };
    let groups = tree.ceph().rdma.into_iter().map(|group| {
        let networks = [word(group.public.is_some(), " public"), word(group.cluster.is_some(), " cluster")];
        let (users, doubt) = (group.users.join(","), word(!group.confirmed, "?"));
        format!("{users}{doubt}{} {:?}", networks.concat(), value(group.gid_index))
    });
    groups.collect()
}

#[test]
fn only_this_hosts_daemons_count() {
    assert_eq!(groups(&host()), ["osd? cluster Some(3)", "osd.3? cluster Some(5)"]);
    let osds = running(running(host(), "osd", "1"), "osd", "2");
    assert_eq!(groups(&osds), ["osd.1,osd.2 cluster Some(3)"]);
    assert_eq!(groups(&running(host(), "osd", "3")), ["osd.3 cluster Some(5)"]);
    assert_eq!(groups(&running(host(), "mon", "a")), [""; 0]);
}

#[test]
fn messengers_fall_back_to_ms_type() {
    for (text, expected) in [
        ("ms_async_rdma_gid_idx = 3", ""),
        ("# ms_type = async+rdma", ""),
        ("ms_type = async+rdma\n[osd]\n[global]\nms type = async+posix", ""),
        ("ms_type = async+rdma", "client,osd.0 public cluster None"),
        ("ms_type = async+rdma\nms_public_type = async+posix", "osd.0 cluster None"),
        ("ms_public_type = async+rdma\n[osd]\nms_public_type =", "client public None"),
        ("[osd]\nms_type = 'async+rdma' # on\nms_cluster_type = async+posix", "osd.0 public None"),
    ] {
        let tree = running(tree(&[(CONF, &format!("[global]\n{text}\n"))]), "osd", "0");
        assert_eq!(groups(&tree).concat(), expected, "{text}");
    }
}

#[test]
fn each_option_has_its_line() {
    let gid = "0000:0000:0000:0000:0000:ffff:0a00:0001";
    let text = format!(
        "[global]\nms_type=async+rdma\nms async rdma device name = \\\n  mlx5_1\nms_async_rdma_port_num=2\n\
         ms_async_rdma_local_gid={gid}\nms_async_rdma_roce_ver=0\nms_async_rdma_cm=True\n"
    );
    let [group] = &tree(&[(CONF, &text)]).ceph().rdma[..] else { panic!("one set of options") };
    assert!(group.confirmed);
    assert_eq!(group.public.as_ref().unwrap().to_string(), format!("{CONF}:2"));
    assert_eq!(shown(&group.device), format!("\"mlx5_1\" {CONF}:3"));
    assert_eq!(shown(&group.port), format!("2 {CONF}:5"));
    assert_eq!(shown(&group.local_gid), format!("{gid:?} {CONF}:6"));
    assert_eq!(shown(&group.roce_version), format!("0 {CONF}:7"));
    assert_eq!(shown(&group.connection_manager), format!("true {CONF}:8"));
}
