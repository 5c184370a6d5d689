//! The kernel's NFS server, and mounts of it in the same guest.

use super::{Guest, SERVER};

const EXPORTS: [&str; 4] = ["a", "b", "c", "d"];

impl Guest {
    /// Exports `/srv/a` to `/srv/d` over TCP and RDMA, under the same paths in v3 and v4.
    /// Call [`Guest::soft_roce`] first.
    pub fn nfs_server(&self) {
        let common = "insecure,no_subtree_check,no_root_squash";
        let mut exports = format!("/ *(ro,{common},fsid=0)\n");
        for (index, name) in EXPORTS.iter().enumerate() {
            exports += &format!("/srv/{name} *(rw,{common},fsid={})\n", index + 1);
        }
        self.write("/etc/exports", &exports);
        // LOCALIO, where it is built in, would let the client bypass the transport.
        self.sh(&format!(
            "modprobe -a nfsd nfsv3 nfsv4 rpcrdma
            localio=/sys/module/nfs/parameters/localio_enabled; [ ! -e $localio ] || echo N >$localio
            mount -t nfsd nfsd /proc/fs/nfsd
            mkdir -p /run/rpcbind /var/lib/nfs/v4recovery; : >/var/lib/nfs/etab; : >/var/lib/nfs/rmtab
            for name in {}; do mount --mkdir -t tmpfs $name /srv/$name; done
            rpcbind; exportfs -r; rpc.mountd",
            EXPORTS.join(" ")
        ));
        self.start_nfsd("--rdma=20049");
    }

    /// Stops nfsd and starts it with these arguments. Without `--rdma=20049` it serves TCP only.
    pub fn restart_nfsd(&self, args: &str) {
        self.sh("rpc.nfsd 0");
        self.start_nfsd(args);
    }

    fn start_nfsd(&self, args: &str) {
        self.sh(&format!(
            "rpc.nfsd --grace-time 10 --lease-time 10 {args} 4; echo Y >/proc/fs/nfsd/v4_end_grace"
        ));
    }

    /// Adds `/mnt/NAME` to fstab, for the export `/srv/NAME`, and mounts it. v3 needs `nolock`.
    pub fn nfs_mount(&self, name: &str, options: &str) {
        self.nfs_mount_from(SERVER, name, options);
    }

    /// The same through another address of the server.
    pub fn nfs_mount_from(&self, server: &str, name: &str, options: &str) {
        let entry = format!("{server}:/srv/{name} /mnt/{name} nfs {options} 0 0");
        self.sh(&format!("echo '{entry}' >>/etc/fstab; mount --mkdir /mnt/{name}"));
    }

    /// Unmounts everything and empties fstab. Waits for the clients to go, since a new mount would join one.
    pub fn nfs_unmount_all(&self) {
        self.sh(": >/etc/fstab; umount -a -t nfs,nfs4");
        self.wait_until("no NFS client is left", || self.read("/proc/fs/nfsfs/servers").lines().count() == 1);
    }

    /// Writes through `/mnt/NAME` to the server, and returns how many RDMA packets the client sent meanwhile.
    pub fn nfs_write(&self, name: &str, kibibytes: u32) -> u64 {
        let before = self.hw_counter("rxe1", "sent_pkts");
        self.sh(&format!(
            "dd if=/dev/zero of=/mnt/{name}/file bs={kibibytes}K count=1 conv=fsync status=none"
        ));
        self.hw_counter("rxe1", "sent_pkts") - before
    }
}
