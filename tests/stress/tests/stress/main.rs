//! No fault may cost another device's metrics, the HTTP server or a prompt stop. See docs/limits.md.

mod bad_files;
mod captures;
mod churn;
mod clients;
mod clock;
mod disk;
mod hangs;
mod kernel_log;
mod large_files;
mod rig;
mod scale;
mod soak;
mod watch;
