//! The NFS client and server. Nothing here touches a mount point, which would hang with its server.

mod client;
mod module;
pub mod mountstats;
mod namespaces;
mod server;
mod sunrpc;
mod tables;

pub(crate) use client::ClientReader;
pub(crate) use module::ModuleReader;
pub(crate) use server::server;
