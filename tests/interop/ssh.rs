//! The `remote-exec` and `file` provisioners, against a real `sshd`.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;

use crate::shared_process::free_ports;
use crate::ssh_server::{Daemon, agent, make_key, openssh, serve, user};
use crate::workspace::{Run, Workspace, read_until, signal};

const APPLY: &str = "apply -no-color -auto-approve";
const KEY: &str = r#"private_key = file("id")"#;
const NOTE: &str = r#"provisioner "remote-exec" { inline = ["echo ran >> ${path.cwd}/log"] }"#;

/// A directory with a key for the host and an authorized one for the user, and a port.
struct Site {
    w: Workspace,
    port: u16,
}

impl Site {
    fn new() -> Self {
        let w = Workspace::new();
        for name in ["host", "id"] {
            make_key(&w, name, "-t ed25519");
        }
        w.write("authorized", w.read("id.pub"));
        Self { w, port: free_ports::<1>()[0] }
    }

    fn serve(&self) -> Daemon {
        serve(&self.w, self.port, "HostKey DIR/host")
    }

    /// Starts afresh, with one resource.
    fn configure(&self, connection: &str, provisioners: &str) -> &Workspace {
        for name in ["log", "terraform.tfstate"] {
            std::fs::remove_file(self.w.path(name)).ok();
        }
        let (port, user) = (self.port, user());
        self.w.write(
            "main.tf",
            format!(
                r#"resource "terraform_data" "a" {{
                  input = "127.0.0.1"
                  connection {{
                    host        = self.input
                    port        = {port}
                    user        = "{user}"
                    script_path = "${{path.cwd}}/script-%RAND%.sh"
                    {connection}
                  }}
                  {provisioners}
                }}"#
            ),
        )
    }

    #[track_caller]
    fn lets_in(&self, connection: &str) {
        self.configure(connection, NOTE).apply("");
        assert_eq!(self.w.read("log"), "ran\n", "{connection}");
    }

    #[track_caller]
    fn keeps_out(&self, connection: &str, words: &str) {
        self.configure(&format!("timeout = \"0s\"\n{connection}"), NOTE).fails(APPLY).says(words);
        assert!(!self.w.exists("log"), "{connection}");
    }
}

fn is_tainted(w: &Workspace) -> bool {
    w.read("terraform.tfstate").contains("tainted")
}

#[test]
fn files_and_scripts_arrive_as_they_do_from_opentofu() {
    let provisioners = r#"
      provisioner "file" {
        content     = "it's $HOME"
        destination = "${path.cwd}/out/a 'b' $c;"
      }
      provisioner "file" {
        source      = "tree/big"
        destination = "${path.cwd}/out/big"
      }
      provisioner "file" {
        source      = "tree"
        destination = "${path.cwd}/out"
      }
      provisioner "file" {
        source      = "tree/"
        destination = "${path.cwd}/out/contents"
      }
      provisioner "remote-exec" {
        inline = ["cd ${path.cwd}/out", "false", "test -t 1 && echo terminal > inline", "echo to the $((1 + 1))nd screen"]
      }
      provisioner "remote-exec" { scripts = ["one.sh", "two.sh"] }
      provisioner "remote-exec" {
        when   = destroy
        inline = ["echo ${self.input} > ${path.cwd}/out/destroyed"]
        connection { timeout = "1m" }
      }"#;
    let [ours, theirs] = [false, true].map(|is_peer| {
        let site = Site::new();
        let (_server, w) = (site.serve(), site.configure(KEY, provisioners));
        let out = w.path("out");
        w.write("out/contents/kept", "").write("tree/empty", "").write("tree/a/b/deep", "deep").write("tree/z", "z");
        w.write("tree/big", (0..3_000_000u32).map(|at| (at % 251) as u8).collect::<Vec<_>>());
        std::os::unix::fs::symlink("a", w.path("tree/link")).unwrap();
        w.write("one.sh", format!("echo one > {}/scripts", out.display()));
        w.write("two.sh", format!("#!/bin/bash\necho two $((${{#BASH_VERSION}} > 0)) >> {}/scripts", out.display()));
        let engine = if is_peer { w.tofu() } else { w.clone() };
        engine.apply("").says("terraform_data.a (remote-exec): to the 2nd screen").says("Provisioning with 'file'");
        engine.destroy("");

        let entries = walkdir::WalkDir::new(&out).sort_by_file_name().into_iter().map(Result::unwrap);
        let describe = |entry: walkdir::DirEntry| {
            let (name, mode) =
                (entry.path().strip_prefix(&out).unwrap(), entry.path().metadata().unwrap().permissions().mode());
            format!(
                "{} {mode:o} {:x}",
                name.display(),
                crc32fast::hash(&std::fs::read(entry.path()).unwrap_or_default())
            )
        };
        assert_eq!((w.read("out/scripts"), w.read("out/inline")), ("one\ntwo 1\n".into(), "terminal\n".into()));
        entries.map(describe).collect::<Vec<_>>()
    });
    assert_eq!(ours, theirs);
}

#[test]
fn a_host_that_is_not_up_yet_is_waited_for_and_nothing_runs_twice() {
    let site = Site::new();
    let local = r#"provisioner "local-exec" { command = "echo local >> log" }"#;
    let w = site.configure(KEY, &format!("{local}\n{NOTE}"));
    // The grace and the patience are for clouds. The connection's timeout counts here.
    let mut apply = w.start(&format!("{APPLY} -patience=0s"));
    read_until(&mut apply, "Not ready yet");

    // It boots, and only later gets its user's key.
    w.write("authorized", "");
    let _server = site.serve();
    read_until(&mut apply, "authentication failed with the private key");
    w.write("authorized", w.read("id.pub"));
    Run::finish(apply).exits(0);
    assert_eq!(w.read("log"), "local\nran\n");
    assert!(!is_tainted(w));
}

#[test]
fn a_host_that_never_comes_up_fails_its_provisioner_at_the_timeout() {
    let site = Site::new();
    for strategy in ["hybrid", "strict"] {
        let w = site.configure(r#"timeout = "300ms""#, NOTE);
        w.fails(&format!("{APPLY} -strategy={strategy}")).says("timeout after").says("Connection refused");
        assert!(is_tainted(w));
    }
    let lenient = "provisioner \"remote-exec\" {\n inline = [\"true\"]\n on_failure = continue\n}";
    let w = site.configure(r#"timeout = "300ms""#, lenient);
    w.apply("").says("Warning: remote-exec provisioner error");
    assert!(!is_tainted(w));
}

#[test]
fn a_script_that_fails_or_loses_its_connection_is_not_run_again() {
    let site = Site::new();
    let _server = site.serve();
    for (ending, words) in
        [("exit 3", "exited with status 3. Output: last words"), ("kill -9 $PPID", "connection was lost")]
    {
        let script = format!(
            r#"provisioner "remote-exec" {{ inline = ["echo ran >> ${{path.cwd}}/log", "echo last words", "{ending}"] }}"#
        );
        let w = site.configure(KEY, &format!("{script}\n{NOTE}"));
        w.fails(APPLY).says(words);
        assert_eq!(w.read("log"), "ran\n");
        assert!(is_tainted(w));
    }
}

#[test]
fn a_rule_retries_only_the_script_that_failed() {
    let site = Site::new();
    let (_server, w) = (site.serve(), site.configure(KEY, r#"provisioner "remote-exec" { scripts = ["one", "two"] }"#));
    let log = w.path("log").display().to_string();
    w.write("one", format!("echo one >> {log}"));
    w.write("two", format!("echo two >> {log}\ntest $(wc -l < {log}) = 3 || {{ echo dpkg is locked; exit 1; }}"));
    w.write("settle.hcl", "retry \"again\" {\n action = \"provision\"\n error_message_regex = \"dpkg is locked\"\n}");
    w.apply("");
    assert_eq!(w.read("log"), "one\ntwo\ntwo\n");
}

#[test]
fn tries_at_a_host_do_not_count_against_a_rule_for_its_script() {
    let site = Site::new();
    let w = site.configure(KEY, r#"provisioner "remote-exec" { script = "run" }"#);
    let log = w.path("log").display().to_string();
    w.write("run", format!("echo ran >> {log}\necho dpkg is locked\nexit 1"));
    let rule = "action = \"provision\"\n error_message_regex = \"dpkg is locked\"\n max_attempts = 2";
    let mut apply = w.write("settle.hcl", format!("retry \"again\" {{\n{rule}\n}}")).start(APPLY);
    read_until(&mut apply, "Not ready yet");
    let _server = site.serve();
    Run::finish(apply).exits(1);
    assert_eq!(w.read("log"), "ran\nran\n");
}

#[test]
fn a_signal_hangs_up_on_the_script() {
    let site = Site::new();
    let _server = site.serve();
    let script = r#"provisioner "remote-exec" {
      inline = ["cd ${path.cwd}", "trap 'touch hung-up; exit' HUP", "touch begun", "while sleep 0.1; do :; done"]
    }"#;
    let w = site.configure(KEY, script);
    let apply = w.start(APPLY);
    w.wait_for("begun");
    signal(&apply, Signal::SIGINT);
    Run::finish(apply).exits(1).says("may have run in part");
    w.wait_for("hung-up");
    assert!(is_tainted(w));
}

#[test]
fn each_kind_of_key_and_a_certificate_log_in() {
    let site = Site::new();
    let w = &site.w;
    make_key(w, "authority", "-t ed25519");
    let _server = serve(w, site.port, "HostKey DIR/host\nTrustedUserCAKeys DIR/authority.pub");
    for (name, options) in [
        ("rsa", "-t rsa -b 2048"),
        ("rsa-pem", "-t rsa -b 2048 -m PEM"),
        ("rsa-pkcs8", "-t rsa -b 2048 -m PKCS8"),
        ("ecdsa", "-t ecdsa -b 521"),
        ("ecdsa-pem", "-t ecdsa -b 384 -m PEM"),
    ] {
        make_key(w, name, options);
        w.write("authorized", w.read(&format!("{name}.pub")));
        site.lets_in(&format!("private_key = file({name:?})"));
    }
    site.keeps_out(KEY, "authentication failed with the private key");
    site.keeps_out(r#"password = "not-this-one""#, "authentication failed with the password");
    site.keeps_out("", "has no private_key, password or agent");

    for name in ["id", "rsa"] {
        openssh(w, "ssh-keygen").ok(&format!("-q -s authority -I test -n {} {name}.pub", user()));
        site.lets_in(&format!("private_key = file({name:?})\ncertificate = file(\"{name}-cert.pub\")"));
    }
    site.keeps_out(&format!("{KEY}\ncertificate = file(\"rsa-cert.pub\")"), "not for the private key");
    site.keeps_out(r#"private_key = "id""#, "not a path");
    openssh(w, "ssh-keygen").ok("-q -p -P '' -N passphrase -a 1 -f id");
    site.keeps_out(KEY, "has a passphrase");
}

#[test]
fn an_agent_logs_in_and_is_forwarded() {
    let site = Site::new();
    for name in ["first", "second"] {
        make_key(&site.w, name, "-t ed25519");
    }
    let _server = serve(&site.w, site.port, "HostKey DIR/host\nMaxAuthTries 2");
    let (_agent, w) = agent(&site.w, "first second id");
    let site = Site { w, ..site };
    site.keeps_out("", "authentication failed with the agent's keys");
    site.keeps_out("agent = false", "has no private_key, password or agent");
    site.lets_in(r#"agent_identity = "id""#);

    let list = r#"provisioner "remote-exec" { inline = ["ssh-add -L > ${path.cwd}/log"] }"#;
    site.configure(KEY, list).apply("");
    assert!(site.w.read("log").contains(&site.w.read("second.pub")));
    site.configure(&format!("{KEY}\nagent = false"), list).fails(APPLY).says("exited with status 2");
}

#[test]
fn a_host_must_show_the_key_or_a_certificate_from_it() {
    let site = Site::new();
    let w = &site.w;
    for (name, kind) in [("rsa", "rsa -b 2048"), ("ecdsa", "ecdsa"), ("authority", "ed25519"), ("stranger", "ed25519")]
    {
        make_key(w, name, &format!("-t {kind}"));
    }
    let trusting = |name: &str| format!("{KEY}\nhost_key = file(\"{name}.pub\")");
    let serve_with_certificate = |options: &str| {
        openssh(w, "ssh-keygen").ok(&format!("-q -s authority -I test -h {options} host.pub"));
        serve(w, site.port, "HostKey DIR/host\nHostKey DIR/rsa\nHostKey DIR/ecdsa\nHostCertificate DIR/host-cert.pub")
    };
    let server = serve_with_certificate("-n 127.0.0.1");
    for name in ["host", "rsa", "ecdsa", "authority"] {
        site.lets_in(&trusting(name));
    }
    site.keeps_out(&trusting("stranger"), "host key mismatch");
    site.keeps_out(&format!("{KEY}\nhost_key = \"nonsense\""), "must be one public key");
    drop(server);
    for options in ["-n elsewhere.example", "-n 127.0.0.1 -V 20200101:20200102"] {
        let _server = serve_with_certificate(options);
        site.keeps_out(&trusting("authority"), "host key mismatch");
    }
}

#[test]
fn a_bastion_has_keys_of_its_own_and_waits_for_the_host() {
    let site = Site::new();
    let (w, [port]) = (&site.w, free_ports());
    for name in ["gate", "gate-id"] {
        make_key(w, name, "-t ed25519");
    }
    let _bastion = serve(w, port, "HostKey DIR/gate\nAuthorizedKeysFile DIR/gate-id.pub\nLogLevel DEBUG1");
    let through = |gate_key: &str| {
        format!(
            r#"{KEY}
            host_key            = file("host.pub")
            bastion_host        = "127.0.0.1"
            bastion_port        = {port}
            bastion_private_key = file("gate-id")
            bastion_host_key    = file("{gate_key}.pub")"#
        )
    };
    let mut apply = site.configure(&through("gate"), NOTE).start(APPLY);
    read_until(&mut apply, "the bastion answered");
    let _server = site.serve();
    Run::finish(apply).exits(0);
    assert_eq!(w.read("log"), "ran\n");
    assert!(w.read(&format!("sshd-{port}.log")).contains(&format!("target 127.0.0.1 port {}", site.port)));
    site.keeps_out(&through("host"), "host key mismatch");
}

#[test]
fn an_http_proxy_carries_the_connection() {
    let site = Site::new();
    let (_server, port) = (site.serve(), site.port);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy_port = listener.local_addr().unwrap().port();
    let proxy = std::thread::spawn(move || {
        let mut near = listener.accept().unwrap().0;
        let lines = BufReader::new(&near).lines().map(Result::unwrap);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let mut far = TcpStream::connect(("127.0.0.1", port)).unwrap();
        let (mut from_far, mut to_near) = (far.try_clone().unwrap(), near.try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut from_far, &mut to_near));
        std::io::copy(&mut near, &mut far).ok();
        head
    });
    site.lets_in(&format!(
        "{KEY}\nproxy_host = \"127.0.0.1\"\nproxy_port = {proxy_port}\nproxy_user_name = \"a\"\nproxy_user_password = \"b\""
    ));
    let head = proxy.join().unwrap();
    assert_eq!(head[0], format!("CONNECT 127.0.0.1:{port} HTTP/1.1"));
    assert!(head.iter().any(|line| line.ends_with("Basic YTpi")), "{head:?}");
}

#[test]
fn secrets_stay_out_of_the_output_and_off_the_host() {
    let site = Site::new();
    let _server = site.serve();
    let script = r#"provisioner "remote-exec" { inline = ["echo ${sensitive(strrev("terces-a"))} | tr a-z A-Z"] }"#;
    let w = site.configure(r#"private_key = sensitive(file("id"))"#, script);
    let key = w.read("id");
    w.env("TF_LOG", "trace")
        .apply("")
        .says("output suppressed")
        .never_says("A-SECRET")
        .never_says(key.lines().nth(3).unwrap());
    w.expect_nowhere("a-secret");

    let copy = "provisioner \"file\" {\n content = \"x\"\n destination = sensitive(strrev(\"f/ecalp-neddih/\"))\n}";
    site.configure(KEY, copy).fails(APPLY).says("Upload failed for (sensitive value)");
}

#[test]
fn a_copy_that_cannot_be_made_says_why() {
    let site = Site::new();
    let _server = site.serve();
    for (arguments, words) in [
        ("content = \"\"\ndestination = \"${path.cwd}/absent/file\"", "No such file or directory"),
        ("content = \"\"\ndestination = \"${path.cwd}/a\\nb\"", "line break"),
        ("source = \"absent\"\ndestination = \"${path.cwd}/b\"", "Cannot read absent"),
    ] {
        site.configure(KEY, &format!("provisioner \"file\" {{\n{arguments}\n}}")).fails(APPLY).says(words);
    }
}
