use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::TokioChildProcess;

use crate::support::*;

const RESULT_LIMIT: usize = 36_000;

fn tools(sandbox: &Sandbox) -> Value {
    sandbox.serve().request("tools/list", json!({}))["tools"].take()
}

#[tokio::test]
async fn the_sdk_client_holds_a_meeting_with_either_handshake() {
    let discover =
        ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    for mode in [ClientLifecycleMode::Initialize, discover] {
        let sandbox = Sandbox::new();
        let server =
            TokioChildProcess::new(tokio::process::Command::from(sandbox.command(&["serve"])))
                .unwrap();
        let client = ().serve_with_lifecycle(server, mode).await.unwrap();
        assert_eq!(
            client.list_all_tools().await.unwrap().len(),
            tools(&sandbox).as_array().unwrap().len()
        );
        let arguments = json!({"agent": "cfo", "agenda": "Runway?"}).as_object().unwrap().clone();
        let result = client
            .call_tool(CallToolRequestParams::new("start_meeting").with_arguments(arguments))
            .await
            .unwrap();
        assert_has(&result.content[0].as_text().unwrap().text, &["reply 1"]);
        client.cancel().await.unwrap();
    }
}

#[test]
fn the_log_names_the_connection() {
    for (era, args, agent) in [
        (Era::Initialize, &[][..], "test-client"),
        (Era::Discover, &[], "test-client"),
        (Era::Discover, &["--agent", "qa"], "qa"),
    ] {
        let sandbox = Sandbox::new();
        let mut client = Client::connect(sandbox.command(args), era);
        assert_has(&client.greeting.to_string(), &["\"roundtable\"", "start_collaboration"]);
        let id = client.meet(json!({"by": "someone else", "wait_for_previous": true}));
        assert!(
            sandbox
                .events(&id)
                .iter()
                .all(|event| event["by"] == json!({"user": "pat", "agent": agent}))
        );
    }
}

#[test]
fn tool_definitions_are_flat_annotated_and_small() {
    let mut sandbox = Sandbox::new();
    assert!(tools(&sandbox).to_string().len() <= 32_000);
    sandbox.set("ROUNDTABLE_TOOLSETS", "all,core");
    let all = tools(&sandbox);
    for toolset in crate::manual::TOOLSETS {
        sandbox.set("ROUNDTABLE_TOOLSETS", toolset);
        let bytes = tools(&sandbox).to_string().len();
        assert!(bytes <= if *toolset == "core" { 7_000 } else { 14_000 }, "{toolset}: {bytes}");
    }
    for tool in all.as_array().unwrap() {
        let schema = tool["inputSchema"].to_string();
        assert!(
            ["$ref", "anyOf", ":true"].iter().all(|banned| !schema.contains(banned)),
            "{schema}"
        );
        assert!(tool["annotations"]["readOnlyHint"].is_boolean(), "{tool}");
    }
}

#[test]
fn toolsets_can_be_switched_off() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_TOOLSETS", "Meetings, nonsense");
    let names = "start_meeting say end_meeting list_meetings start_local_meeting say_local end_local_meeting list_local_meetings \
                 start_collaboration continue_collaboration nudge_collaboration pause_collaboration end_collaboration \
                 get_collaboration_transcript list_collaborations chat_completion debug_env";
    assert_eq!(column(&tools(&sandbox), "name").join(" "), names);
    let mut client = sandbox.serve();
    assert_has(&client.error("session_get", json!({})), &["add `sessions` to ROUNDTABLE_TOOLSETS"]);
    assert_has(&client.error("start_meting", json!({})), &["Unknown tool", "start_meeting"]);
    assert_has(&client.process.expect_exit(0).stderr(), &["`nonsense` is ignored"]);
}

#[test]
fn a_toolset_can_be_added_to_the_default_ones() {
    let mut sandbox = Sandbox::new();
    let mut names_with = |toolsets| {
        sandbox.set("ROUNDTABLE_TOOLSETS", toolsets);
        std::collections::BTreeSet::from_iter(column(&tools(&sandbox), "name"))
    };
    assert_eq!(names_with("default,mail"), &names_with("") | &names_with("mail"));
}

#[test]
fn every_request_is_answered_whatever_it_holds() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let call = |id: u64, tool: &str, arguments: &str| {
        format!(
            r#"{{"jsonrpc":"2.0","method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}}},"id":{id}}}"#
        )
    };
    let mut answer = |id: u64, tool: &str, arguments: &str| {
        client.process.send(call(id, tool, arguments) + "\r\n");
        client.finish(id).text
    };
    assert_eq!(answer(101, "list_meetings", "null"), "No active meetings.");
    assert_has(
        &answer(102, "start_meeting", r#"{"agent":"cfo","agenda":"half \ud83d"}"#),
        &["reply 1"],
    );
    assert_eq!(sandbox.model.latest().last(), "half \u{fffd}");
    assert_has(&answer(103, "say", "[1]"), &["Error: ", "missing"]);
    assert_has(
        &answer(104, "say", &format!("{}{}", "[".repeat(500), "]".repeat(500))),
        &["Error: "],
    );
    assert_has(
        &answer(105, "say", &format!(r#"{{"message":"{}"}}"#, "x".repeat(33 << 20))),
        &["Error: ", "MAX_REQUEST_BYTES"],
    );

    for (line, code) in
        [(&b"not json \xff\n"[..], -32700), (b"[]\n", -32600), (b"{\"id\":7}\n", -32600)]
    {
        client.process.send(line);
        assert_eq!(client.receive(|message| message["error"].is_object())["error"]["code"], code);
    }
    client.process.send(call(106, "list_personas", "{}")).child.stdin.take();
    assert!(!client.finish(106).is_error);
    client.process.expect_exit(0);
}

#[test]
fn a_batch_is_refused_with_a_null_id() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let hub = Hub::start(&sandbox, &["serve", "--http", "0"]);
    let remote = hub.admit(&sandbox, "pat/dev", "editor");
    let ping = json!({"jsonrpc": "2.0", "id": 7, "method": "ping"});
    for batch in [json!([ping]), json!([7, "tools/call"]), json!([7, "ping", vec![0; 60_000]])] {
        client.process.send(format!("{batch}\n"));
        let refusal = client.receive(|message| message["error"].is_object());
        assert_eq!(refusal.get("id"), Some(&Value::Null));
        assert_eq!(refusal["error"]["code"], -32600);
    }
    let refusal: Value =
        serde_json::from_str(&remote.send("/mcp", Some(&json!([ping]))).text()).unwrap();
    assert_eq!((&refusal["id"], &refusal["error"]["code"]), (&Value::Null, &json!(-32600)));
    client.request("ping", json!({}));
}

#[test]
fn a_server_that_is_only_probed_leaves_no_trace() {
    let sandbox = Sandbox::new();
    sandbox.spawn(&[]).expect_exit(0);
    Client::connect(sandbox.command(&[]), Era::Discover).process.expect_exit(0);
    let mut client = sandbox.serve();
    for tool in ["list_meetings", "list_personas", "debug_env"] {
        client.text(tool, json!({}));
    }
    assert_eq!(client.process.expect_exit(0).stderr(), "");
    assert!(!sandbox.store().exists());
}

#[test]
fn progress_counts_the_turns() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let id = client.collaborate(json!({"auto_run_rounds": 1}));
    for (done, speaker) in [(0.0, "cfo"), (1.0, "skeptic")] {
        let progress = client.notification("notifications/progress");
        assert_eq!(
            (progress["progress"].as_f64(), progress["total"].as_f64()),
            (Some(done), Some(2.0))
        );
        assert_has(&string(&progress["message"]), &[speaker, &id]);
    }
}

#[test]
fn long_sessions_are_paged_and_nothing_is_left_out() {
    let sandbox = Sandbox::new();
    let replies =
        ["a".repeat(20_000), "\"😀\\\n".repeat(20_000) + "end", "c".into(), "d".repeat(20_000)];
    sandbox.model.script(replies.iter().map(|text| Act::say(text)));
    let mut client = sandbox.serve();
    let mut result = client.call("start_collaboration", pair(json!({"auto_run_rounds": 2})));
    let mut read: Vec<String> = Vec::new();
    loop {
        assert!(result.text.encode_utf16().count() + result.notices.len() <= RESULT_LIMIT);
        let page = result.json();
        for message in page["messages"].as_array().unwrap() {
            if message["part"].as_u64().unwrap_or(1) == 1 {
                read.push(String::new());
            }
            *read.last_mut().unwrap() += &string(&message["content"]);
        }
        if page["next"].is_null() {
            break;
        }
        assert_has(&result.notices, &["session_get", &format!("from {}", page["next"])]);
        result = client.call("session_get", json!({"session_id": "last", "from": page["next"]}));
    }
    assert!(read == replies);

    sandbox.model.script([Act::say("In short.")]);
    for tool in ["get_collaboration_transcript", "end_collaboration"] {
        let result =
            client.call(tool, json!({"collaboration_id": "last", "request_summary": true}));
        assert!(
            result.text.len() <= RESULT_LIMIT && result.notices.contains("from 1"),
            "{}",
            result.notices
        );
        assert_eq!(result.text.ends_with("In short."), tool == "end_collaboration");
    }
}

#[test]
fn a_long_single_reply_says_where_the_rest_is() {
    let sandbox = Sandbox::new();
    let long = "word ".repeat(10_000) + "end";
    sandbox.model.script([Act::say(&long), Act::say(&long)]);
    let mut client = sandbox.serve();
    let started = client.call("start_meeting", json!({"agent": "cfo", "agenda": "a"}));
    assert_has(&started.notices, &["from 2"]);
    let rest = client.json("session_get", json!({"session_id": "last", "from": 2}));
    assert!(string(&started.json()["response"]) + &string(&rest["messages"][0]["content"]) == long);

    let chat =
        client.call("chat_completion", json!({"messages": [{"role": "user", "content": "a"}]}));
    assert!(chat.text.len() <= RESULT_LIMIT && long.starts_with(&string(&chat.json()["content"])));
    assert!(sandbox.read(chat.notices.rsplit(' ').next().unwrap().trim_end_matches('.')) == long);
}
