//! The manual and the sample store say what the product does.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use crate::support::*;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub const TOOLSETS: &[&str] = &[
    "core",
    "meetings",
    "sessions",
    "panel",
    "signals",
    "moderated",
    "mail",
    "workspace",
    "teams",
    "triggers",
    "commands",
    "db",
    "ssh",
    "browser",
    "projects",
    "workbench",
];

fn tools_in(toolsets: Option<&str>) -> Vec<Value> {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_TOOLSETS", toolsets.unwrap_or(""));
    sandbox.serve().request("tools/list", json!({}))["tools"].as_array().unwrap().clone()
}

fn describe(tool: &Value) -> String {
    let mut text =
        format!("\n### `{}`\n\n{}\n", string(&tool["name"]), string(&tool["description"]));
    let schema = &tool["inputSchema"];
    for (index, (name, property)) in schema["properties"].as_object().unwrap().iter().enumerate() {
        if index == 0 {
            text += "\n| Argument | Type | Notes |\n|---|---|---|\n";
        }
        let required =
            schema["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
        let values = property["enum"]
            .as_array()
            .map(|values| values.iter().map(string).collect::<Vec<_>>().join(", "));
        let notes = [
            required.then(|| "Required".into()),
            values,
            property["description"].as_str().map(String::from),
        ];
        let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(". ");
        writeln!(text, "| `{name}` | {} | {notes} |", string(&property["type"])).unwrap();
    }
    text
}

#[test]
fn the_tool_reference_is_current() {
    let mut text =
        "# Tool reference\n\nGenerated from the server by `UPDATE_DOCS=1 cargo test reference`.\n"
            .to_owned();
    let (default, all, mut listed) = (tools_in(None), tools_in(Some("all,core")), BTreeSet::new());
    for toolset in TOOLSETS {
        // Some arguments are listed only with another toolset.
        let mut own = tools_in(Some(toolset));
        own.retain(|it| *toolset == "commands" || !string(&it["name"]).starts_with("commands_"));
        let tools: Vec<&Value> =
            all.iter().filter(|tool| own.iter().any(|it| it["name"] == tool["name"])).collect();
        writeln!(
            text,
            "\n## Toolset `{toolset}`\n\n{} by default.",
            if default.iter().any(|it| it["name"] == own[0]["name"]) { "On" } else { "Off" }
        )
        .unwrap();
        for tool in tools {
            text += &match listed.insert(string(&tool["name"])) {
                true => describe(tool),
                false => format!("\nIt also has [`{0}`](#{0}).\n", string(&tool["name"])),
            };
        }
    }
    assert_eq!(listed.len(), all.len(), "a toolset is missing from TOOLSETS");
    let path = repository().join("docs/tool-reference.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == text,
        "run `UPDATE_DOCS=1 cargo test reference`"
    );
}

#[test]
fn every_variable_and_limit_is_documented() {
    let manual: String = Sandbox::files(&repository().join("docs")).into_values().collect();
    let source: String = Sandbox::files(&repository().join("src")).into_values().collect();
    let literals =
        source.split('"').filter(|text| text.chars().all(|c| c.is_ascii_uppercase() || c == '_'));
    let names: Vec<&str> = literals
        .filter(|name| name.starts_with("MAX_") || name.starts_with("ROUNDTABLE_"))
        .collect();
    assert!(names.contains(&"MAX_SEATS") && names.contains(&"ROUNDTABLE_SCOPE"));
    let is_internal =
        |name: &str| ["ROUNDTABLE_DETACHED", "ROUNDTABLE_CALL", "ROUNDTABLE_JOB"].contains(&name);
    assert_eq!(
        names
            .into_iter()
            .filter(|name| !manual.contains(name) && !is_internal(name))
            .collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn the_sample_store_renders_to_its_committed_transcripts() {
    let folder = repository().join("store");
    let store = roundtable::Store::open(&folder).unwrap();
    let committed = Sandbox::files(&folder.join("transcripts"));
    assert!(!committed.is_empty());
    for (path, transcript) in committed {
        assert_eq!(
            store.transcript(path.file_stem().unwrap().to_str().unwrap()).unwrap(),
            transcript
        );
    }
}

#[test]
fn the_tutorial_runs_as_written() {
    let tutorial = std::fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let blocks = tutorial.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    // `tests/live/install` runs the install commands.
    let script: String = blocks.filter(|block| !block.starts_with("cargo install")).collect();
    let sandbox = Sandbox::new();
    sandbox.put_on_path();
    for program in ["git", "mkdir"] {
        let link = sandbox.root.join("bin").join(program);
        std::os::unix::fs::symlink(which::which(program).unwrap(), link).unwrap();
    }
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-ec", &script]).env_clear().envs(&sandbox.env).current_dir(&sandbox.root);
    let shown = Process::spawn(shell).expect_exit(0).stdout();
    assert_has(&shown, &["Wrote .mcp.json", "The persona of cfo changed.", "── Round 3 ──"]);
    assert_has(&tutorial, &[&format!("The steps make {} model calls.", sandbox.model.count())]);
}
