//! Whether the `rpcrdma` module is there, and is the real one.

use fabricwatch_model::Reading;
use fabricwatch_model::nfs::{NfsModule, RpcRdma};

use crate::Reader;

/// The real module has no version.
const DUMMY_VERSION: &str = "2.0.1";

#[derive(Default)]
pub struct ModuleReader {
    on_disk: Option<Reading<RpcRdma>>,
    ofed: bool,
}

impl ModuleReader {
    pub fn read(&mut self, reader: &mut Reader) -> Reading<NfsModule> {
        if reader.slow() {
            self.on_disk = None;
            self.ofed = crate::rdma::module(reader, "ib_core".into()).ofed == Some(true);
        }
        let rpcrdma = if reader.exists("/proc/sys/sunrpc/svc_rdma") {
            Reading::Present(RpcRdma::Loaded)
        } else if reader.exists("/sys/module/rpcrdma") {
            let dummy =
                reader.text("/sys/module/rpcrdma", "version").get().is_some_and(|v| v == DUMMY_VERSION);
            Reading::Present(if dummy { RpcRdma::Dummy } else { RpcRdma::Loaded })
        } else {
            self.on_disk.get_or_insert_with(|| on_disk(reader)).clone()
        };
        rpcrdma.map(|rpcrdma| NfsModule { rpcrdma, ofed: self.ofed })
    }
}

/// `modules.dep` names the one file that modprobe would take, after `updates/` has had its say.
fn on_disk(reader: &mut Reader) -> Reading<RpcRdma> {
    reader.text("/proc/sys/kernel", "osrelease").and_then(|release| {
        let path = format!("/lib/modules/{release}/modules.dep");
        reader.unrecorded_file(&path, 16 << 20).map(|bytes| {
            let text = String::from_utf8_lossy(&bytes);
            let mut files = text.lines().filter_map(|line| Some(line.split_once(':')?.0));
            let file =
                files.find(|file| file.rsplit('/').next().is_some_and(|name| name.starts_with("rpcrdma.ko")));
            reader.record(&path, || file.map(|file| format!("{file}:\n")).unwrap_or_default().into_bytes());
            file.map_or(RpcRdma::Missing, |path| RpcRdma::Installed { path: path.to_owned() })
        })
    })
}
