//! What a release has promised stays: its stores open, and its tools and flags are there.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::support::*;

/// A frozen store is never rewritten. A new type of event gets a new one.
const FROZEN: [(&str, &str); 2] =
    [("format-1", "format-1.turns.jsonl"), ("format-1-later/store", "format-1-later.turns.jsonl")];

fn copy_of(fixture: &str) -> Sandbox {
    let (sandbox, frozen) = (Sandbox::new(), Sandbox::fixture(fixture));
    for path in Sandbox::files(&frozen).into_keys() {
        sandbox.write(
            sandbox.store().join(path.strip_prefix(&frozen).unwrap()),
            fs::read(&path).unwrap(),
        );
    }
    sandbox
}

#[test]
fn the_frozen_stores_have_every_type_of_event() {
    let frozen = ["format-1", "format-1-later"].map(|name| Sandbox::files(&Sandbox::fixture(name)));
    let logs: String = frozen.into_iter().flat_map(|files| files.into_values()).collect();
    let source: String =
        Sandbox::files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).into_values().collect();
    let declarations =
        source.split("::events! {").skip(1).map(|rest| rest.split_once('}').unwrap().0);
    let types: Vec<&str> =
        declarations.flat_map(|block| block.split('"').skip(1).step_by(2)).collect();
    assert!(types.contains(&"turn_completed") && types.contains(&"charged"));
    assert_eq!(
        Vec::from_iter(
            types.into_iter().filter(|name| !logs.contains(&format!("\"type\":\"{name}\"")))
        ),
        [""; 0]
    );
}

#[test]
fn each_frozen_store_opens_whole_and_gives_the_same_requests() {
    FROZEN.into_iter().for_each(|(store, turns)| assert_same_requests(&copy_of(store), turns));
}

fn assert_same_requests(sandbox: &Sandbox, recorded: &str) {
    sandbox.run(&["verify"]);
    let ids = roundtable::Store::open(sandbox.store()).unwrap().session_ids().unwrap();
    let turns: Vec<Value> = ids
        .iter()
        .flat_map(|id| {
            json_lines(&sandbox.run(&["replay", id, "--prompts", "--json"]))
                .as_array()
                .unwrap()
                .clone()
        })
        .collect();
    let expected = json_lines(&fs::read_to_string(Sandbox::fixture(recorded)).unwrap());
    for key in ["seq", "seat", "reply", "system", "messages"] {
        assert_eq!(column(&turns.clone().into(), key), column(&expected, key));
    }
}

#[test]
fn the_frozen_store_keeps_its_inboxes_backlog_and_bills_and_goes_on() {
    let sandbox = copy_of("format-1");
    let mut qa = sandbox.serve_as("qa");
    assert!(qa.previews().contains(&"The build is ready, again.".into()));
    assert_eq!(column(&qa.json("agents_read_inbox", json!({}))["messages"], "body"), ["Unread."]);
    let tickets = qa.json("backlog_list", json!({}))["tickets"].take();
    assert_eq!(column(&tickets, "title"), ["Second", "First, renamed", "Size the round"]);
    assert_eq!(column(&tickets, "status"), ["todo", "done", "todo"]);
    assert_eq!(
        qa.json("settings_get", json!({"key": "max_live_throwaway_agents"}))["effective"],
        3
    );
    assert_eq!(sandbox.run_json(&["token", "list"]).as_array().unwrap().len(), 1);
    let total = sandbox.run_json(&["usage"])["total"].take();
    assert_eq!((&total["calls"], &total["costUsd"]), (&json!(34), &json!(0.007272)));

    let open = string(&sandbox.run_json(&["search", "unfinished"])[0]["sessionId"]);
    sandbox.run(&["continue", &open, "--seat", "cfo=ollama", "--seat", "skeptic=ollama"]);
    assert_eq!(sandbox.replies(&open).last().unwrap(), "reply 1");
    sandbox.run(&["verify"]);
}

#[test]
fn the_later_frozen_store_keeps_its_ideas_and_the_user_keeps_their_own_logs() {
    let sandbox = copy_of("format-1-later/store");
    assert_has(&sandbox.run(&["ideas"]), &["Try debt", "tkt-01mb7k71p2hh0p5cfds0f8xe3x"]);
    let triggers = [("resumed", "completed", 1), ("paused", "failed", 3)];
    for (name, ..) in triggers {
        sandbox.run(&[
            "trigger", "save", name, "--table", "decide", "--topic", "Go?", "--every", "1h",
        ]);
    }
    let mut home = Sandbox::files(&sandbox.root.join("home")).into_keys();
    let log = home.find(|path| path.ends_with("paused.jsonl")).unwrap();
    let (own, frozen) = (log.ancestors().nth(2).unwrap(), Sandbox::fixture("format-1-later/own"));
    for (path, text) in Sandbox::files(&frozen) {
        sandbox.write(own.join(path.strip_prefix(&frozen).unwrap()), text);
    }
    for (name, outcome, count) in triggers {
        let fires = column(&sandbox.run_json(&["trigger", "show", name])["fires"], "outcome");
        assert_eq!(fires.iter().filter(|it| *it == outcome).count(), count, "{fires:?}");
    }
    assert_has(&sandbox.run(&["connections", "log"]), &["db:sales", "SELECT 7"]);
}

fn add_flags(sandbox: &Sandbox, command: &[&str], surface: &mut BTreeSet<String>) {
    let (help, name) =
        (sandbox.run(&[command, &["-h"]].concat()), [&["roundtable"], command].concat().join(" "));
    let mut section = "";
    for line in help.lines() {
        let mut words = line.split_whitespace().map(|word| word.trim_end_matches(','));
        match section {
            _ if !line.starts_with(' ') => section = line,
            "Commands:" if !line.starts_with("   ") && !line.starts_with("  help") => {
                add_flags(sandbox, &[command, &[words.next().unwrap()]].concat(), surface)
            }
            "Commands:" => {}
            _ if line.starts_with("  -") || line.starts_with("      --") => {
                let flags = words.take_while(|word| word.starts_with('-')).filter(|flag| {
                    command.is_empty() || !surface.contains(&format!("roundtable {flag}"))
                });
                surface.extend(Vec::from_iter(flags.map(|flag| format!("{name} {flag}"))));
            }
            _ => {}
        }
    }
    surface.insert(name);
}

#[test]
fn every_tool_argument_and_flag_is_pinned() {
    let (mut sandbox, mut surface) = (Sandbox::new(), BTreeSet::new());
    surface.extend(
        ["--store", "--agent", "--json", "-h", "--help"]
            .map(|flag| format!("roundtable {flag}"))
            .into_iter()
            .filter(|flag| sandbox.run(&["-h"]).contains(&flag["roundtable ".len()..])),
    );
    add_flags(&sandbox, &[], &mut surface);
    sandbox.set("ROUNDTABLE_TOOLSETS", "all,core");
    for tool in sandbox.serve().request("tools/list", json!({}))["tools"].as_array().unwrap() {
        let (name, schema) = (string(&tool["name"]), &tool["inputSchema"]);
        for (argument, property) in schema["properties"].as_object().unwrap() {
            surface.insert(format!("tool {name} {argument}: {}", string(&property["type"])));
            surface.extend(
                property["enum"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|value| format!("tool {name} {argument} = {}", string(value))),
            );
        }
        surface.insert(format!(
            "tool {name} requires {}",
            schema.get("required").unwrap_or(&json!([]))
        ));
    }
    let path = Sandbox::fixture("surface.txt");
    let pinned: BTreeSet<String> =
        fs::read_to_string(&path).unwrap().lines().map(Into::into).collect();
    assert_eq!(Vec::from_iter(pinned.difference(&surface)), [""; 0], "programs rely on these");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, String::from_iter(surface.iter().map(|line| format!("{line}\n"))))
            .unwrap();
    }
    assert_eq!(
        Vec::from_iter(surface.difference(&pinned)),
        [""; 0],
        "pin these with `UPDATE_DOCS=1 cargo test pinned`"
    );
}
