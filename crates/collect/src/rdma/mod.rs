//! `/sys/class/infiniband`: devices, their ports and their counters.

mod adapter;
mod bare;
mod counters;
mod gids;
mod port;
mod site;

pub use adapter::{AdapterReader, module};
pub use bare::BareFunctions;
pub use site::Site;

pub const CLASS: &str = "/sys/class/infiniband";
