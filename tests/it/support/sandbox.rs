//! A project folder, a home folder and an environment that hold nothing of this machine's.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::model::Model;
use super::{Client, Era, Process, Value};

const KEY_VARIABLES: [&str; 4] =
    ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "TOGETHER_API_KEY", "REPLICATE_API_TOKEN"];

pub struct Sandbox {
    _folder: TempDir,
    pub root: PathBuf,
    pub project: PathBuf,
    pub model: Model,
    pub binary: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl Sandbox {
    /// Every provider has a key, and points at the sandbox's own model server.
    pub fn new() -> Self {
        let mut sandbox = Self::without_keys();
        for name in KEY_VARIABLES {
            sandbox.set(name, Self::key(name));
        }
        sandbox.set("OPENAI_COMPATIBLE_BASE_URL", format!("{}/compatible/v1", sandbox.model.url));
        sandbox
    }

    pub fn without_keys() -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["project/.git", "home", "bin", "tmp"] {
            fs::create_dir_all(root.join(name)).unwrap();
        }
        fs::write(root.join("env"), "").unwrap();
        let model = Model::start();
        let mut sandbox = Self {
            _folder: folder,
            project: root.join("project"),
            root,
            model,
            binary: env!("CARGO_BIN_EXE_roundtable").into(),
            env: BTreeMap::new(),
        };
        for (name, path) in
            [("HOME", "home"), ("PATH", "bin"), ("TMPDIR", "tmp"), ("ROUNDTABLE_ENV_FILE", "env")]
        {
            sandbox.set(name, sandbox.root.join(path).display());
        }
        for name in [
            "ANTHROPIC_BASE_URL",
            "TOGETHER_BASE_URL",
            "REPLICATE_BASE_URL",
            "OLLAMA_URL",
            "HF_ENDPOINT",
        ] {
            sandbox.set(name, sandbox.model.url.clone());
        }
        sandbox.set("OPENAI_BASE_URL", format!("{}/v1", sandbox.model.url));
        // Nothing is served there, so these count as not running.
        for name in ["LMSTUDIO_BASE_URL", "LLAMACPP_BASE_URL", "VLLM_BASE_URL"] {
            sandbox.set(name, format!("{}/absent/v1", sandbox.model.url));
        }
        sandbox.set("ROUNDTABLE_USER", "pat");
        sandbox
    }

    /// Writes the user's `config.toml`, with `URL` standing for the sandbox's model server.
    pub fn configure(&self, toml: &str) {
        self.write("../home/.config/roundtable/config.toml", toml.replace("URL", &self.model.url));
    }

    pub fn key(variable: &str) -> String {
        format!("sk-test-0123456789-{}", variable.to_lowercase())
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.env.insert(name.into(), value.to_string());
    }

    /// Puts a stand-in for an agent CLI on the `PATH`.
    pub fn install(&self, cli: &str) {
        std::os::unix::fs::symlink(Self::fixture("bin/agent-cli"), self.root.join("bin").join(cli))
            .unwrap();
    }

    pub fn put_on_path(&self) {
        std::os::unix::fs::symlink(&self.binary, self.root.join("bin/roundtable")).unwrap();
    }

    pub fn fixture(name: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
    }

    /// Paths are relative to the project.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.project.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn store(&self) -> PathBuf {
        self.project.join(".roundtable")
    }

    pub fn log_path(&self, id: &str) -> PathBuf {
        self.store().join(format!("sessions/{id}.jsonl"))
    }

    pub fn transcript_path(&self, id: &str) -> PathBuf {
        self.store().join(format!("transcripts/{id}.md"))
    }

    pub fn transcript(&self, id: &str) -> String {
        self.read(self.transcript_path(id))
    }

    pub fn append_to_log(&self, id: &str, bytes: impl AsRef<[u8]>) {
        fs::File::options()
            .append(true)
            .open(self.log_path(id))
            .unwrap()
            .write_all(bytes.as_ref())
            .unwrap();
    }

    pub fn events(&self, id: &str) -> Vec<Value> {
        self.read(self.log_path(id))
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The `data` of each event of one type.
    pub fn data(&self, id: &str, kind: &str) -> Value {
        self.events(id)
            .into_iter()
            .filter(|event| event["type"] == kind)
            .map(|event| event["data"].clone())
            .collect()
    }

    /// Every file under a folder, with its bytes as text.
    pub fn files(folder: &Path) -> BTreeMap<PathBuf, String> {
        let files = walkdir::WalkDir::new(folder)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        files
            .map(|file| {
                (
                    file.path().into(),
                    String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into(),
                )
            })
            .collect()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(args).env_clear().envs(&self.env).current_dir(&self.project);
        command
    }

    /// A server with every toolset, started by `launcher` (a shell, or what runs one) after `script`.
    pub fn server_after(&self, launcher: &[&str], script: &str) -> Command {
        let mut command = Command::new(launcher[0]);
        command
            .args(&launcher[1..])
            .arg("-c")
            .arg(format!("set -e; {script}; exec \"$0\""))
            .arg(&self.binary);
        command
            .env_clear()
            .envs(&self.env)
            .env("ROUNDTABLE_TOOLSETS", "all")
            .current_dir(&self.project);
        command
    }

    pub fn serve(&self) -> Client {
        Client::connect(self.command(&[]), Era::Initialize)
    }

    /// A server for `agent` or `user/agent`, with every toolset.
    pub fn serve_as(&self, who: &str) -> Client {
        let (user, agent) = who.split_once('/').unwrap_or(("pat", who));
        let mut command = self.command(&["--agent", agent]);
        command.env("ROUNDTABLE_USER", user).env("ROUNDTABLE_TOOLSETS", "all");
        Client::connect(command, Era::Initialize)
    }

    pub fn spawn(&self, args: &[&str]) -> Process {
        Process::spawn(self.command(args))
    }

    /// Standard output of a command that must succeed.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        self.spawn(args).expect_exit(0).stdout()
    }

    #[track_caller]
    pub fn run_json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[args, &["--json"]].concat())).unwrap()
    }

    /// Standard error of a command that must fail.
    #[track_caller]
    pub fn fail(&self, args: &[&str]) -> String {
        self.spawn(args).expect_exit(1).stderr()
    }

    /// The system's git, with none of this machine's settings.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.spawn_git(args).expect_exit(0).stdout()
    }

    pub fn commit_all(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "-m", "Work"]);
    }

    /// The id of a new discussion of `cfo` and `skeptic`, whose first round has been run.
    #[track_caller]
    pub fn discuss(&self, topic: &str, extra: &[&str]) -> String {
        let args =
            ["discuss", topic, "--agents", "cfo,skeptic", "--rounds", "1", "--max-rounds", "9"];
        super::string(&self.run_json(&[&args, extra].concat())["sessionId"])
    }

    /// The text of each finished turn.
    pub fn replies(&self, id: &str) -> Vec<String> {
        super::column(&self.data(id, "turn_completed"), "text")
    }

    pub fn spawn_git(&self, args: &[&str]) -> Process {
        let mut git = Command::new("git");
        git.env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.root.join("home"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        git.args([
            "-c",
            "user.name=Pat",
            "-c",
            "user.email=pat@example.com",
            "-c",
            "init.defaultBranch=main",
        ]);
        git.args(args).current_dir(&self.project);
        Process::spawn(git)
    }
}
