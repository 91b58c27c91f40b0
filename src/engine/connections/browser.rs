//! A browser for each agent that may have one, through the Playwright MCP server.

use std::sync::Arc;

use serde_json::Value;

use super::Connections;
use crate::base::limits;
use crate::engine::{Caller, Error, Result};
use crate::model::ToolResult;
use crate::os::lock::locked;
use crate::setup::config::BROWSER;
use crate::token::Role;
use crate::toolbox::Servers;
use crate::workspace::settings::{BROWSER_ACCESS, BROWSER_CONSENT};

impl Connections {
    /// `tool` is the server's name for it. `room` is the most bytes of text that may come back.
    pub fn browse(
        &self,
        caller: &Caller,
        tool: &str,
        arguments: &Value,
        room: usize,
    ) -> Result<ToolResult> {
        caller.require(Role::Editor)?;
        limits::SQL.check("The call", arguments.to_string().len())?;
        let (agent, address) = (&caller.actor.agent, caller.actor.address());
        let is_on = |setting| {
            Ok::<_, Error>(
                *self.workspace.setting(caller, setting, Some(agent))?.effective().1 == true,
            )
        };
        if !is_on(&BROWSER_ACCESS)? {
            return Err(Error::Denied(format!(
                "{agent} may not use the browser. Hand the check to an agent that may, or ask the user to run: roundtable settings set {} true --agent {agent}",
                BROWSER_ACCESS.key
            )));
        }
        let file = self.config.file();
        let server = match file.server(BROWSER) {
            found if caller.is_remote() => found.ok().filter(|it| it.is_on_hub).ok_or_else(|| Error::Denied("This hub offers no browser. Its operator can give [mcp.browser] `hub = true`.".into()))?,
            found => found.map_err(|_| {
                let problems = file.names.problems.join(" ");
                let add = r#"[mcp.browser] with command = "npx" and args = ["-y", "@playwright/mcp", "--headless", "--isolated"]"#;
                Error::Setup(format!("No browser is set up. The user can add {add} to {}. {problems}", file.path).trim_end().into())
            })?,
        };
        if !locked(&self.browsers).contains_key(&address) && is_on(&BROWSER_CONSENT)? {
            self.require_yes(
                caller,
                "drive a browser on this machine, until its server is restarted".into(),
            )?;
        }
        let start = || Arc::new(Servers::new(&self.config, &self.providers));
        let browser = locked(&self.browsers).entry(address).or_insert_with(start).clone();
        // What is typed may be a password.
        let mut shown = arguments.clone();
        shown
            .as_object_mut()
            .filter(|_| tool == "browser_type")
            .and_then(|it| it.shift_remove("text"));
        self.record(caller, BROWSER.into(), &format!("{tool} {shown}"), None)?;
        self.finish(caller, browser.relay(BROWSER, server, (tool, arguments), room))
    }
}
