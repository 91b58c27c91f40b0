//! What a release has promised stays: its stores open, and its tools and flags are there.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::support::*;

/// `tests/fixtures/format-1` is never rewritten. A new type of event gets a new log in it.
fn frozen_store() -> Sandbox {
    let (sandbox, frozen) = (Sandbox::new(), Sandbox::fixture("format-1"));
    for (path, text) in Sandbox::files(&frozen) {
        sandbox.write(sandbox.store().join(path.strip_prefix(&frozen).unwrap()), text);
    }
    sandbox
}

#[test]
fn the_frozen_store_has_every_released_type_of_event() {
    let unreleased = [
        "connection_used",
        "files_attached",
        "critique_planned",
        "tools_lent",
        "step_taken",
        "tool_answered",
        "media_attached",
        "seats_retried",
        "change_taken",
        "findings_raised",
        "findings_checked",
        "verdict_given",
        "review_concluded",
        "team_copied",
        "flags_reported",
        "check_finished",
        "table_finished",
        "team_concluded",
        "title_set",
        "trigger_armed",
        "trigger_paused",
        "trigger_deleted",
        "fire_claimed",
        "fire_skipped",
        "fire_resumed",
        "fire_ended",
        "finding_dismissed",
        "finding_restored",
        "idea_added",
        "mockup_published",
    ];
    let logs: String = Sandbox::files(&Sandbox::fixture("format-1")).into_values().collect();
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
        unreleased
    );
}

#[test]
fn the_frozen_store_opens_whole_and_gives_the_same_requests() {
    let sandbox = frozen_store();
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
    let expected =
        json_lines(&fs::read_to_string(Sandbox::fixture("format-1.turns.jsonl")).unwrap());
    for key in ["seq", "seat", "reply", "system", "messages"] {
        assert_eq!(column(&turns.clone().into(), key), column(&expected, key));
    }
}

#[test]
fn the_frozen_store_keeps_its_inboxes_backlog_and_bills_and_goes_on() {
    let sandbox = frozen_store();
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
