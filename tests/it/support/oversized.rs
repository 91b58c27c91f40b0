//! A call that goes past each limit.

use super::{Act, Sandbox, Value, Wire, json, pair, string};

const MIB: usize = 1 << 20;
const MEMORY_CAP_KIB: usize = 400 * 1024;

/// Under a memory cap, with the files that the calls name.
pub fn server(sandbox: &Sandbox) -> Wire {
    let sparse = |path: &str| {
        sandbox.write(path, if path.ends_with(".png") { super::PNG } else { b"x" });
        std::fs::File::options()
            .append(true)
            .open(sandbox.project.join(path))
            .unwrap()
            .set_len(8 << 30)
            .unwrap();
    };
    sparse("huge.txt");
    sparse("huge.png");
    sparse(".claude/agents/huge.md");
    (0..5).for_each(|number| sandbox.write(format!("{number}.txt"), "x".repeat(MIB / 4)));
    (0..=1000).for_each(|number| sandbox.write(format!("many/{number}"), "x"));
    let long_line = sandbox.discuss("Raise?", &[]);
    sandbox.append_to_log(&long_line, vec![b'x'; 129 * MIB]);
    sandbox.model.rule(|request| match request.model() {
        "wordy" => Some(Act::Say("x ".repeat(9 * MIB))),
        "brooding" => {
            let event = json!({"choices": [{"delta": {"reasoning": "x".repeat(MIB)}}]});
            Some(Act::Raw(200, vec![], format!("data: {event}\n\n").repeat(65)))
        }
        _ => None,
    });
    Wire::to(sandbox.server_after(&["/bin/sh"], &format!("ulimit -d {MEMORY_CAP_KIB}")))
}

/// Each with the limit that its answer must name.
pub fn calls() -> Vec<(&'static str, &'static str, Value)> {
    let text = |len: usize| "x".repeat(len + 1);
    let many = |count: usize| Vec::from_iter((0..=count).map(|number| format!("n{number}")));
    let panel = |files: Value| json!({"prompt": "Go?", "agents": "openai", "files": files});
    vec![
        (
            "MAX_EVENT_BYTES",
            "nudge_collaboration",
            json!({"collaboration_id": "last", "message": "Go."}),
        ),
        ("MAX_MESSAGE_BYTES", "start_collaboration", pair(json!({"topic": text(4 * MIB)}))),
        ("MAX_CONTEXT_BYTES", "start_collaboration", pair(json!({"context": text(4 * MIB)}))),
        ("MAX_REQUEST_BYTES", "start_collaboration", pair(json!({"context": text(32 * MIB)}))),
        ("MAX_REQUEST_VALUES", "memory_add", json!({"content": "Go.", "topics": many(50_000)})),
        ("MAX_FILE_BYTES", "start_collaboration", pair(json!({"files": ["huge.txt"]}))),
        ("MAX_RANGED_FILE_BYTES", "start_collaboration", pair(json!({"files": ["huge.txt:1-9"]}))),
        ("MAX_MEDIA_BYTES", "start_collaboration", pair(json!({"files": ["huge.png"]}))),
        ("MAX_TOOLS", "start_collaboration", pair(json!({"tools": many(128)}))),
        (
            "MAX_REASONING_BYTES",
            "start_meeting",
            json!({"agent": "cfo@openai:brooding", "agenda": "Go?"}),
        ),
        ("MAX_PERSONA_BYTES", "start_collaboration", pair(json!({"agents": ["cfo", "huge"]}))),
        ("MAX_NAME_BYTES", "start_collaboration", pair(json!({"model": text(1024)}))),
        ("MAX_SEATS", "start_collaboration", pair(json!({"agents": many(32)}))),
        ("MAX_ROUNDS", "start_collaboration", pair(json!({"max_rounds": 1001}))),
        (
            "MAX_REPLY_BYTES",
            "start_meeting",
            json!({"agent": "cfo", "agenda": "Go?", "model": "wordy"}),
        ),
        (
            "MAX_TURNS",
            "start_moderated_meeting",
            json!({"topic": "Go?", "participants": ["cfo"], "max_turns": 2001}),
        ),
        (
            "MAX_CONTEXT_FILES",
            "start_collaboration",
            pair(json!({"files": many(50_000).join(",")})),
        ),
        ("MAX_FOUND_FILES", "start_collaboration", pair(json!({"files": "many"}))),
        ("MAX_TITLE_CHARS", "start_collaboration", pair(json!({"title": text(200)}))),
        ("MAX_PANEL_FILES", "roundtable_hivemind", panel(many(1000).into())),
        ("MAX_INLINED_FILE_BYTES", "roundtable_hivemind", panel("0.txt".into())),
        ("MAX_INLINED_BYTES", "roundtable_hivemind", panel("0.txt,1.txt,2.txt,3.txt,4.txt".into())),
        ("MAX_NOTE_BYTES", "agents_restart", json!({"prompt": text(8000)})),
        ("MAX_COMMAND_BYTES", "commands_propose", json!({"command": text(8000)})),
        ("MAX_MAIL_BYTES", "agents_send", json!({"to": ["qa"], "body": text(24_000)})),
        ("MAX_RECIPIENTS", "agents_send", json!({"to": many(100), "body": "Go."})),
        ("MAX_NOTIFICATION_CHARS", "notify_user", json!({"message": text(300)})),
        ("MAX_POINTERS", "memory_add", json!({"content": "Go.", "topics": many(32)})),
        ("MAX_TOPIC_BYTES", "memory_add", json!({"content": "Go.", "topics": [text(200)]})),
        (
            "MAX_DESCRIPTION_CHARS",
            "backlog_create",
            json!({"title": "Go", "description": text(16_000)}),
        ),
    ]
}

#[track_caller]
pub fn assert_refused(server: &mut Wire, (limit, tool, arguments): (&str, &str, Value)) {
    server.begin(tool, arguments);
    let result = server.receive().unwrap_or_else(|| panic!("{limit} ended the server"));
    let said: String =
        result["content"].as_array().unwrap().iter().map(|block| string(&block["text"])).collect();
    // A panel's files and a folder's are cut to fit, with a note.
    let is_cut = limit.contains("INLINED") || limit == "MAX_FOUND_FILES";
    assert!(said.contains(limit) && (result["isError"] == true || is_cut), "{limit}: {said:.500}");
}
