//! Which tools a session is lent, and which of them a seat is offered.

use std::sync::Arc;

use super::Runs;
use crate::base::limits;
use crate::engine::{Caller, Error, Result, SessionOptions};
use crate::layout::SessionKey;
use crate::model::Target;
use crate::persona::Frontmatter;
use crate::session::event::{Event, ToolsLent};
use crate::session::{Ask, Session};
use crate::setup::config::{DATABASE_PREFIX, Database, NONE, READ};
use crate::toolbox::{self, Toolbox};
use crate::workspace::settings::{MOST_STEPS, SEAT_TOOLS};

const CLOSING: &str = "That was the last tool call of this turn. Answer now with what you have, \
                       and say what you could not check.";

/// What a call has asked to lend, and the servers that were started to find out what that is.
pub(super) struct Lending {
    pub lent: Option<ToolsLent>,
    pub toolbox: Arc<Toolbox>,
}

impl Lending {
    /// For a session that has begun. Nothing, if it has just these tools.
    pub fn change(&self, session: &Session) -> Option<Event> {
        let had = session.steps.lent.as_deref();
        let is_new = |lent: &&ToolsLent| had.map_or(!lent.tools.is_empty(), |had| had != *lent);
        self.lent.as_ref().filter(is_new).map(|lent| lent.clone().into())
    }
}

impl Runs {
    /// For a new session. If the caller names no tools, the setting does.
    pub(super) fn lend_at_start<'a>(
        &self,
        caller: &Caller,
        SessionOptions { tools: named, reads_by_default, .. }: &SessionOptions,
        targets: impl Iterator<Item = &'a Target>,
    ) -> Result<Lending> {
        let mut lending = if named.iter().all(|name| name.trim().is_empty()) {
            let setting = self.workspace.setting(caller, &SEAT_TOOLS, Some(&caller.actor.agent))?;
            let is_on = (*reads_by_default || setting.effective().1 == READ)
                && self.config.places.has_project();
            self.lend(caller, is_on.then(|| READ.to_owned()).as_slice())?
        } else {
            self.lend(caller, named)?
        };
        lending.lent.take_if(|lent| lent.tools.is_empty());
        for target in targets.filter(|target| {
            target.provider.is_cli() && lending.lent.is_some() && !named.is_empty()
        }) {
            caller.notify(format!("{} gets none of these tools. It looks with its own, and what it reads is not logged.", target.provider));
        }
        Ok(lending)
    }

    /// Each name is `read`, `none`, `db:NAME` or an MCP server's. With no names, nothing changes.
    pub(super) fn lend(&self, caller: &Caller, named: &[String]) -> Result<Lending> {
        let toolbox = Toolbox::new(&self.config, &self.providers, self.access.hidden_from(caller));
        limits::TOOLS.check("`tools`", named.len())?;
        let names = named
            .iter()
            .flat_map(|name| name.split([',', ';', ' ']))
            .filter(|name| !name.is_empty());
        let mut names: Vec<String> = names.map(|name| name.trim().to_lowercase()).collect();
        names.sort_by(|one, other| (one != READ, one).cmp(&(other != READ, other)));
        names.dedup();
        if names.is_empty() {
            return Ok(Lending { lent: None, toolbox });
        }
        if names.len() > 1 && names.iter().any(|name| name == NONE) {
            return Err(Error::Invalid(
                "`tools` has `none` beside others. Give one or the other.".into(),
            ));
        }
        if let Some(one) = toolbox::own_tools(&self.config)
            .iter()
            .find(|it| names.contains(&it.name) && self.config.file().server(&it.name).is_err())
        {
            return Err(Error::Invalid(format!(
                "`{}` is one of the tools in `read`. Give `read`; a persona's `tools` can narrow it.",
                one.name
            )));
        }
        names
            .iter()
            .filter(|name| ![READ, NONE].contains(&name.as_str()))
            .try_for_each(|name| self.permit_server(caller, name))?;
        let (file, mut tools) = (self.config.file(), Vec::new());
        for name in &names {
            tools.extend(match name.as_str() {
                NONE => Vec::new(),
                READ if self.config.places.has_project() => toolbox::own_tools(&self.config),
                READ => return Err(Error::Invalid("The server was not started in a project folder, so there is nothing to read. Leave `tools` out.".into())),
                _ if let Some(name) = name.strip_prefix(DATABASE_PREFIX) => self.connections.tools_for_seats(caller, name)?,
_ => {
                    let listing = toolbox.servers.tools_of(name, file.server(name).map_err(Error::Invalid)?);
                    let listing = self.runtime.shutdown().run_until_cancelled(listing);
                    self.runtime.block_on(listing).ok_or(Error::ShuttingDown)?.map_err(Error::Setup)?
                }
            });
        }
        let mut known = std::collections::HashSet::new();
        for (index, tool) in tools.iter_mut().enumerate() {
            // `a.b` and `a_b` come to one name.
            if !known.insert(tool.name.clone()) {
                tool.name = format!("{:.60}_{index}", tool.name);
            }
        }
        limits::TOOLS.check("The number of tools", tools.len())?;
        let most_steps = self.workspace.setting(caller, &MOST_STEPS, Some(&caller.actor.agent))?;
        let lent = ToolsLent {
            tools: tools.into_iter().map(Arc::new).collect(),
            max_steps: most_steps.effective().1.as_u64().unwrap_or(1) as u32,
            max_bytes: limits::TURN_READING.max,
            closing: CLOSING.into(),
        };
        Ok(Lending { lent: Some(lent), toolbox })
    }

    pub(super) fn permit_server(&self, caller: &Caller, name: &str) -> Result<()> {
        if let Some(name) = name.strip_prefix(DATABASE_PREFIX) {
            return self.connections.get::<Database>(caller, name).map(drop);
        }
        match self.config.file().server(name) {
            found if caller.is_remote() && !found.as_ref().is_ok_and(|server| server.is_on_hub) => {
                Err(Error::Denied(format!(
                    "Over HTTP seats get the MCP server `{}` only if the operator has given it `hub = true`. Give `tools` without it.",
                    crate::base::text::one_line(name, 40)
                )))
            }
            found => found.map(drop).map_err(Error::Invalid),
        }
    }

    /// For going on with a session, with its tools as `lending` will leave them.
    pub(super) fn permit_tools(
        &self,
        caller: &Caller,
        at: SessionKey,
        session: &Session,
        lending: &Lending,
    ) -> Result<()> {
        if let Some(lent) = &lending.lent {
            self.access.remember_choices(at, &[lent.clone().into()], None);
            return Ok(());
        }
        let mut servers = session.steps.lent.iter().flat_map(|lent| lent.sources()).flatten();
        servers.try_for_each(|name| self.permit_server(caller, name)).map_err(|error| match error {
            Error::Invalid(why) => Error::Invalid(format!("{why} To go on without it, name the session's tools anew with `tools` (--tools).")),
            other => other,
        })?;
        Ok(self.access.check_tools(at, session)?)
    }

    /// The names of the tools that a turn begins with.
    pub(super) fn offer(
        &self,
        caller: &Caller,
        session: &Session,
        ask: &Ask,
        target: &Target,
        frontmatter: impl FnOnce() -> Frontmatter,
    ) -> Vec<String> {
        let takes_tools = !target.is_live()
            && !target.provider.is_cli()
            && session.rules().may_use_tools(&ask.brief);
        let Some(lent) =
            session.steps.lent.as_ref().filter(|lent| takes_tools && !lent.tools.is_empty())
        else {
            return Vec::new();
        };
        let frontmatter = frontmatter();
        let offered =
            lent.tools.iter().filter(|tool| crate::persona::allows_tool(&frontmatter, tool));
        let offered: Vec<String> = offered.map(|tool| tool.name.clone()).collect();
        if offered.is_empty() {
            caller.notify(format!(
                "{} gets no tools, since its persona's `tools` names none that are lent.",
                session.seat_name(ask.seat)
            ));
        }
        offered
    }
}
