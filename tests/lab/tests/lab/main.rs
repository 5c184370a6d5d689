//! The scenarios, one boot each. They share a binary because cargo runs binaries in turn, which would idle cores.

mod kernel_lab {
    mod access;
    mod arp;
    mod busy;
    mod device_health;
    mod gpu;
    mod host;
    mod mesh;
    mod packaged;
    mod ping;
    mod roce;
    mod storage;
}
