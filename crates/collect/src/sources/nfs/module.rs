//! Whether the `rpcrdma` module is there, and is the real one.

use fabricwatch_model::nfs::{NfsModule, RpcRdma};
use fabricwatch_model::{Reading, Snapshot};

use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};
use crate::sources::device;

/// The real module has no version.
const DUMMY_VERSION: &str = "2.0.1";

#[derive(Default)]
pub struct ModuleSource;

impl Source for ModuleSource {
    type Data = NfsModule;
    type Trigger = u64;
    const NAME: &'static str = "nfs_module";
    const PERIOD: Period = Period::Slow;
    const WAITS_FOR: &'static str = "the kernel";
    const OPTIONAL: bool = true;

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<u64>> {
        Target::host(super::changes(snapshot))
    }

    fn read(&mut self, reader: &mut Reader, _: &str, _: &u64) -> Reading<NfsModule> {
        let rpcrdma = if reader.exists("/proc/sys/sunrpc/svc_rdma") {
            Reading::Present(RpcRdma::Loaded)
        } else if reader.exists("/sys/module/rpcrdma") {
            let dummy =
                reader.text("/sys/module/rpcrdma", "version").get().is_some_and(|v| v == DUMMY_VERSION);
            Reading::Present(if dummy { RpcRdma::Dummy } else { RpcRdma::Loaded })
        } else {
            on_disk(reader)
        };
        let ofed = device::module(reader, "ib_core".into()).ofed == Some(true);
        rpcrdma.map(|rpcrdma| NfsModule { rpcrdma, ofed })
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        snapshot.nfs_module = snapshot.samples.get("");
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
