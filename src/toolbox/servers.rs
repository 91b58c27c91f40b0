//! The other MCP servers that one run uses. Each starts at its first use, and ends with the run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::connection::{Connection, Trouble};
use super::{Task, without_secrets};
use crate::base::{limits, text};
use crate::model::{ForeignTool, Media, ToolResult, ToolSpec};
use crate::os::lock::locked;
use crate::os::machine;
use crate::provider::Providers;
use crate::setup::config::{Config, McpServer};

const NAME_CHARS: usize = 64;
const DESCRIPTION_CHARS: usize = 4000;
const MOST_MEDIA: usize = 8;

type Slot = Arc<tokio::sync::Mutex<Option<Arc<Connection>>>>;

pub struct Servers {
    config: Arc<Config>,
    providers: Arc<Providers>,
    /// By server and seat. One without a seat was started to list its tools, and goes to the first.
    slots: Mutex<HashMap<(String, Option<usize>), Slot>>,
}

impl Servers {
    pub fn new(config: &Arc<Config>, providers: &Arc<Providers>) -> Self {
        Self { config: config.clone(), providers: providers.clone(), slots: Mutex::default() }
    }

    async fn ask(
        &self,
        name: &str,
        server: &McpServer,
        seat: Option<usize>,
        call: Option<(&str, &Value)>,
    ) -> Result<Value, Trouble> {
        let slot = {
            let mut slots = locked(&self.slots);
            let spare = slots.remove(&(name.into(), None));
            slots.entry((name.into(), seat)).or_insert(spare.unwrap_or_default()).clone()
        };
        let request = async {
            let connection = match &mut *slot.lock().await {
                Some(open) if open.is_alive() => open.clone(),
                gone => gone
                    .insert(Connection::open(&self.config, &self.providers, server).await?.into())
                    .clone(),
            };
            connection.ask(call, server.timeout).await
        };
        machine::ask_server(call.map(|(_, arguments)| arguments), request).await
    }

    /// Those that the user's configuration lets seats call.
    pub async fn tools_of(&self, name: &str, server: &McpServer) -> Result<Vec<ToolSpec>, String> {
        if server.tools.is_empty() {
            return Err(format!(
                "[mcp.{name}] lends seats nothing. Give it `tools`, the list of its tools that they may call."
            ));
        }
        let listed = self.ask(name, server, None, None).await;
        let listed = listed.map_err(|trouble| {
            without_secrets(&self.config, &format!("The MCP server `{name}` {trouble}"))
        })?;
        let listed = listed.as_array().map_or(&[][..], Vec::as_slice);
        let spec = |tool: &String| {
            let Some(found) = listed.iter().find(|it| it["name"] == **tool) else {
                let names =
                    Vec::from_iter(listed.iter().filter_map(|it| it["name"].as_str())).join(", ");
                return Err(format!(
                    "The MCP server `{name}` has no tool `{tool}`. In its `tools`, list only these: {}.",
                    text::one_line(&names, 2000)
                ));
            };
            let plain = tool.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            let mut schema = found["inputSchema"].clone();
            if let Some(schema) = schema.as_object_mut() {
                // Some vendors refuse the first, and some a schema without the others.
                schema.shift_remove("$schema");
                schema.entry("type").or_insert("object".into());
                schema.entry("properties").or_insert(Value::Object(Default::default()));
            }
            limits::FILE
                .check(&format!("The schema of `{tool}`"), schema.to_string().len())
                .map_err(|over| over.to_string())?;
            Ok(ToolSpec {
                name: format!("{name}__{plain}").chars().take(NAME_CHARS).collect(),
                description: text::clip(
                    &self.config.secrets.scrub(found["description"].as_str().unwrap_or("")),
                    DESCRIPTION_CHARS,
                )
                .into(),
                schema,
                foreign: Some(ForeignTool { server: name.into(), tool: tool.clone() }),
            })
        };
        server.tools.iter().map(spec).collect()
    }

    pub(super) async fn call(
        &self,
        ForeignTool { server: name, tool }: &ForeignTool,
        task: &Task,
    ) -> Result<ToolResult, String> {
        // The log says what was lent, but only the user's configuration says what may be.
        let file = self.config.file();
        let server = file.server(name).ok().filter(|server| server.tools.contains(tool));
        let server = server.ok_or("This tool is no longer lent. Go on without it.")?;
        let arguments = task.call.parsed().unwrap_or_default().into();
        let answer = self.ask(name, server, Some(task.seat), Some((tool, &arguments))).await;
        Ok(self.result_of(
            &answer.map_err(|trouble| format!("The server {trouble}"))?,
            &task.spec.name,
            task.room,
        ))
    }

    /// For an agent, which is not held to the server's `tools`.
    pub async fn relay(
        &self,
        name: &str,
        server: &McpServer,
        call: (&str, &Value),
        room: usize,
    ) -> Result<ToolResult, String> {
        let answer = self.ask(name, server, None, Some(call)).await;
        let answer = answer.map_err(|trouble| {
            without_secrets(&self.config, &format!("The MCP server `{name}` {trouble}"))
        })?;
        Ok(self.result_of(&answer, call.0, room))
    }

    fn result_of(&self, answer: &Value, tool: &str, room: usize) -> ToolResult {
        let (mut texts, mut media) = (Vec::new(), Vec::new());
        for block in answer["content"].as_array().into_iter().flatten() {
            let inner = if block["type"] == "resource" { &block["resource"] } else { block };
            match inner["data"].as_str().or(inner["blob"].as_str()) {
                Some(encoded) => {
                    let bytes = STANDARD
                        .decode(encoded)
                        .ok()
                        .filter(|it| it.len() <= limits::MEDIA.max && media.len() < MOST_MEDIA);
                    match bytes.and_then(|bytes| Media::new(tool, &bytes)) {
                        Some(found) => media.push(found),
                        None => texts.push(format!(
                            "[It also returned {}, which cannot be shown.]",
                            inner["mimeType"].as_str().unwrap_or("data")
                        )),
                    }
                }
                None => {
                    texts.extend(inner["text"].as_str().or(inner["uri"].as_str()).map(Into::into))
                }
            }
        }
        if texts.is_empty() {
            texts.extend(answer.get("structuredContent").map(Value::to_string));
            texts.extend(media.first().map(|it| format!("It returned {}.", it.kind.noun())));
        }
        let mut text = without_secrets(&self.config, &texts.join("\n"));
        if text.len() > room {
            let note = format!(
                "\n[It is cut here, of {} bytes. For the rest, ask the tool for less at a time.]",
                text.len()
            );
            text.truncate(text.floor_char_boundary(room.saturating_sub(note.len())));
            text += &note;
        }
        ToolResult { text, is_error: answer["isError"] == true, media }
    }
}
