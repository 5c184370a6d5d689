//! `--path.rootfs`, in the namespaces and mounts that a container runtime makes of the chart's pod.

use fabricwatch_lab::Machine;
use fabricwatch_model::Status;

use super::observer::{Observer, live_shares};

/// Its own root, `/proc` and `/dev`; the host's network; the host's root at `/host`, as a read-only slave.
const CONTAINER: &str = "exec unshare --mount --pid --ipc --fork --propagation slave bash -euc '
    mount --mkdir -t tmpfs -o mode=755 image /image; cd /image
    mkdir -p dev etc host old proc sys usr var/lib/fabricwatch; chown 65534 var/lib/fabricwatch
    for name in bin lib lib64 sbin; do ln -s usr/$name $name; done
    mknod -m 666 dev/null c 1 3
    mount --make-unbindable /image; mount --rbind / host; mount -o remount,bind,ro host; mount --make-private /image
    mount --bind /usr usr; mount -t proc proc proc; mount -t sysfs -o ro sysfs sys
    pivot_root . old; umount --lazy /old
    exec setpriv --reuid 65534 --regid 65534 --clear-groups --bounding-set -all --no-new-privs \
        fabricwatch serve --path.rootfs=/host --interval=2s --web.listen-address=[127.0.0.1]:19849 \
' >>/out/daemon.log 2>&1";

#[test]
fn a_container_sees_the_host() {
    Machine::new().with_adapter().run(|guest| {
        let observer = Observer(guest);
        // An absolute link, which means something else in the container.
        guest.sh("mount --make-rshared /; mv /etc/fstab /etc/fstab.real; ln -s /etc/fstab.real /etc/fstab");
        guest.stub_adapter();
        guest.soft_roce();
        guest.nfs_server();
        guest.nfs_mount("a", "vers=4.2,proto=tcp");
        guest.nfs_mount("c", "vers=3,nolock,proto=rdma,port=20049");

        let _container = guest.spawn(CONTAINER);
        observer.wait_for("nfs_rdma_fallback", "/mnt/c", Some(Status::Ok));
        guest.nfs_mount("b", "vers=4.2,proto=rdma,port=20049");
        observer.wait_for("nfs_rdma_fallback", "/mnt/b", Some(Status::Critical));
        observer.wait_until("the host's fstab is the source", |report| {
            report
                .finding("nfs_rdma_fallback", "/mnt/b")
                .is_some_and(|f| f.summary.contains(" /etc/fstab:3 "))
        });

        let before = live_shares(guest);
        guest.sh("umount /mnt/c");
        guest.wait_until("the share is released", || live_shares(guest) == before - 1);
        observer.wait_for("nfs_rdma_fallback", "/mnt/c", None);

        // A pod has no verbs devices, so the daemon that it is compared with gets none.
        guest.sh("rm -r /dev/infiniband");
        observer.assert_not_blinded(&[]);
        guest.wait_until("the adapter's counters are exported", || {
            let metrics = observer.get("127.0.0.1", "/metrics").unwrap();
            metrics.contains("fabric_port_transmit_bytes_total{device=\"lab0\"")
        });
    });
}
