//! fabricwatch as it is shipped: in its packages under a real systemd, and in a container's namespaces.

#[path = "ship"]
mod kernel_lab {
    mod container;
    mod observer;
    mod service;
    mod systemd;
}
