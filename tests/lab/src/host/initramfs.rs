//! The guest's first file system: enough to mount the host's shares.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};
use xshell::cmd;

use super::cache::{Cache, shell};

/// All that the guest gets of the host's `/etc`: what the programs in `/usr` need in order to run.
const FROM_ETC: &[&str] =
    &["alternatives", "iproute2", "ld.so.cache", "libibverbs.d", "netconfig", "protocols", "rpc", "services"];

pub fn build(cache: &Cache, archive: &Path) -> Result<()> {
    let sh = shell()?;
    let root = sh.create_temp_dir()?;
    sh.change_dir(root.path());
    for dir in ["bin", "etc", "modules"] {
        sh.create_dir(dir)?;
    }
    sh.copy_file("/bin/busybox", "bin")?;
    sh.copy_file(concat!(env!("CARGO_MANIFEST_DIR"), "/init"), "init")?;
    let from_etc = FROM_ETC.iter().map(|name| Path::new("/etc").join(name));
    cmd!(sh, "cp -a {from_etc...} etc").quiet().run()?;

    let Cache { kernel, release, .. } = cache;
    let wanted = ["virtio_pci", "9pnet_virtio", "9p", "overlay"];
    let plan =
        cmd!(sh, "modprobe -C /dev/null -d {kernel} -S {release} -a --show-depends {wanted...}").read()?;
    let mut seen = HashSet::new();
    let modules = plan.lines().filter_map(|line| line.trim().strip_prefix("insmod "));
    for (order, module) in modules.filter(|module| seen.insert(*module)).enumerate() {
        let name = Path::new(module).file_name().context("modprobe named no file")?;
        sh.copy_file(module, format!("modules/{order:02}-{}", name.display()))?;
    }

    let files = cmd!(sh, "find .").read()?;
    Ok(cmd!(sh, "cpio --quiet -o -H newc -R 0:0 -O {archive}").stdin(files).quiet().run()?)
}
