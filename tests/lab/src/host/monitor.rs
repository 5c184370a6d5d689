//! Relays QEMU monitor commands from the guest's second serial port, one line each way.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{ChildStdin, ChildStdout};

use anyhow::{Result, bail};
use serde_json::{Value, json};

/// None of these can add a network back end.
const ALLOWED: &[&str] = &["device_add", "device_del", "pcie_aer_inject_error", "set_link"];

/// QEMU's machine protocol, on its standard input and output.
pub struct Qmp {
    pub requests: ChildStdin,
    pub replies: BufReader<ChildStdout>,
}

impl Qmp {
    /// Starts the paused guest and serves it until it is gone.
    pub fn relay(mut self, serial_port: &Path) -> Result<()> {
        self.call("qmp_capabilities", json!({}))?;
        let guest = UnixStream::connect(serial_port)?;
        self.call("cont", json!({}))?;
        for line in BufReader::new(&guest).lines() {
            let line = line?;
            let reply = if line.split(' ').next().is_some_and(|verb| ALLOWED.contains(&verb)) {
                self.call("human-monitor-command", json!({"command-line": line}))?
            } else {
                json!(format!("refused: the lab relays only {}", ALLOWED.join(", ")))
            };
            writeln!(&guest, "{reply}")?;
        }
        Ok(())
    }

    fn call(&mut self, command: &str, arguments: Value) -> Result<Value> {
        writeln!(self.requests, "{}", json!({"execute": command, "arguments": arguments}))?;
        // The greeting and events come on the same stream.
        for line in (&mut self.replies).lines() {
            let mut message: Value = serde_json::from_str(&line?)?;
            if let Some(error) = message.get("error") {
                bail!("QEMU refused {command}: {error}");
            }
            if let Some(value) = message.get_mut("return") {
                return Ok(value.take());
            }
        }
        bail!("QEMU ended before it answered {command}")
    }
}
