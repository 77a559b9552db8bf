//! A real OpenSSH server and agent on loopback, for one test, with keys that the test makes.

use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::workspace::{Workspace, peers};

/// Only so that a broken test ends.
const GIVE_UP_AFTER: Duration = Duration::from_secs(60);

/// It is killed when this is dropped.
pub struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// The same directory, with one of OpenSSH's programs.
pub fn openssh(workspace: &Workspace, program: &str) -> Workspace {
    workspace.with_program(peers().join("ssh/bin").join(program))
}

/// Makes `NAME` and `NAME.pub`.
pub fn make_key(workspace: &Workspace, name: &str, options: &str) {
    openssh(workspace, "ssh-keygen").ok(&format!("-q -N '' -C {name} -f {name} {options}"));
}

/// A server that is not root's can let in only its own user.
pub fn user() -> String {
    nix::unistd::User::from_uid(nix::unistd::getuid()).unwrap().unwrap().name
}

/// Lets in the keys in the file `authorized`. In `settings`, `DIR` stands for the workspace.
pub fn serve(workspace: &Workspace, port: u16, settings: &str) -> Daemon {
    let config = format!(
        "{settings}\nListenAddress 127.0.0.1:{port}\nAuthorizedKeysFile DIR/authorized\nPidFile none\nStrictModes no\n\
         PerSourcePenalties no\nPermitUserRC no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n\
         SetEnv PATH={}:/usr/bin:/bin\n",
        peers().join("ssh/bin").display()
    );
    let (name, log) = (format!("sshd-{port}.conf"), format!("sshd-{port}.log"));
    workspace.write(&name, config.replace("DIR/", workspace.path("").to_str().unwrap()));
    let arguments = format!("-D -f '{}' -E '{}'", workspace.path(&name).display(), workspace.path(&log).display());
    let mut daemon = Daemon(openssh(workspace, "sshd").command(&arguments).stderr(Stdio::inherit()).spawn().unwrap());
    let began = Instant::now();
    while TcpStream::connect(("127.0.0.1", port)).is_err() {
        let is_alive = daemon.0.try_wait().unwrap().is_none();
        assert!(is_alive && began.elapsed() < GIVE_UP_AFTER, "sshd did not start: {}", workspace.read(&log));
        std::thread::sleep(Duration::from_millis(10));
    }
    daemon
}

/// An agent with these keys, and the same directory with `SSH_AUTH_SOCK` set.
pub fn agent(workspace: &Workspace, keys: &str) -> (Daemon, Workspace) {
    let socket = workspace.path("agent.sock");
    let daemon = Daemon(openssh(workspace, "ssh-agent").start(&format!("-D -a '{}'", socket.display())));
    let with_agent = workspace.env("SSH_AUTH_SOCK", socket);
    let began = Instant::now();
    while openssh(&with_agent, "ssh-add").run(keys).code != Some(0) {
        assert!(began.elapsed() < GIVE_UP_AFTER, "ssh-agent did not take {keys}");
        std::thread::sleep(Duration::from_millis(10));
    }
    (daemon, with_agent)
}
