//! Installs the programs that we are measured beside, under `target/`, and starts them in a sandbox.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::Sandbox;

const MEMORY_SERVER: &str = "@modelcontextprotocol/server-memory@2026.8.31";
const AUTOGEN: [&str; 2] = ["autogen-agentchat==0.7.5", "autogen-ext[openai]==0.7.5"];

fn folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers")
}

fn install(command: &mut Command) {
    assert!(
        command.status().is_ok_and(|status| status.success()),
        "cannot install a peer: {command:?}"
    );
}

fn cleared(program: &Path, script: &Path, sandbox: &Sandbox) -> Command {
    let mut command = Command::new(program);
    command
        .arg(script)
        .env_clear()
        .env("HOME", sandbox.root.join("home"))
        .current_dir(&sandbox.project);
    command
}

/// Node is started directly, without the time that `npx` would add.
pub fn memory_server(sandbox: &Sandbox) -> impl Fn() -> Command {
    install(
        Command::new("npm").args(["install", "--silent", MEMORY_SERVER, "--prefix"]).arg(folder()),
    );
    let (node, script) = (
        which::which("node").unwrap(),
        folder().join("node_modules/@modelcontextprotocol/server-memory/dist/index.js"),
    );
    move || {
        let mut command = cleared(&node, &script, sandbox);
        command.stderr(std::process::Stdio::null());
        command
    }
}

pub fn autogen(sandbox: &Sandbox) -> Command {
    let python = folder().join("python/bin/python");
    install(Command::new("python3").args(["-m", "venv"]).arg(folder().join("python")));
    install(Command::new(&python).args(["-m", "pip", "install", "--quiet"]).args(AUTOGEN));
    cleared(&python, &Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/round_robin.py"), sandbox)
}
