//! The shipped health check, run by a real slurmd. The cluster has a network namespace of its own.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use fabricwatch_simhost::State;
use fabricwatch_testkit::{Process, program, repository, wait_for};

use crate::{BINARY, Site};

const SLURM_CONF: &str = "\
ClusterName=test
SlurmctldHost=node1(127.0.0.1)
SlurmUser=nobody
SlurmdUser=nobody
AuthInfo=socket=DIR/munge.socket
StateSaveLocation=DIR/slurmctld
SlurmdSpoolDir=DIR/slurmd
SlurmctldPidFile=DIR/slurmctld.pid
SlurmdPidFile=DIR/slurmd.pid
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
ReturnToService=2
HealthCheckProgram=DIR/healthcheck
HealthCheckInterval=1
NodeName=node1 NodeAddr=127.0.0.1 CPUs=1
PartitionName=all Nodes=node1 Default=YES
";

/// Points the script at the test's files, and counts its runs.
const WRAPPER: &str = "\
#!/bin/sh
export PATH=BIN SLURM_CONF=DIR/slurm.conf FABRICWATCH_SLURM_SETTINGS=DIR/settings
SCRIPT 2>>DIR/log
echo >>DIR/runs
";

struct Cluster {
    /// The first holds the namespaces.
    processes: Vec<Process>,
    site: Site,
}

impl Cluster {
    fn start() -> Option<Self> {
        let [munged, slurmctld, slurmd] = ["munged", "slurmctld", "slurmd"].map(program);
        let (munged, slurmctld, slurmd, ip) = (munged?, slurmctld?, slurmd?, program("ip")?);
        // getaddrinfo gives no IPv4 address to a host that has only 127.0.0.1.
        let ip = ip.display();
        let prepare = format!(
            "hostname node1 && {ip} link set lo up && {ip} address add 127.0.0.2/8 dev lo && echo ready && exec sleep infinity"
        );
        let holder = Process::start(Command::new("unshare").args([
            "--map-root-user",
            "--net",
            "--uts",
            "sh",
            "-c",
            &prepare,
        ]));
        holder.wait_for_log("ready");
        let mut cluster = Self { processes: vec![holder], site: Site::new() };
        cluster.write("munge.key", &"k".repeat(64), 0o600);
        cluster.write("slurm.conf", SLURM_CONF, 0o644);
        cluster.write("healthcheck", WRAPPER, 0o755);
        cluster.resume_after(3600);

        let files =
            ["socket=munge.socket", "key-file=munge.key", "pid-file=munge.pid", "seed-file=munge.seed"];
        let files = files.map(|flag| format!("--{}", flag.replace('=', &format!("={}/", cluster.folder()))));
        cluster
            .processes
            .push(Process::start(cluster.command(&munged).args(["--foreground", "--force"]).args(files)));
        wait_for("munged", || cluster.site.path("munge.socket").exists().then_some(()));
        for daemon in [slurmctld, slurmd] {
            cluster.processes.push(Process::start(cluster.command(&daemon).arg("-D")));
        }
        cluster.wait_for_node("idle|none");
        Some(cluster)
    }

    fn folder(&self) -> &str {
        crate::text(self.site.folder.path())
    }

    /// Atomically, since a health check may be reading it.
    fn write(&self, name: &str, text: &str, mode: u32) {
        let text = text
            .replace("DIR/", &format!("{}/", self.folder()))
            .replace("=BIN", &format!("={}", Path::new(BINARY).parent().unwrap().display()))
            .replace("SCRIPT ", &format!("{} ", repository().join("deploy/slurm/healthcheck").display()));
        let draft = self.site.path("draft");
        fs::write(&draft, text).unwrap();
        fs::set_permissions(&draft, Permissions::from_mode(mode)).unwrap();
        fs::rename(draft, self.site.path(name)).unwrap();
    }

    fn resume_after(&self, seconds: u32) {
        let flags = self.site.flags().join(" ");
        let settings = format!(
            "CHECK_OPTIONS='--local {flags}'\r\nRESUME_AFTER_SECONDS={seconds}\r\nRUN_DIRECTORY=DIR/run\r\n"
        );
        self.write("settings", &settings, 0o644);
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--user", "--preserve-credentials", "--net", "--uts", "--target"]);
        command.arg(self.processes[0].id().to_string());
        // As root, Slurm's daemons insist on setgroups, which a user namespace forbids.
        command.args(["unshare", "--map-user=nobody", "--map-group=nogroup"]).arg(program);
        command.env("SLURM_CONF", self.site.path("slurm.conf"));
        command
    }

    fn update(&self, changes: &[&str]) {
        let mut scontrol = self.command(Path::new("scontrol"));
        assert!(scontrol.args(["update", "NodeName=node1"]).args(changes).status().unwrap().success());
    }

    /// `STATE|REASON`.
    fn node(&self) -> String {
        let output =
            self.command(Path::new("sinfo")).args(["--noheader", "--format=%T|%E"]).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().replacen("*|", "|", 1)
    }

    #[track_caller]
    fn wait_for_node(&self, start: &str) {
        wait_for(start, || self.node().starts_with(start).then_some(()));
    }

    /// The node's state after a whole health check that began from now on.
    #[track_caller]
    fn assert_stays(&self, start: &str) {
        let runs = || fs::read(self.site.path("runs")).unwrap_or_default().len();
        let before = runs();
        wait_for("two health checks", || (runs() >= before + 2).then_some(()));
        let node = self.node();
        assert!(node.starts_with(start), "{node}\n{:?}", fs::read_to_string(self.site.path("log")));
    }

    fn set_port(&mut self, state: State) {
        self.site.change(|host| host.port(0).state = state);
    }
}

#[test]
fn slurm_drains_for_our_fault_resumes_later_and_keeps_the_drain_of_another() {
    const OURS: &str = "drained|fabricwatch: mlx5_0/1: ";
    const THEIRS: &str = "drained|bad DIMM";
    const EXPECTED: &str = "[[expect.port]]\ndevice = 'mlx5_0'\n";
    let Some(mut cluster) = Cluster::start() else { return };
    let timer = cluster.site.path("run/node1.healthy-since");

    cluster.site.configure("a mistake, which makes the verdict unknown");
    cluster.assert_stays("idle|none");
    cluster.site.configure(EXPECTED);
    cluster.set_port(State::Down);
    cluster.wait_for_node(OURS);

    cluster.set_port(State::Active);
    wait_for("health to be noted", || timer.exists().then_some(()));
    cluster.assert_stays(OURS);
    cluster.set_port(State::Down);
    wait_for("the wait to start afresh", || (!timer.exists()).then_some(()));

    cluster.site.configure("unknown again");
    cluster.set_port(State::Active);
    cluster.resume_after(0);
    cluster.assert_stays(OURS);
    cluster.resume_after(2);
    cluster.site.configure(EXPECTED);
    cluster.wait_for_node("idle|none");

    cluster.resume_after(0);
    cluster.update(&["State=DRAIN", "Reason=bad DIMM"]);
    cluster.set_port(State::Down);
    cluster.assert_stays(THEIRS);
    cluster.set_port(State::Active);
    cluster.assert_stays(THEIRS);
}

#[test]
fn the_manuals_prolog_and_nhc_check_fail_only_for_a_critical_fault() {
    let manual = fs::read_to_string(repository().join("docs/schedulers.md")).unwrap();
    let block = |text: &str| {
        let block = manual.split("```").skip(1).step_by(2).find(|block| block.contains(text)).expect(text);
        block.split_once('\n').unwrap().1.to_owned()
    };
    let scripts = [
        (
            "sh",
            block("#!/bin/sh").replace("--wait 20s", "--wait 1s"),
            "update NodeName=node1 State=DRAIN Reason=fabricwatch: CRITICAL: mlx5_0/1: ",
        ),
        (
            "bash",
            block("function check_fabricwatch") + "check_fabricwatch",
            "1 fabricwatch: CRITICAL: mlx5_0/1: ",
        ),
    ];
    let mut site = Site::new();
    let stand_ins = format!(
        r#"fabricwatch() {{ '{BINARY}' "$@" {}; }}; scontrol() {{ echo "$@"; }}; die() {{ echo "$@"; }}"#,
        site.flags().join(" ")
    );
    let run = |shell: &str, script: &str| {
        let mut command = Command::new(shell);
        command.args(["-c", &format!("{stand_ins}\n{script}")]).env("SLURMD_NODENAME", "node1");
        let output = command.output().unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap())
    };

    for config in ["a mistake, which makes the result unknown", "[[expect.port]]\ndevice = 'mlx5_0'\n"] {
        site.configure(config);
        for (shell, script, _) in &scripts {
            assert_eq!(run(shell, script), (Some(0), String::new()), "{script}");
        }
    }
    site.change(|host| host.port(0).state = State::Down);
    for (shell, script, start) in &scripts {
        let (code, printed) = run(shell, script);
        assert!(code == Some(1) && printed.starts_with(start) && printed.lines().count() == 1, "{printed}");
    }
}
