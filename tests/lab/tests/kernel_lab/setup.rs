//! The lab itself, with no daemon. If this fails, the other scenarios say nothing about fabricwatch.

use std::fs;

use fabricwatch_lab::{Cache, Machine, User};

#[test]
fn the_lab_has_rdma_nfs_and_an_adapter() {
    let out = Machine::new().with_adapter().run(|guest| {
        assert_eq!(guest.sh("ls /sys/class/net"), "lo", "nothing leads out of the guest");
        assert_eq!(guest.try_sh(User::Nobody, "id -G; exit 3").code, Some(3));
        assert_eq!(guest.try_sh(User::Nobody, "id -G").stdout, "65534");

        guest.soft_roce();
        guest.nfs_server();
        guest.nfs_mount("a", "vers=4.2,proto=rdma,port=20049");
        assert!(guest.nfs_write("a", 256) >= 256, "at an MTU of 1024, each KiB is an RDMA packet");
        let crossed: u64 = guest.read("/sys/class/net/sw1/statistics/rx_bytes").parse().unwrap();
        assert!(crossed >= 256 * 1024, "only {crossed} bytes went through the switch");

        let adapter = guest.stub_adapter();
        adapter.set("symbol_error", 70_000);
        assert_eq!(guest.read("/sys/class/infiniband/lab0/ports/1/counters/symbol_error"), "65535");
        assert_eq!(guest.read("/sys/class/net/ib0/mode"), "datagram");
        assert!(guest.monitor("set_link absent off").contains("not found"));
        assert!(guest.monitor("info version").starts_with("refused"));

        guest.sh("uname -r >/tmp/release");
        guest.hand_out("/tmp/release");
    });
    if let Some(out) = out {
        assert_eq!(
            fs::read_to_string(out.join("release")).unwrap().trim(),
            Cache::prepare().unwrap().release()
        );
    }
}
