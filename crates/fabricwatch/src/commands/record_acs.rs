//! `record-acs`, the only code that runs with CAP_SYS_ADMIN. It reads no configuration, and opens no socket.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use fabricwatch_collect::{Host, Reader, acs_record};

use crate::output;

/// Without an interval it writes the file once.
pub fn run(interval: Option<Duration>) -> Result<()> {
    let host = Arc::new(Host::live("/".into(), "/sys".into(), "/proc".into()));
    loop {
        let contents =
            acs_record::contents(&mut Reader::new(host.clone())).map_err(|reason| anyhow!(reason))?;
        // Anyone may read it, so that `fabricwatch check` needs no privilege either.
        output::write_atomically(Path::new(acs_record::PATH), &contents)
            .with_context(|| format!("cannot write {}", acs_record::PATH))?;
        let Some(interval) = interval else { return Ok(()) };
        std::thread::sleep(interval);
    }
}
