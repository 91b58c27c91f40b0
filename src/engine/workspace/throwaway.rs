//! Throwaway personas, which live in the workspace's log until they are closed.

use tracing::warn;

use super::Workspace;
use crate::base::identity::agent_name;
use crate::base::{limits, text};
use crate::engine::admit::Admit;
use crate::engine::{Caller, Consent, Error, Result};
use crate::persona::{Frontmatter, Persona};
use crate::session::event::PersonaText;
use crate::workspace::WorkspaceState;
use crate::workspace::event::{AgentClosed, AgentSpawned};
use crate::workspace::settings::{MOST_SPAWNED, SPAWN_CONSENT};

const SOURCE_PREFIX: &str = "spawned:";

impl Workspace {
    pub(super) fn spawned(&self, caller: &Caller) -> Vec<(String, Persona)> {
        let persona = |AgentSpawned { name, prompt }: &AgentSpawned| {
            let text = PersonaText { frontmatter: String::new(), body: prompt.clone() };
            (
                name.clone(),
                Persona {
                    source: format!("{SOURCE_PREFIX}{name}"),
                    text,
                    frontmatter: Frontmatter::default(),
                },
            )
        };
        self.read(caller, |workspace| workspace.spawned.values().map(persona).collect())
            .unwrap_or_else(|error| {
                warn!(error = error.without_text(), "throwaway agents not read");
                Vec::new()
            })
    }

    /// Fails with [`Error::NeedsConsent`] only if nothing else is in the way.
    pub fn spawn_agent(&self, caller: &Caller, name: &str, prompt: &str) -> Result<String> {
        limits::PERSONA.check("The prompt", prompt.len())?;
        let (name, prompt) = (agent_name(name)?, self.config.admit_message("The prompt", prompt)?);
        let agent = Some(caller.actor.agent.as_str());
        let most = self.setting(caller, &MOST_SPAWNED, agent)?.effective().1.as_u64().unwrap_or(0);
        let must_ask = *self.setting(caller, &SPAWN_CONSENT, agent)?.effective().1 != false
            && caller.consent != Consent::Given
            && !caller.is_operator();
        let is_taken =
            self.personas.find(&name).is_ok() || name.eq_ignore_ascii_case(&caller.actor.agent);
        self.change(caller, |workspace: &WorkspaceState, _| {
            if is_taken || workspace.spawned.contains_key(&name.to_lowercase()) {
                Err(Error::Conflict(format!(
                    "There is an agent called {name} already. Choose another name."
                )))
            } else if workspace.spawned.len() as u64 >= most {
                Err(Error::Conflict(format!(
                    "There is no room for another throwaway agent: the setting {} is {most}. \
                     Close one first.",
                    MOST_SPAWNED.key
                )))
            } else if must_ask {
                Err(Error::NeedsConsent(format!(
                    "Let {} create the throwaway agent {name}? Its prompt: {}",
                    caller.actor.agent,
                    text::one_line(&prompt, 1000)
                )))
            } else {
                Ok((
                    self.logs.with_new_ids([AgentSpawned {
                        name: name.clone(),
                        prompt: prompt.clone(),
                    }
                    .into()]),
                    name.clone(),
                ))
            }
        })
    }

    /// Sessions that seat it keep its text.
    pub fn close_agent(&self, caller: &Caller, name: &str) -> Result<String> {
        self.change(caller, |workspace, _| {
            match workspace.spawned.get(&name.trim().to_lowercase()) {
                Some(agent) => Ok((
                    self.logs.with_new_ids([AgentClosed { name: agent.name.clone() }.into()]),
                    agent.name.clone(),
                )),
                None => Err(Error::NotFound {
                    noun: "Throwaway agent",
                    given: text::one_line(name, 80),
                    hint: "Only those that were spawned can be closed.".into(),
                }),
            }
        })
    }
}
