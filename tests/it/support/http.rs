//! A running hub, and a client that sends it exactly the headers that a test names.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use super::client::ToolResult;
use super::{PATIENCE, Process, Sandbox, Value, eventually, json, merged, string};

pub struct Hub {
    pub process: Process,
    pub host: String,
    pub url: String,
}

pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: BufReader<TcpStream>,
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or("")
    }

    pub fn text(mut self) -> String {
        let mut text = String::new();
        self.body.read_to_string(&mut text).unwrap();
        text
    }

    /// The next server-sent event that has data, with its id.
    pub fn event(&mut self) -> Option<(String, Value)> {
        let (mut id, mut data) = (String::new(), None);
        for line in self.body.by_ref().lines().map(Result::unwrap) {
            match line.split_once(": ") {
                Some(("id", value)) => id = value.into(),
                Some(("data", value)) => data = serde_json::from_str(value).ok(),
                None if data.is_some() => break,
                _ => {}
            }
        }
        Some((id, data?))
    }
}

impl Hub {
    pub fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        let process = sandbox.spawn(args);
        eventually("the address is printed", || {
            process.stderr().split_once("http://").is_some_and(|(_, rest)| rest.contains('\n'))
        });
        let url = process
            .stderr()
            .split_whitespace()
            .find(|word| word.starts_with("http://"))
            .unwrap()
            .to_owned();
        Self { host: url.split('/').nth(2).unwrap().into(), url, process }
    }

    pub fn with_token(&self, token: &str) -> Remote {
        Remote {
            host: self.host.clone(),
            headers: vec![("authorization".into(), format!("Bearer {token}"))],
        }
    }

    /// `who` is `user/agent`.
    pub fn admit(&self, sandbox: &Sandbox, who: &str, role: &str) -> Remote {
        let (user, agent) = who.split_once('/').unwrap();
        self.with_token(
            sandbox
                .run(&["token", "create", "--user", user, "--agent", agent, "--role", role])
                .trim(),
        )
    }

    pub fn stranger(&self) -> Remote {
        Remote { host: self.host.clone(), headers: Vec::new() }
    }
}

#[derive(Clone)]
pub struct Remote {
    host: String,
    headers: Vec<(String, String)>,
}

impl Remote {
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut remote = self.clone();
        remote.headers.push((name.into(), value.into()));
        remote
    }

    /// As HTTP/1.0, so that a body is never chunked. With a body it is a POST.
    pub fn send(&self, path: &str, body: Option<&Value>) -> Answer {
        let (method, body) = body.map_or(("GET", String::new()), |body| ("POST", body.to_string()));
        let usual = [
            ("host", self.host.clone()),
            ("content-length", body.len().to_string()),
            ("content-type", "application/json".into()),
            ("accept", "application/json, text/event-stream".into()),
        ];
        let usual = usual.into_iter().map(|(name, value)| (name.to_owned(), value));
        let headers: std::collections::BTreeMap<_, _> = usual.chain(self.headers.clone()).collect();
        let headers: String =
            headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
            .write_all(format!("{method} {path} HTTP/1.0\r\n{headers}\r\n{body}").as_bytes())
            .unwrap();
        let mut body = BufReader::new(stream);
        let head: Vec<String> =
            body.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        Answer {
            status: head[0].split(' ').nth(1).unwrap().parse().unwrap(),
            head: head.join("\n"),
            body,
        }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send(path, None)
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path).text()).unwrap()
    }

    /// A stateless request, as from 2026-07-28.
    pub fn begin(&self, method: &str, params: Value) -> Answer {
        let name = params["name"].as_str().or(params["uri"].as_str()).map(String::from);
        let remote = self.with("mcp-protocol-version", "2026-07-28").with("mcp-method", method);
        let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientInfo": {"name": "test-client", "version": "1"}, "io.modelcontextprotocol/clientCapabilities": {}});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": merged(params, json!({"_meta": meta}))});
        name.map_or(remote.clone(), |name| remote.with("mcp-name", &name))
            .send("/mcp", Some(&request))
    }

    /// The whole response, error or result.
    pub fn request(&self, method: &str, params: Value) -> Value {
        let mut answer = self.begin(method, params);
        if answer.header("content-type").contains("json") {
            return serde_json::from_str(&answer.text()).unwrap();
        }
        std::iter::from_fn(|| answer.event()).find(|(_, message)| message["id"] == 1).unwrap().1
    }

    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> ToolResult {
        let response = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let mut blocks = response["result"]["content"]
            .as_array()
            .unwrap_or_else(|| panic!("{response}"))
            .iter()
            .map(|block| string(&block["text"]));
        ToolResult {
            is_error: response["result"]["isError"] == true,
            text: blocks.next().unwrap(),
            notices: blocks.collect(),
        }
    }
}
