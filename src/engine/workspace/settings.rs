//! Settings. The global ones are a workspace log of their own, in the user's configuration folder.

use serde_json::Value;

use super::Workspace;
use crate::base::identity::{Address, OWNER, agent_name};
use crate::engine::{Caller, Error, Result};
use crate::log::Log;
use crate::os::confined::Confined;
use crate::persona::Frontmatter;
use crate::projection::Need;
use crate::token::Role;
use crate::workspace::event::SettingChanged;
use crate::workspace::settings::{EFFORT, Held, Layers, MESSAGING, Setting, Source};
use crate::workspace::{Refusal, settings};

impl Workspace {
    pub(in crate::engine) fn global_settings(&self) -> Option<Log> {
        let path = self.config.env.config_folder()?.join("settings.jsonl");
        Some(Log::merged(Confined::own_file(&path)))
    }

    /// As it stands for `agent`, or for the project.
    pub fn setting(
        &self,
        caller: &Caller,
        setting: &'static Setting,
        agent: Option<&str>,
    ) -> Result<Layers> {
        let persona = match agent {
            Some(agent) if setting.key == EFFORT.key => self.persona(caller, agent).ok(),
            _ => None,
        };
        self.layers(
            caller,
            setting,
            agent,
            &persona.map(|persona| persona.frontmatter).unwrap_or_default(),
        )
    }

    pub(in crate::engine) fn layers(
        &self,
        caller: &Caller,
        setting: &'static Setting,
        agent: Option<&str>,
        frontmatter: &Frontmatter,
    ) -> Result<Layers> {
        let written = |place: &str, text: Option<&str>| {
            let value = setting
                .parse(text?)
                .inspect_err(|refusal| caller.notify(format!("{place} is ignored: {refusal}")));
            value.ok().map(|value| Held { value, is_owners: false })
        };
        let global = self
            .global_settings()
            .map(|log| {
                self.ledgers
                    .read(caller, &log, Need::All, |it| it.safeguards.settings.get(setting, None))
            })
            .transpose()?;
        let mut layers = Layers::new(
            setting,
            [
                (Source::Global, global.flatten()),
                (
                    Source::Frontmatter,
                    written("A persona's frontmatter", frontmatter.word(setting.key)),
                ),
                (
                    Source::Environment,
                    written(setting.variable, self.config.env.get(setting.variable)),
                ),
            ],
        );
        let stored = self.read(caller, |it| it.safeguards.clone())?;
        // It is read at every turn, and no value of it is looser than another.
        let approved =
            if setting.key == EFFORT.key { Default::default() } else { self.approved(&stored)? };
        layers.add_stored(Source::Project, None, [&stored, &approved]);
        if agent.is_some() {
            layers.add_stored(Source::Agent, agent, [&stored, &approved]);
        }
        super::safeguards::tell_of_waiting(caller, &layers.waiting);
        Ok(layers)
    }

    /// No value, or `null`, removes the override.
    pub fn change_setting(
        &self,
        caller: &Caller,
        key: &str,
        value: Option<&str>,
        scope: Source,
        agent: Option<&str>,
    ) -> Result<Layers> {
        caller.require(Role::Manager)?;
        let setting = settings::find(key)?;
        let value = value
            .filter(|value| value.trim() != "null")
            .map_or(Ok(Value::Null), |value| setting.parse(value))?;
        let is_own =
            agent.is_none_or(|agent| agent.trim().eq_ignore_ascii_case(&caller.actor.agent));
        let agent = match (scope, agent) {
            (Source::Agent, _) if is_own && !caller.is_operator() => {
                return Err(Refusal::OwnerOnly(
                    "change its own settings; name another in `agent`",
                    "settings set",
                )
                .into());
            }
            (Source::Agent, None) => {
                return Err(Error::Invalid(
                    "The scope `agent` needs the agent's name. Give it with --agent.".into(),
                ));
            }
            (Source::Agent, Some(agent)) => Some(agent_name(agent)?.to_lowercase()),
            (_, Some(_)) => {
                return Err(Error::Invalid(
                    "An agent's name goes only with the scope `agent`. Give that scope, or \
                     leave the name out."
                        .into(),
                ));
            }
            (_, None) => None,
        };
        let before = self.setting(&caller.detached(), setting, agent.as_deref())?;
        if !caller.is_operator() {
            before.check_change(scope, &value)?;
        }
        if before.held.get(&scope).map_or(&Value::Null, |held| &held.value) != &value
            || caller.is_operator()
        {
            let changed = SettingChanged {
                key: setting.key.into(),
                agent: agent.clone(),
                value,
                is_owners: caller.is_operator(),
            };
            if scope == Source::Global {
                let log = self.global_settings().ok_or_else(|| {
                    Error::Setup(
                        "Global settings need a home folder. Set HOME, or use the scope `project`."
                            .into(),
                    )
                })?;
                self.ledgers.commit(caller, &log, Need::All, |_, _| {
                    Ok((self.logs.with_new_ids([changed.clone().into()]), ()))
                })?;
            } else {
                self.change_safeguard(caller, |_, _| Ok(changed.clone().into()))?;
            }
        }
        if before.effective().0 == Source::Environment {
            caller.notify(format!("{} is set, and wins over this.", setting.variable));
        }
        self.setting(caller, setting, agent.as_deref())
    }

    /// An agent can always write to itself and to people, and they to it.
    pub(in crate::engine) fn check_messaging(
        &self,
        caller: &Caller,
        recipient: &Address,
    ) -> Result<()> {
        let other = recipient.agent().filter(|agent| {
            *agent != OWNER && !caller.actor.is_owner() && *recipient != caller.actor.address()
        });
        for agent in other.into_iter().flat_map(|other| [caller.actor.agent.as_str(), other]) {
            if *self.setting(caller, &MESSAGING, Some(agent))?.effective().1 == false {
                return Err(Error::Denied(format!(
                    "The setting {} is off for {agent}. Do not retry: tell your user, who can \
                     switch it on.",
                    MESSAGING.key
                )));
            }
        }
        Ok(())
    }
}
