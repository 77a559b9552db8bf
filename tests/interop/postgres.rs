//! A PostgreSQL server of its own, on loopback and in a scratch directory, for as long as the value lives.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, User, getuid};

/// Takes connections to the database `postgres` as the user `postgres`, with or without TLS.
pub struct Postgres {
    dir: tempfile::TempDir,
    process: Option<Child>,
    pub port: u16,
}

/// PostgreSQL refuses to run as root.
fn unprivileged() -> Option<(u32, u32)> {
    let nobody = getuid().is_root().then(|| User::from_name("nobody").unwrap().unwrap())?;
    Some((nobody.uid.as_raw(), nobody.gid.as_raw()))
}

/// Debian keeps the server's programs off the `PATH`.
fn program(name: &str) -> PathBuf {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let installed = versions.map(|version| version.unwrap().path().join("bin").join(name)).filter(|path| path.exists());
    installed.max().unwrap_or_else(|| name.into())
}

impl Postgres {
    pub const PASSWORD: &str = "hunter2";

    pub fn start() -> Self {
        let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        Self::with_certificate(&identity.cert.pem(), &identity.signing_key.serialize_pem())
    }

    pub fn with_certificate(certificate: &str, key: &str) -> Self {
        let mut server = Self { dir: tempfile::tempdir().unwrap(), process: None, port: 0 };
        let (user, group) = unprivileged().unzip();
        chown(server.dir.path(), user, group).unwrap();
        for (name, text) in [("password", Self::PASSWORD), ("server.crt", certificate), ("server.key", key)] {
            let path = server.dir.path().join(name);
            std::fs::write(&path, text).unwrap();
            std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
            chown(path, user, group).unwrap();
        }
        let arguments = "-D data -U postgres --pwfile=password -A scram-sha-256 -E UTF8 --no-locale --no-sync";
        let made = server.command("initdb").args(arguments.split(' ')).output().expect("PostgreSQL is not installed");
        assert!(made.status.success(), "initdb: {}", String::from_utf8_lossy(&made.stderr));
        // Chosen last, since anything may take it until the server does.
        server.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        server.resume();
        server
    }

    /// Without TLS.
    pub fn url(&self) -> String {
        format!("postgres://postgres:{}@127.0.0.1:{}/postgres?sslmode=disable", Self::PASSWORD, self.port)
    }

    /// The server's self-signed certificate, which is for `localhost`.
    pub fn certificate(&self) -> PathBuf {
        self.dir.path().join("server.crt")
    }

    pub fn socket_dir(&self) -> &str {
        self.dir.path().to_str().unwrap()
    }

    /// The rows of the result, one to a line, with `|` between the columns.
    #[track_caller]
    pub fn query(&self, sql: &str) -> String {
        let output = self.command("psql").args(["-XAt", "-c", sql, &self.url()]).output().unwrap();
        assert!(output.status.success(), "{sql}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    /// Ends every session and shuts down, keeping the data.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = kill(Pid::from_raw(process.id().try_into().unwrap()), Signal::SIGINT);
            let _ = process.wait();
        }
    }

    pub fn resume(&mut self) {
        let settings = "listen_addresses=127.0.0.1 fsync=off shared_buffers=16MB \
                        ssl=on ssl_cert_file=../server.crt ssl_key_file=../server.key";
        let mut command = self.command("postgres");
        command
            .args(["-D", "data", "-p", &self.port.to_string(), "-k", self.socket_dir()])
            .args(settings.split(' ').flat_map(|setting| ["-c", setting]));
        let process = self.process.insert(command.stderr(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut log = String::new();
        while !log.contains("ready to accept connections") {
            log += &lines.next().unwrap_or_else(|| panic!("PostgreSQL did not start: {log}"));
        }
        std::thread::spawn(move || lines.count());
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.current_dir(self.dir.path()).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        if let Some((user, group)) = unprivileged() {
            command.uid(user).gid(group);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
