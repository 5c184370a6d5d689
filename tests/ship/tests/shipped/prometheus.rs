//! A real Prometheus scrapes the real daemon, with certificates from the openssl command.

use std::collections::BTreeMap;
use std::process::Command;

use fabricwatch_testkit::{Daemon, Process, fabricwatch, get, program, wait_for};
use serde_json::{Value, json};

use crate::{bash, free_port};

const CERTIFICATES: &str = r#"
new() { openssl req -newkey rsa:2048 -nodes -keyout "$1.key" -subj "/CN=$1" "${@:2}"; }
sign() { new "$1" -addext "subjectAltName=$2" | openssl x509 -req -CA "$3.crt" -CAkey "$3.key" -copy_extensions copy -days "$4" -out "$1.crt"; }
new ca -x509 -out ca.crt; new other -x509 -out other.crt
sign server IP:127.0.0.1 ca 1
sign client DNS:prometheus ca 1; sign expired DNS:prometheus ca -1; sign foreign DNS:prometheus other 1"#;

/// Of "secret", made by libxcrypt.
const HASH: &str = "$2y$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW";

#[test]
fn prometheus_gets_in_with_the_right_credentials_only() {
    let (Some(binary), Some(prometheus), Some(_)) =
        (fabricwatch(), program("prometheus"), program("openssl"))
    else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    bash(folder.path(), CERTIFICATES);
    let serve = |name: &str, config: String| {
        let file = folder.path().join(name);
        std::fs::write(&file, config).unwrap();
        Daemon::listening(Command::new(&binary).args(["serve", "--demo", "--web.config.file"]).arg(file))
    };
    let tls = "tls_server_config:\n  cert_file: server.crt\n  key_file: server.key\n";
    let mutual = serve(
        "mutual.yml",
        format!("{tls}  client_ca_file: ca.crt\n  client_auth_type: RequireAndVerifyClientCert\n"),
    );
    let basic = serve("basic.yml", format!("{tls}basic_auth_users:\n  prometheus: {HASH}\n"));

    let job = |name: &str, daemon: &Daemon| {
        json!({"job_name": name, "scheme": "https", "tls_config": {"ca_file": "ca.crt"},
               "static_configs": [{"targets": [daemon.address]}]})
    };
    let mut jobs = vec![job("no-certificate", &mutual), job("no-password", &basic)];
    for name in ["client", "expired", "foreign"] {
        let mut job = job(name, &mutual);
        job["tls_config"]["cert_file"] = format!("{name}.crt").into();
        job["tls_config"]["key_file"] = format!("{name}.key").into();
        jobs.push(job);
    }
    for password in ["secret", "wrong"] {
        let mut job = job(password, &basic);
        job["basic_auth"] = json!({"username": "prometheus", "password": password});
        jobs.push(job);
    }
    let config = json!({"global": {"scrape_interval": "2s"}, "scrape_configs": jobs});
    std::fs::write(folder.path().join("prometheus.yml"), config.to_string()).unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let _prometheus = Process::start(
        Command::new(prometheus)
            .args([
                "--config.file=prometheus.yml",
                "--storage.tsdb.path=data",
                "--web.listen-address",
                &address,
            ])
            .current_dir(folder.path()),
    );
    let api =
        |path: &str| serde_json::from_str::<Value>(&get(&format!("http://{address}/api/v1/{path}"))?.1).ok();

    // Go shows no certificate at all when it has none from an authority that the server names.
    let mut awaited = BTreeMap::from([
        ("no-certificate", "remote error: tls"),
        ("foreign", "remote error: tls"),
        ("expired", "expired certificate"),
        ("no-password", "401"),
        ("wrong", "401"),
    ]);
    wait_for("each refusal, with its reason", || {
        for target in api("targets")?["data"]["activeTargets"].as_array()? {
            let error = target["lastError"].as_str()?;
            awaited.retain(|job, reason| !(target["scrapePool"] == *job && error.contains(*reason)));
        }
        awaited.is_empty().then_some(())
    });
    let scraped = wait_for("two jobs to have metrics", || {
        api("label/job/values?match[]=fabric_check_status")?["data"]
            .as_array()
            .filter(|jobs| jobs.len() >= 2)
            .cloned()
    });
    assert_eq!(scraped, ["client", "secret"]);
}
