//! A scratch directory, and an engine to run in it. The interop tests include this file too.

#![allow(dead_code, reason = "each test crate uses a part")]

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value as Json;

/// Only so that a broken test ends; nothing asserts on time.
pub const GIVE_UP_AFTER: Duration = Duration::from_secs(120);

/// Clones share the directory, which is removed with the last of them.
#[derive(Clone)]
pub struct Workspace {
    scratch: Arc<tempfile::TempDir>,
    program: PathBuf,
    environment: Vec<(String, OsString)>,
}

/// A command that has ended.
#[derive(Debug)]
pub struct Run {
    pub args: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Where `scripts/interop` has put OpenTofu (`env/bin`) and the stock providers (`mirror`).
pub fn peers() -> PathBuf {
    std::env::var_os("SETTLE_PEERS").expect("SETTLE_PEERS is not set: run scripts/interop").into()
}

impl Workspace {
    pub fn new() -> Self {
        let scratch = Arc::new(tempfile::tempdir().unwrap());
        let workspace = Self { scratch, program: env!("CARGO_BIN_EXE_settle").into(), environment: Vec::new() };
        for dir in ["work", "home"] {
            std::fs::create_dir(workspace.scratch.path().join(dir)).unwrap();
        }
        workspace
    }

    /// A directory with this `main.tf`.
    pub fn with(main_tf: &str) -> Self {
        let workspace = Self::new();
        workspace.write("main.tf", main_tf);
        workspace
    }

    /// The same directory, with OpenTofu as the engine.
    pub fn tofu(&self) -> Self {
        self.with_program(peers().join("env/bin/tofu"))
    }

    /// The same directory, with Terraform as the engine.
    pub fn terraform(&self) -> Self {
        self.with_program(peers().join("env/bin/terraform"))
    }

    pub fn with_program(&self, program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), ..self.clone() }
    }

    /// The same directory, with one more environment variable.
    pub fn env(&self, name: &str, value: impl Into<OsString>) -> Self {
        let mut changed = self.clone();
        changed.environment.push((name.into(), value.into()));
        changed
    }

    /// The same directory, with this text as its CLI configuration.
    pub fn with_cli_configuration(&self, text: &str) -> Self {
        self.write("settings.tfrc", text).env("TF_CLI_CONFIG_FILE", self.path("settings.tfrc"))
    }

    /// The same directory, with this shell script as a program on its `PATH`.
    pub fn with_script(&self, name: &str, script: &str) -> Self {
        let file = format!("bin/{name}");
        self.write(&file, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(self.path(file), PermissionsExt::from_mode(0o755)).unwrap();
        self.env("PATH", format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap()))
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.scratch.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn exists(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// No file in the directory may hold the text.
    #[track_caller]
    pub fn expect_nowhere(&self, text: &str) {
        for file in walkdir::WalkDir::new(self.path("")).into_iter().map(|entry| entry.unwrap().into_path()) {
            let content = std::fs::read(&file).unwrap_or_default();
            assert!(!String::from_utf8_lossy(&content).contains(text), "{} holds {text}", file.display());
        }
    }

    /// Waits for a file that a running command will make.
    #[track_caller]
    pub fn wait_for(&self, name: &str) {
        let began = Instant::now();
        while !self.exists(name) {
            assert!(began.elapsed() < GIVE_UP_AFTER, "{name} never appeared");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// `args` is split as a shell would. Nothing of the developer's environment but `PATH` gets through, and anything
    /// that speaks to AWS finds dummy credentials and a closed loopback port, as does a default login to Google.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(shell_words::split(args).unwrap()).current_dir(self.path("")).env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("HOME", self.scratch.path().join("home"));
        command.envs([
            ("CHECKPOINT_DISABLE", "1"),
            ("TF_CLI_CONFIG_FILE", "/dev/null"),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
            ("GCE_METADATA_HOST", "127.0.0.1:1"),
        ]);
        command.envs(self.environment.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Starts a command with all three streams piped. [`Run::finish`] waits for it.
    pub fn start(&self, args: &str) -> Child {
        self.command(args).spawn().unwrap_or_else(|error| panic!("{}: {error}", self.program.display()))
    }

    /// Runs a command, whatever its exit code.
    pub fn run(&self, args: &str) -> Run {
        self.run_with_input(args, "")
    }

    pub fn run_with_input(&self, args: &str, input: &str) -> Run {
        let mut child = self.start(args);
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_owned());
        // The command may end without reading.
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
        Run { args: args.into(), ..Run::finish(child) }
    }

    /// Runs a command that must exit with 0.
    #[track_caller]
    pub fn ok(&self, args: &str) -> Run {
        self.run(args).exits(0)
    }

    /// Runs a command that must exit with 1.
    #[track_caller]
    pub fn fails(&self, args: &str) -> Run {
        self.run(args).exits(1)
    }

    /// Installs stock providers from the peers' mirror.
    #[track_caller]
    pub fn init_from_mirror(&self, args: &str) -> Run {
        let mirror = peers().join("mirror");
        self.ok(&format!("init -no-color -plugin-dir={} {args}", shell_words::quote(mirror.to_str().unwrap())))
    }

    #[track_caller]
    pub fn apply(&self, args: &str) -> Run {
        self.ok(&format!("apply -no-color -auto-approve {args}"))
    }

    #[track_caller]
    pub fn destroy(&self, args: &str) -> Run {
        self.ok(&format!("destroy -no-color -auto-approve {args}"))
    }

    #[track_caller]
    pub fn expect_no_changes(&self, args: &str) {
        self.ok(&format!("plan -no-color -detailed-exitcode {args}"));
    }

    /// Saves a plan as `saved.plan`, and gives its JSON.
    #[track_caller]
    pub fn plan_json(&self, args: &str) -> Json {
        self.ok(&format!("plan -no-color -out=saved.plan {args}"));
        self.ok("show -json saved.plan").json()
    }

    /// An object with the value of each output.
    #[track_caller]
    pub fn outputs(&self) -> Json {
        let listed = self.ok("output -json").json();
        listed.as_object().unwrap().iter().map(|(name, output)| (name.clone(), output["value"].clone())).collect()
    }

    /// The addresses in the state, sorted.
    #[track_caller]
    pub fn instances(&self) -> Vec<String> {
        let mut addresses: Vec<_> = self.ok("state list").stdout.lines().map(String::from).collect();
        addresses.sort();
        addresses
    }
}

impl Run {
    pub fn finish(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            args: String::new(),
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Both streams, with each run of white space as one space.
    pub fn text(&self) -> String {
        self.stdout.split_whitespace().chain(self.stderr.split_whitespace()).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn require(self, holds: bool, otherwise: &str) -> Self {
        assert!(holds, "`{}` {otherwise}\n--- stdout\n{}\n--- stderr\n{}", self.args, self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let actual = self.code;
        self.require(actual == Some(code), &format!("exited with {actual:?}, not {code}"))
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let found = self.text().contains(words);
        self.require(found, &format!("does not say {words:?}"))
    }

    #[track_caller]
    pub fn never_says(self, words: &str) -> Self {
        let found = self.text().contains(words);
        self.require(!found, &format!("says {words:?}"))
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }

    /// The messages of a `-json` stream.
    #[track_caller]
    pub fn messages(&self) -> Vec<Json> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
            .collect()
    }
}

pub fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().try_into().unwrap()), signal).unwrap();
}

/// Reads the command's output as far as a line with these words.
pub fn read_until(child: &mut Child, words: &str) {
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(words)), "the output ended before {words:?}");
}
