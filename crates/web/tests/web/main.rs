//! The server on loopback, with real sockets and handshakes.

mod configuration;
mod limits;
mod passwords;
mod pki;
mod site;
mod tls;
