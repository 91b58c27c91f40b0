//! An MCP client that shows exactly what went over the wire.

use std::process::Command;

use super::{Process, Value, eventually, json, merged, string};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    /// Up to 2025-11-25.
    Initialize,
    /// From 2026-07-28.
    Discover,
}

pub struct Client {
    pub process: Process,
    pub greeting: Value,
    era: Era,
    capabilities: Value,
    next_id: u64,
    inbox: Vec<Value>,
}

#[derive(Debug)]
pub struct ToolResult {
    pub is_error: bool,
    pub text: String,
    /// The later text blocks, joined.
    pub notices: String,
}

impl ToolResult {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(!self.is_error, "{}", self.text);
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }
}

impl Client {
    pub fn connect(command: Command, era: Era) -> Self {
        Self::connect_with(command, era, json!({}))
    }

    pub fn connect_with(command: Command, era: Era, capabilities: Value) -> Self {
        let mut client = Self {
            process: Process::spawn(command),
            greeting: Value::Null,
            era,
            capabilities: capabilities.clone(),
            next_id: 0,
            inbox: Vec::new(),
        };
        client.greeting = match era {
            Era::Discover => client.request("server/discover", json!({})),
            Era::Initialize => {
                let info = json!({"name": "test-client", "version": "1"});
                let result = client.request("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": info}));
                client.notify("notifications/initialized", json!({}));
                result
            }
        };
        client
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.process
            .send(format!("{}\n", json!({"jsonrpc": "2.0", "method": method, "params": params})));
    }

    /// Every request asks for progress, with its id as the token.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.next_id += 1;
        let mut meta = json!({"progressToken": self.next_id});
        if self.era == Era::Discover {
            meta["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
            meta["io.modelcontextprotocol/clientInfo"] =
                json!({"name": "test-client", "version": "1"});
            meta["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        let params = merged(params, json!({"_meta": meta}));
        self.process.send(format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params})
        ));
        self.next_id
    }

    /// Removes and returns the first message that matches, waiting for one.
    #[track_caller]
    pub fn receive(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually("the server sends the message", || {
            self.inbox.extend(
                self.process
                    .take_lines()
                    .lines()
                    .map(|line| serde_json::from_str::<Value>(line).unwrap()),
            );
            self.inbox.iter().any(&wanted)
        });
        self.inbox.remove(self.inbox.iter().position(wanted).unwrap())
    }

    /// What the server managed to answer before it died.
    pub fn last_words(&mut self, id: u64) -> Option<Value> {
        self.process.wait();
        let lines = super::json_lines(&self.process.take_lines());
        lines
            .as_array()
            .unwrap()
            .iter()
            .chain(&self.inbox)
            .find(|message| message["id"] == id)
            .cloned()
    }

    #[track_caller]
    pub fn notification(&mut self, method: &str) -> Value {
        self.receive(|message| message["method"] == method)["params"].take()
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let mut response = self.receive(|message| message["id"] == id);
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    /// To one resource, and to the list of them.
    pub fn subscribe(&mut self, uri: &str) {
        if self.era == Era::Initialize {
            self.request("resources/subscribe", json!({"uri": uri}));
        } else {
            let wanted = json!({"resourceSubscriptions": [uri], "resourcesListChanged": true});
            self.send("subscriptions/listen", json!({"notifications": wanted}));
            self.notification("notifications/subscriptions/acknowledged");
        }
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    pub fn finish(&mut self, id: u64) -> ToolResult {
        let response = self.receive(|message| message["id"] == id && message["method"].is_null());
        let result = &response["result"];
        let blocks = result["content"].as_array().unwrap_or_else(|| panic!("{response}"));
        let mut blocks = blocks.iter().map(|block| string(&block["text"]));
        assert!(result["structuredContent"].is_null());
        ToolResult {
            is_error: result["isError"] == true,
            text: blocks.next().unwrap(),
            notices: blocks.collect::<Vec<_>>().join("\n"),
        }
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> ToolResult {
        let id = self.begin(tool, arguments);
        self.finish(id)
    }

    #[track_caller]
    pub fn text(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.call(tool, arguments);
        assert!(!result.is_error, "{}", result.text);
        result.text
    }

    #[track_caller]
    pub fn json(&mut self, tool: &str, arguments: Value) -> Value {
        self.call(tool, arguments).json()
    }

    #[track_caller]
    pub fn error(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.call(tool, arguments);
        assert!(
            result.is_error && result.text.starts_with("Error: "),
            "not an error: {}",
            result.text
        );
        result.text
    }

    /// The id of a new collaboration of `cfo` and `skeptic`.
    #[track_caller]
    pub fn collaborate(&mut self, extra: Value) -> String {
        string(&self.json("start_collaboration", super::pair(extra))["collaborationId"])
    }

    #[track_caller]
    pub fn meet(&mut self, extra: Value) -> String {
        string(
            &self
                .json("start_meeting", merged(json!({"agent": "cfo", "agenda": "Runway?"}), extra))
                ["meetingId"],
        )
    }

    /// `continue_collaboration` on the newest collaboration.
    #[track_caller]
    pub fn go_on(&mut self, extra: Value) -> Value {
        self.json("continue_collaboration", merged(json!({"collaboration_id": "last"}), extra))
    }

    /// Adds a memory and signals `recipient` with it. Returns the signal's id.
    #[track_caller]
    pub fn tell(&mut self, recipient: &str, content: &str) -> String {
        string(
            &self.json("memory_add", json!({"content": content, "signal": recipient}))["signal_id"],
        )
    }

    #[track_caller]
    pub fn check(&mut self) -> Value {
        self.json("signal", json!({"action": "check"}))
    }

    /// The first preview of each open signal.
    #[track_caller]
    pub fn previews(&mut self) -> Vec<String> {
        self.check()["signals"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| string(&row["previews"][0]))
            .collect()
    }

    /// The row of the newest collaboration.
    #[track_caller]
    pub fn listed(&mut self) -> Value {
        self.json("list_collaborations", json!({}))[0].take()
    }

    #[track_caller]
    pub fn idle(&mut self, id: &str) -> Value {
        self.json("session_wait", json!({"session_id": id}))
    }
}
