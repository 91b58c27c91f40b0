use std::fs;

use crate::support::*;

const CFO: &str = ".claude/agents/cfo.md";
const LIST_CHANGED: &str = "notifications/prompts/list_changed";

fn prompt_of(sandbox: &Sandbox, client: &mut Client, agent: &str) -> String {
    client.meet(json!({"agent": agent}));
    sandbox.model.latest().system()
}

#[test]
fn agent_files_load_as_people_write_them() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_AGENTS_DIR", Sandbox::fixture("personas/agents").display());
    let expected: Value =
        serde_json::from_str(&sandbox.read(Sandbox::fixture("personas/expected.json"))).unwrap();
    let mut client = sandbox.serve();
    let listing = client.call("list_personas", json!({}));
    let listed = listing.json();

    for (file, case) in expected["loads"].as_object().unwrap() {
        assert_eq!(
            prompt_of(&sandbox, &mut client, &string(&case["agent"])),
            case["prompt"],
            "{file}"
        );
        let row = listed
            .as_array()
            .unwrap()
            .iter()
            .find(|row| string(&row["source"]).ends_with(&format!("agents/{file}")))
            .unwrap();
        assert_eq!(
            prompt_of(&sandbox, &mut client, &string(&row["name"])),
            case["prompt"],
            "{file}"
        );
        assert!(
            case["description"].is_null() || row["description"] == case["description"],
            "{row}"
        );
    }
    for (name, file) in expected["also_resolves"].as_object().unwrap() {
        assert_eq!(
            prompt_of(&sandbox, &mut client, name),
            expected["loads"][string(file)]["prompt"],
            "{name}"
        );
    }
    let mut error = |agent| client.error("start_meeting", json!({"agent": agent, "agenda": "a"}));
    assert_has(&error("reviewer"), &["ambiguous", "api/reviewer.md", "web/reviewer.md"]);
    assert_has(&error("empty"), &["has no text"]);
    assert_has(
        &error("colom"),
        &[
            "Did you mean colon?",
            "project/colom,",
            "agents/colom.md",
            "agents/subagent-colom.md",
            "agents/colom/AGENT.md",
        ],
    );
    assert!(!listing.text.contains("README"));
    assert_has(&listing.notices, &["empty.md"]);
}

#[test]
fn the_nearest_file_wins() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let builtin = column(&client.json("list_personas", json!({})), "name");
    assert_eq!(builtin, ["cfo", "engineer", "moderator", "product-lead", "skeptic"]);
    let places = [
        "../home/.claude/agents/cfo.md",
        "personas/cfo.md",
        ".claude/agents/money/cfo.md",
        ".claude/agents/cfo/AGENT.md",
        ".claude/agents/subagent-cfo.md",
        CFO,
    ];
    for place in places {
        sandbox.write(place, place);
        assert_eq!(prompt_of(&sandbox, &mut client, "cfo"), place);
        let listed = client.json("list_personas", json!({}));
        assert_eq!(
            (&listed[0]["name"], &listed[0]["source"]),
            (&json!("cfo"), &json!(place.replace("../home", "~")))
        );
    }
}

#[test]
fn only_text_files_can_be_personas() {
    let sandbox = Sandbox::new();
    sandbox.write("notes/voice.txt", "A voice.");
    sandbox.write("id_rsa", "secret");
    sandbox.write("huge.md", "x".repeat(1024 * 1024 + 1));
    std::os::unix::fs::symlink("id_rsa", sandbox.project.join("link.md")).unwrap();
    let mut client = sandbox.serve();
    assert_eq!(prompt_of(&sandbox, &mut client, "notes/voice.txt"), "A voice.");
    assert_eq!(client.json("list_meetings", json!({}))[0]["agent"], "notes/voice.txt");
    for (agent, cause) in
        [("id_rsa", "only .md"), ("link.md", "only .md"), ("huge.md", "MAX_PERSONA_BYTES")]
    {
        assert_has(
            &client.error("start_meeting", json!({"agent": agent, "agenda": "a"})),
            &[cause],
        );
    }
}

#[test]
fn an_edit_applies_from_the_seats_next_turn() {
    let sandbox = Sandbox::new();
    sandbox.write(CFO, "You count.\nSlowly.\n");
    let mut client = sandbox.serve();
    sandbox.model.script([Act::Hold]);
    let id = client.collaborate(json!({"auto_run_rounds": 3, "background": true}));
    sandbox.model.await_holds(1);
    sandbox.write("draft", "You count.\nQuickly.\n");
    fs::rename(sandbox.project.join("draft"), sandbox.project.join(CFO)).unwrap();
    sandbox.model.release();
    client.idle(&id);

    let requests = sandbox.model.received();
    assert_eq!(
        [0, 2, 4].map(|turn| requests[turn].system().contains("Quickly.")),
        [false, true, true]
    );
    assert_eq!(column(&sandbox.data(&id, "persona_changed"), "seat"), ["cfo"]);
    assert_has(&sandbox.transcript(&id), &["```diff", "\n-Slowly.\n+Quickly.\n"]);
}

#[test]
fn a_seat_keeps_its_logged_text_unless_its_own_file_changes() {
    type Change = fn(&Sandbox);
    let cases: [(&str, &str, Change); 4] = [
        ("cfo", CFO, |sandbox| fs::remove_file(sandbox.project.join(CFO)).unwrap()),
        ("cfo", CFO, |sandbox| sandbox.write(CFO, "---\nname: cfo\n---\n")),
        ("cfo", "personas/cfo.md", |sandbox| sandbox.write(CFO, "A nearer file.")),
        ("docs/cfo.md", "docs/cfo.md", |sandbox| {
            sandbox.write("docs/cfo.md", "Outside the persona folders.")
        }),
    ];
    for (agent, file, change) in cases {
        let sandbox = Sandbox::new();
        sandbox.write(file, "As logged.");
        let mut client = sandbox.serve();
        let id = client.meet(json!({"agent": agent}));
        change(&sandbox);
        client.text("say", json!({"meeting_id": id, "message": "Still you?"}));
        assert_eq!(sandbox.model.latest().system(), "As logged.");
        assert_eq!(sandbox.data(&id, "persona_changed"), json!([]));
    }
}

#[test]
fn clients_of_both_generations_hear_of_changes() {
    for era in [Era::Initialize, Era::Discover] {
        let sandbox = Sandbox::new();
        let mut client = Client::connect(sandbox.command(&[]), era);
        assert_eq!(client.greeting["capabilities"]["prompts"]["listChanged"], true);
        if era == Era::Discover {
            client.send(
                "subscriptions/listen",
                json!({"notifications": {"promptsListChanged": true}}),
            );
            client.notification("notifications/subscriptions/acknowledged");
        }
        let mut after = |change: &dyn Fn()| {
            change();
            client.notification(LIST_CHANGED);
            let is_listed = column(&client.request("prompts/list", json!({}))["prompts"], "name")
                .contains(&"new".into());
            is_listed.then(|| {
                string(
                    &client.request("prompts/get", json!({"name": "new"}))["messages"][0]["content"]
                        ["text"],
                )
            })
        };
        let save = |text: &str| {
            sandbox.write("draft", text);
            fs::create_dir_all(sandbox.project.join(".claude/agents/sub")).unwrap();
            fs::rename(
                sandbox.project.join("draft"),
                sandbox.project.join(".claude/agents/sub/new.md"),
            )
            .unwrap();
        };
        assert_eq!(after(&|| save("One.")).as_deref(), Some("One."));
        assert_eq!(after(&|| save("Second.")).as_deref(), Some("Second."));
        assert_eq!(after(&|| fs::remove_dir_all(sandbox.project.join(".claude")).unwrap()), None);
        assert_eq!(after(&|| save("Back.")).as_deref(), Some("Back."));
    }
}

/// A write through a hard link elsewhere raises no event in the watched folder.
#[test]
fn a_change_that_raises_no_event_is_noticed() {
    let sandbox = Sandbox::new();
    sandbox.write(CFO, "One.");
    fs::hard_link(sandbox.project.join(CFO), sandbox.root.join("tmp/link")).unwrap();
    let mut client = sandbox.serve();
    for text in ["Second.", "The third."] {
        sandbox.write("../tmp/link", text);
        client.notification(LIST_CHANGED);
    }
}
