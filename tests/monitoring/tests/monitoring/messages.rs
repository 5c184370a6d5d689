//! The shipped template, as a real Alertmanager sends it to Slack and by mail. Both are mocks on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use fabricwatch_monitoring::webhook::Webhook;
use fabricwatch_testkit::{program, wait_for};

use crate::servers::{Server, replace, run, shortened_routes};

/// Speaks just enough SMTP to take mail. Returns its address, and each mail without its quoted-printable encoding.
fn mail_server() -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (sender, mails) = channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut lines = BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
            let mut say = |reply: &str| _ = write!(stream, "{reply}\r\n");
            say("220 ready");
            while let Some(line) = lines.next() {
                if line == "DATA" {
                    say("354 go on");
                    let mail: Vec<_> = lines.by_ref().take_while(|line| line != ".").collect();
                    _ = sender.send(mail.join("\n").replace("=\n", "").replace("=3D", "="));
                }
                say(if line == "QUIT" { "221 bye" } else { "250 ok" });
            }
        }
    });
    (address, mails)
}

#[test]
fn slack_and_mail_show_the_finding_and_the_fix_as_text() {
    let (Some(alertmanager), Some(amtool)) = (program("prometheus-alertmanager"), program("amtool")) else {
        return;
    };
    let slack = Webhook::listen();
    let (mail_address, mails) = mail_server();
    // The receivers that the shipped file has in comments take the place of its webhook.
    let config = replace(&shortened_routes(&slack.address()), r"    webhook_configs:\n.*/page\n", "");
    let config = replace(&config, r"(?m)^    # (slack_configs|email_configs|  )", "    $1")
        .replace("https://hooks.slack.com/services/YOURS", &format!("http://{}/slack", slack.address()))
        .replace("mail.example.org:587", &format!("{mail_address}\n        require_tls: false"));
    let alertmanager = Server::alertmanager_with(&alertmanager, &config);
    let add = |labels: &str, summary: &str, more: &[&str]| {
        run(Command::new(&amtool)
            .args([&format!("--alertmanager.url=http://{}", alertmanager.address), "alert", "add"])
            .args(["alertname=FabricNfsTransportStalled", "severity=critical", "scope=host"])
            .args(labels.split(','))
            .arg(format!("--annotation=summary={summary}"))
            .arg("--annotation=remedy=Run `ping -c1 nas`.")
            .arg("--annotation=runbook_url=http://node7:19849/runbooks/stalled")
            .args(more));
    };
    let next = || {
        let (_, message) = slack.next("a message in Slack");
        let [title, text] =
            ["title", "text"].map(|key| message["attachments"][0][key].as_str().unwrap().to_owned());
        (title, text, wait_for("a mail", || mails.try_recv().ok()))
    };

    let summary = "/<!channel> & {{ .X }} on node7: Mount is stalled";
    let labels = "host=node7,instance=a,cause=port_down,cause_subject=mlx5_0/1";
    add(labels, summary, &["--start=2020-01-01T00:00:00Z"]);
    let (title, text, mail) = next();
    assert_eq!(title, "CRITICAL: node7");
    assert_eq!(
        text,
        "• /&lt;!channel&gt; &amp; {{ .X }} on node7: Mount is stalled\n*Cause:* port_down on mlx5_0/1\n\
         *Fix:* Run `ping -c1 nas`.\n<http://node7:19849/runbooks/stalled|Runbook>\n"
    );
    for part in [
        &format!("Subject: CRITICAL: {summary}\n"),
        &format!(
            "\n{summary}\n  Cause: port_down on mlx5_0/1\n  Fix: Run `ping -c1 nas`.\n  Runbook: http://node7"
        ),
        "<b>/&lt;!channel&gt; &amp; {{ .X }} on node7: Mount is stalled</b>",
        r#"<br>Fix: Run `ping -c1 nas`.<br><a href="http://node7:19849/runbooks/stalled">Runbook</a>"#,
    ] {
        assert!(mail.contains(part), "{part} is not in\n{mail}");
    }

    add(labels, summary, &["--start=2020-01-01T00:00:00Z", "--end=2020-01-01T00:01:00Z"]);
    let (title, text, _) = next();
    assert_eq!(title, "RESOLVED: node7");
    assert!(text.starts_with("• Resolved: /&lt;") && !text.contains("Fix"), "{text}");

    for client in 0..12 {
        add(&format!("instance=c{client},incident=NFS server nas"), &format!("/data on c{client}"), &[]);
    }
    let (_, text, mail) = wait_for("all clients", || {
        Some(next()).filter(|(title, ..)| title == "CRITICAL: NFS server nas (12 alerts)")
    });
    assert_eq!([text.matches('•').count(), text.matches("*Fix:*").count()], [10, 1], "{text}");
    assert!(text.ends_with("These are the first 10 of 12 alerts.\n"), "{text}");
    assert!(mail.contains("Subject: CRITICAL: NFS server nas (12 alerts)\n"), "{mail}");
}
