//! The container image under podman: started with the manual's command, and then with the settings of the chart's pod.
//! `tests/lab/image` builds the image and runs this.

use fabricwatch_lab::{Guest, Machine, User};
use fabricwatch_model::Status;
use serde_json::Value;

use super::observer::{Observer, live_shares};

const IMAGE: &str = concat!("localhost/fabricwatch:", env!("CARGO_PKG_VERSION"));
const PORT: &str = "rxe1/1";
const NODE_IP: &str = "127.0.0.3";
/// Stands in for the pod's only volume that is not a hostPath.
const CONFIG_MAP: &str = "/run/config-map";
/// Uses the image where it was built. Unpacking it under emulation would take minutes.
const STORAGE: &str = r#"[storage]
driver = "overlay"
graphroot = "/var/lib/containers/storage"
runroot = "/run/containers/storage"
options.additionalimagestores = ["/repo/target/image/store"]"#;

#[test]
#[ignore = "needs the image that tests/lab/image builds"]
fn the_image_reports_a_pulled_cable() {
    Machine::new().with_steady_clock().run(|guest| {
        guest.soft_roce();
        guest.nfs_server();
        set_up_podman(guest);
        as_the_manual_says(guest);
        as_the_chart_says(guest);
    });
}

fn set_up_podman(guest: &Guest) {
    // What systemd and podman's package set up on a real host.
    guest.sh("mount --make-rshared /; mount -t cgroup2 cgroup2 /sys/fs/cgroup
        mount --mkdir -t tmpfs shm /dev/shm; mkdir -p /etc/containers; touch /etc/resolv.conf");
    guest.write("/etc/containers/policy.json", r#"{"default": [{"type": "insecureAcceptAnything"}]}"#);
    guest.write("/etc/containers/storage.conf", STORAGE);
}

/// The command of `docs/kubernetes.md` that starts like this, with its continuation lines.
fn from_manual(guest: &Guest, start: &str) -> String {
    let manual = guest.read("/repo/docs/kubernetes.md").replace("\\\n", "");
    let command = manual.lines().find(|line| line.starts_with(start)).expect(start);
    format!("REGISTRY=localhost; {command}")
}

fn as_the_manual_says(guest: &Guest) {
    let observer = Observer(guest);
    let default_command = format!("$(podman inspect -f '{{{{join .Config.Cmd \" \"}}}}' {IMAGE})");
    let run = from_manual(guest, "podman run");
    guest.sh(&format!("{run} {default_command} --interval=2s --web.listen-address=127.0.0.1:19849"));
    let report = observer.wait_for("port_down", PORT, Some(Status::Ok));
    assert_eq!(report.host.name, "guest");
    assert_confined(guest);

    let check = from_manual(guest, "podman exec");
    guest.pull_cable();
    observer.wait_for("port_down", PORT, Some(Status::Critical));
    let outcome = guest.try_sh(User::Root, &check);
    guest.log(&outcome.stdout);
    assert!(outcome.code == Some(2) && outcome.stdout.starts_with("CRITICAL: rxe1/1"), "{outcome:?}");
    guest.plug_cable();
    observer.wait_for("port_down", PORT, Some(Status::Ok));

    stop(guest);
    guest.sh(
        "test -s /var/lib/containers/storage/volumes/fabricwatch/_data/state.json; podman rm fabricwatch",
    );
}

/// Does a kubelet's work: creates the pod's volumes, and returns `podman run`'s arguments for one of its containers.
fn run_arguments(pod: &Value, container: &Value) -> String {
    let security = |key: &str| container["securityContext"].get(key).unwrap_or(&pod["securityContext"][key]);
    let mut words = vec![
        format!("--name={}", text(&container["name"])),
        format!("--network={}", if pod["hostNetwork"] == true { "host" } else { "none" }),
        format!("--user={}:{}", security("runAsUser"), security("runAsGroup")),
        format!("--read-only={}", security("readOnlyRootFilesystem")),
        // Unlike Kubernetes, podman would otherwise give a read-only container a writable /tmp and /run.
        "--read-only-tmpfs=false".into(),
        format!("--memory={}", text(&container["resources"]["limits"]["memory"]).trim_end_matches('i')),
    ];
    if security("allowPrivilegeEscalation") == false {
        words.push("--security-opt=no-new-privileges".into());
    }
    for change in ["drop", "add"] {
        let capabilities = list(&security("capabilities")[change]);
        words.extend(capabilities.map(|capability| format!("--cap-{change}={}", text(capability))));
    }
    for mount in list(&container["volumeMounts"]) {
        let volume = list(&pod["volumes"]).find(|volume| volume["name"] == mount["name"]).expect("a volume");
        let source = volume["hostPath"]["path"].as_str().unwrap_or(CONFIG_MAP);
        std::fs::create_dir_all(source).expect("the guest's root is writable");
        let access = if mount["readOnly"] == true { "ro" } else { "rw" };
        let propagation = if mount["mountPropagation"] == "HostToContainer" { "rslave" } else { "rprivate" };
        words.push(format!("--volume={source}:{}:{access},{propagation}", text(&mount["mountPath"])));
    }
    words.extend(container.get("command").map(|command| format!("--entrypoint={command}")));
    words.push(text(&container["image"]).into());
    words.extend(list(&container["args"]).map(|argument| text(argument).replace("$(NODE_IP)", NODE_IP)));
    format!("'{}'", words.join("' '"))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

fn as_the_chart_says(guest: &Guest) {
    let observer = Observer(guest);
    let rendered = |name: &str| -> Value {
        serde_yaml_ng::from_str(&guest.read(&format!("/repo/target/image/fabricwatch/templates/{name}.yaml")))
            .expect(name)
    };
    let pod = &rendered("daemonset")["spec"]["template"]["spec"];
    let [init, daemon] = ["initContainers", "containers"].map(|key| run_arguments(pod, &pod[key][0]));
    guest.write(&format!("{CONFIG_MAP}/config.toml"), text(&rendered("configmap")["data"]["config.toml"]));
    guest.sh(&format!("podman run {init}"));
    guest.sh(&format!("podman run -d {daemon}"));
    observer.wait_for("port_down", PORT, Some(Status::Ok));
    assert_confined(guest);
    for probe in ["/healthz", "/readyz"] {
        guest.wait_for(probe, || observer.get(NODE_IP, probe));
    }

    // Mounts come and go on the node after the pod has started.
    guest.nfs_mount("a", "vers=3,nolock,proto=rdma,port=20049");
    observer.wait_for("nfs_rdma_fallback", "/mnt/a", Some(Status::Ok));
    guest.sh("umount /mnt/a");
    guest.wait_until("the share is released", || live_shares(guest) == 0);

    guest.pull_cable();
    observer.wait_for("port_down", PORT, Some(Status::Critical));
    guest.plug_cable();
    observer.wait_for("port_down", PORT, Some(Status::Ok));

    guest.sh("podman exec fabricwatch fabricwatch accept --path.rootfs=/host >&2");
    stop(guest);
    assert_eq!(guest.sh("stat -c %u /var/lib/fabricwatch/state.json"), "65534");
}

/// The daemon runs as nobody, without capabilities, and under the engine's seccomp filter.
fn assert_confined(guest: &Guest) {
    let status = guest.sh("cat /proc/$(podman inspect -t container -f {{.State.Pid}} fabricwatch)/status");
    for line in ["Uid:\t65534\t", "CapBnd:\t0000000000000000", "Seccomp:\t2"] {
        assert!(status.contains(line), "no {line:?} in:\n{status}");
    }
}

/// The daemon is the container's process 1, which SIGTERM ends only if it handles that signal.
fn stop(guest: &Guest) {
    guest.sh("podman stop --time 60 fabricwatch; podman logs fabricwatch >>/out/daemon.log 2>&1");
    assert_eq!(guest.sh("podman inspect -t container -f {{.State.ExitCode}} fabricwatch"), "0");
}
