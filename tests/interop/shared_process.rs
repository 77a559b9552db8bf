//! Servers that are slow to start, so that all tests share one. It ends with the test program, however that ends.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::web_server::CERTIFICATE;

/// Only so that a broken test ends.
const GIVE_UP_AFTER: Duration = Duration::from_secs(180);

/// Different ports, which anything may take until a server does.
pub fn free_ports<const N: usize>() -> [u16; N] {
    [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|socket| socket.local_addr().unwrap().port())
}

/// Runs each of the shell's `commands` in a scratch directory that has `files`, `tls.crt` and `tls.key`, and waits until
/// `is_ready`. Programs are looked for in `bin` first.
pub fn start(bin: &Path, commands: &[String], files: &[(&str, &str)], is_ready: impl Fn() -> bool) {
    let dir = tempfile::tempdir().unwrap().keep();
    let (certificate, key) = (CERTIFICATE.cert.pem(), CERTIFICATE.signing_key.serialize_pem());
    for (name, text) in [files, &[("tls.crt", &certificate), ("tls.key", &key)]].concat() {
        std::fs::write(dir.join(name), text).unwrap();
    }
    let mut script = String::from("trap '' INT; PATH=$1:$PATH\n");
    for command in commands {
        script += &format!("{command} >>log 2>&1 &\nstarted=\"$started $!\"\n");
    }
    script += r#"read -r _; kill -KILL $started; wait; rm -rf "$2""#;
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, "sh"]).args([bin, &dir]).current_dir(&dir);
    shell.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    // The shell waits for its input to close, which this program's end does.
    std::mem::forget(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());

    let began = Instant::now();
    while !is_ready() {
        let log = || std::fs::read_to_string(dir.join("log")).unwrap_or_default();
        assert!(began.elapsed() < GIVE_UP_AFTER, "{commands:?} did not start: {}", log());
        std::thread::sleep(Duration::from_millis(100));
    }
}
