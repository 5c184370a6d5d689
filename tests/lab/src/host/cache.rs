//! Debian's kernel, NFS tools and automounter, unpacked outside the tree and never installed, and the stubs built for them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, os};

use anyhow::{Context, Result, bail};
use rustix::fs::{FlockOperation, flock};
use xshell::{Shell, cmd};

/// Only the guest sees these. Installed, they would start servers on the host.
const GUEST_PACKAGES: &[&str] = &["autofs", "nfs-common", "nfs-kernel-server", "rpcbind"];

/// Folders of modules that nearly every scenario loads.
const COMMON_MODULES: [&str; 5] = ["drivers/infiniband", "fs/nfs", "fs/nfsd", "net/bridge", "net/sunrpc"];

/// Each stub driver's name and source.
const STUBS: [(&str, &str); 3] = [
    ("labhca", include_str!("../../stub/labhca.c")),
    ("labhealth", include_str!("../../stub/labhealth.c")),
    ("labnic", include_str!("../../stub/labnic.c")),
];

pub struct Cache {
    pub(super) series: String,
    pub(super) kernel: PathBuf,
    pub(super) tools: PathBuf,
    pub(super) release: String,
    /// The stubs' modules by file name, read under the lock, because another checkout may build different ones.
    pub(super) stubs: Vec<(String, Vec<u8>)>,
}

impl Cache {
    /// Fetches and builds whatever is missing for the kernel that `FABRICWATCH_KERNEL` names.
    pub fn prepare() -> Result<Self> {
        let series = env::var("FABRICWATCH_KERNEL").unwrap_or_else(|_| "6.12".into());
        let flavour = match series.as_str() {
            "6.12" => "6.12-amd64",
            "6.1" => "amd64",
            other => bail!("FABRICWATCH_KERNEL is {other:?}; the lab has 6.12 and 6.1"),
        };
        let root = env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cache")))
            .context("neither XDG_CACHE_HOME nor HOME is set")?
            .join("fabricwatch/lab");
        let sh = shell()?;
        sh.create_dir(&root)?;
        let lock = File::create(root.join("lock"))?;
        flock(&lock, FlockOperation::LockExclusive)?;

        let (tools, kernel) = (root.join("tools"), root.join(format!("linux-{series}")));
        let built = root.join(format!("stubs-{series}"));
        make(&tools, &GUEST_PACKAGES.join(" "), || unpack(&tools, GUEST_PACKAGES))?;
        make(&kernel, &format!("{flavour} {COMMON_MODULES:?}"), || fetch_kernel(&kernel, flavour))?;
        let release = sh.read_file(kernel.join("release"))?;
        make(&built, &format!("{release}\n{STUBS:?}"), || build_stubs(&built, &kernel, &release))?;
        let mut stubs = Vec::new();
        for file in STUBS.map(|(name, _)| format!("{name}.ko")) {
            stubs.push((file.clone(), sh.read_binary_file(built.join(file))?));
        }
        Ok(Self { series, kernel, tools, release, stubs })
    }

    /// As `uname -r` prints it in the guest.
    pub fn release(&self) -> &str {
        &self.release
    }
}

/// Debian leaves `sbin` out of a user's PATH, and `depmod` and `modprobe` are there.
pub(super) fn shell() -> Result<Shell> {
    let sh = Shell::new()?;
    sh.set_var("PATH", format!("{}:/usr/sbin:/sbin", sh.var("PATH")?));
    sh.set_var("LC_ALL", "C");
    Ok(sh)
}

/// Builds `dir` afresh unless it was last completed from the same `recipe`.
fn make(dir: &Path, recipe: &str, build: impl FnOnce() -> Result<()>) -> Result<()> {
    let stamp = dir.join("recipe");
    if fs::read_to_string(&stamp).is_ok_and(|done| done == recipe) {
        return Ok(());
    }
    let sh = shell()?;
    sh.remove_path(dir)?;
    sh.create_dir(dir)?;
    build().with_context(|| format!("cannot prepare {}", dir.display()))?;
    Ok(fs::write(stamp, recipe)?)
}

/// Unpacks with a merged `/usr`, so that `dir/usr` holds every program, library and module.
fn unpack(dir: &Path, packages: &[&str]) -> Result<()> {
    let sh = shell()?;
    let downloads = sh.create_temp_dir()?;
    sh.change_dir(downloads.path());
    cmd!(sh, "apt-get -qq download {packages...}").run()?;
    for name in ["bin", "sbin", "lib"] {
        sh.create_dir(dir.join("usr").join(name))?;
        os::unix::fs::symlink(format!("usr/{name}"), dir.join(name))?;
    }
    for deb in sh.read_dir(".")? {
        let script = r#"dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink -C "$1""#;
        cmd!(sh, "bash -o pipefail -c {script} {deb} {dir}").quiet().run()?;
    }
    Ok(())
}

/// The first dependency of `package` whose name starts with `prefix`.
fn dependency(package: &str, prefix: &str) -> Result<String> {
    let sh = shell()?;
    let listing = cmd!(sh, "apt-cache depends {package}").read()?;
    let mut names = listing.lines().filter_map(|line| line.trim().strip_prefix("Depends: "));
    let name = names.find(|name| name.starts_with(prefix));
    Ok(name.with_context(|| format!("apt knows no {prefix}* for {package}; run apt-get update"))?.into())
}

fn fetch_kernel(dir: &Path, flavour: &str) -> Result<()> {
    let image = dependency(&format!("linux-image-{flavour}"), "linux-image-")?;
    let release = image.trim_start_matches("linux-image-");
    let headers = format!("linux-headers-{release}");
    let common = dependency(&headers, "linux-headers-")?;
    unpack(dir, &[&image, &headers, &common, &dependency(&headers, "linux-kbuild-")?])?;

    let sh = shell()?;
    // Unpacked once here, rather than under emulation at every boot.
    let modules = COMMON_MODULES.map(|folder| dir.join(format!("usr/lib/modules/{release}/kernel/{folder}")));
    cmd!(sh, "find {modules...} -name *.xz -exec unxz '{}' +").quiet().run()?;
    cmd!(sh, "depmod -b {dir} {release}").run()?;
    // The headers expect to be installed under /usr/src. With vmlinux there, kbuild would want pahole.
    sh.change_dir(dir.join("usr/src").join(headers));
    let makefile = sh.read_file("Makefile")?.replace("/usr/src", &format!("{}/usr/src", dir.display()));
    sh.write_file("Makefile", makefile)?;
    sh.remove_path("vmlinux")?;
    Ok(sh.write_file(dir.join("release"), release)?)
}

/// Also lints the sources, with the kernel's extra warnings as errors.
fn build_stubs(dir: &Path, kernel: &Path, release: &str) -> Result<()> {
    let sh = shell()?;
    let mut kbuild = "ccflags-y := -Werror\n".to_owned();
    for (name, source) in STUBS {
        sh.write_file(dir.join(format!("{name}.c")), source)?;
        kbuild += &format!("obj-m += {name}.o\n");
    }
    sh.write_file(dir.join("Kbuild"), kbuild)?;
    let headers = kernel.join(format!("usr/src/linux-headers-{release}"));
    Ok(cmd!(sh, "make -s -C {headers} M={dir} W=1 modules").run()?)
}
