//! fabricwatch as it is shipped: in its packages under a real systemd, and in a container's namespaces.

mod container;
mod image;
mod observer;
mod probing;
mod service;
pub(super) mod systemd;
