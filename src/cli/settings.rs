//! `settings`, `quota` and `capabilities`.

use clap::Subcommand;
use serde_json::Value;

use super::terminal::{ALERT, BOLD, DIM, PLAIN};
use super::{Shell, terminal};
use crate::base::identity::{Actor, OWNER};
use crate::engine::{Caller, NewRule, Result};
use crate::model::cost::Dollars;
use crate::os;
use crate::report::setup::Capabilities;
use crate::report::workspace::{RuleDeleted, RuleInForce, RuleRow, SettingRow};
use crate::workspace::quota::{Action, Metric, Period, SavedRule};
use crate::workspace::settings;
use crate::workspace::settings::Source;

#[derive(Debug, Subcommand)]
pub enum SettingsCommand {
    /// List the settings
    #[command(after_help = "Example:\n  roundtable settings list --agent cfo")]
    List,
    /// Show one
    #[command(after_help = "Example:\n  roundtable settings get effort")]
    Get { key: String },
    /// Change one; the value `null` removes the override
    #[command(after_help = "Example:\n  roundtable settings set effort high --agent cfo")]
    Set { key: String, value: String },
}

#[derive(Debug, Subcommand)]
pub enum QuotaCommand {
    /// List the rules, with how much of each is used
    #[command(after_help = "Example:\n  roundtable quota list")]
    List,
    /// Create or replace a rule
    #[command(
        after_help = "Example:\n  roundtable quota save daily --provider anthropic --threshold 5 --action redirect --redirect-to ollama"
    )]
    Save {
        name: String,
        #[arg(long, value_parser = super::models::provider_name)]
        provider: String,
        #[arg(long, value_enum, default_value = "spend")]
        metric: Metric,
        #[arg(long, value_enum, default_value = "day")]
        period: Period,
        /// Dollars or tokens
        #[arg(long)]
        threshold: Dollars,
        #[arg(long, value_enum, default_value = "block")]
        action: Action,
        #[arg(long, value_name = "PROVIDER[:MODEL]")]
        redirect_to: Option<String>,
    },
    /// Delete a rule
    #[command(after_help = "Example:\n  roundtable quota delete daily")]
    Delete { name: String },
}

impl Shell {
    /// Here `--agent` names whose settings are meant, and not who acts.
    pub fn settings(
        &mut self,
        command: Option<SettingsCommand>,
        scope: Option<Source>,
    ) -> Result<()> {
        let (engine, agent) = (&self.engine, self.named_agent.as_deref());
        let acting = engine.config.env.get("ROUNDTABLE_AGENT").unwrap_or(OWNER);
        let caller = &Caller::like(
            &self.caller,
            Actor { agent: acting.into(), ..self.caller.actor.clone() },
        );
        let scope = scope.unwrap_or(Source::usual_for(agent));
        let (all, is_one) = match command.unwrap_or(SettingsCommand::List) {
            SettingsCommand::List => (
                settings::ALL
                    .into_iter()
                    .map(|it| engine.workspace.setting(caller, it, agent))
                    .collect::<Result<_>>()?,
                false,
            ),
            SettingsCommand::Get { key } => {
                (vec![engine.workspace.setting(caller, settings::find(&key)?, agent)?], true)
            }
            SettingsCommand::Set { key, value } => (
                vec![engine.workspace.change_setting(caller, &key, Some(&value), scope, agent)?],
                true,
            ),
        };
        let rows: Vec<_> = all.iter().map(|layers| SettingRow::of(layers, scope)).collect();
        let cell = |value: &Value| match value {
            Value::Null => "-".into(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let cells = |row: &SettingRow| {
            vec![
                (BOLD, row.key.into()),
                (PLAIN, cell(row.effective)),
                (DIM, <&str>::from(row.source).into()),
                (PLAIN, cell(row.inherited)),
                (DIM, row.about.into()),
            ]
        };
        match (self.json, is_one) {
            (true, true) => self.out.json(&rows[0]),
            (true, false) => self.out.json(rows),
            (false, _) => terminal::table(
                &mut self.out,
                &["KEY", "EFFECTIVE", "FROM", "INHERITED", "MEANING"],
                &rows.iter().map(cells).collect::<Vec<_>>(),
            ),
        }
        Ok(())
    }

    pub fn quota(&mut self, command: Option<QuotaCommand>) -> Result<()> {
        match command.unwrap_or(QuotaCommand::List) {
            QuotaCommand::List if self.json => self.out.json(
                self.engine
                    .spending
                    .quota_rules(&self.caller)?
                    .iter()
                    .map(RuleInForce::of)
                    .collect::<Vec<_>>(),
            ),
            QuotaCommand::List => {
                let row = |(saved @ SavedRule { rule, .. }, used): &(SavedRule, u64)| {
                    vec![
                        (BOLD, rule.name.clone()),
                        (PLAIN, rule.provider.to_string()),
                        (PLAIN, rule.span(os::now())),
                        (
                            if *used >= rule.threshold { ALERT } else { PLAIN },
                            format!("{} of {}", rule.amount(*used), rule.amount(rule.threshold)),
                        ),
                        (PLAIN, saved.consequence()),
                    ]
                };
                let rows: Vec<_> =
                    self.engine.spending.quota_rules(&self.caller)?.iter().map(row).collect();
                terminal::table(
                    &mut self.out,
                    &["NAME", "PROVIDER", "PERIOD", "USED", "THEN"],
                    &rows,
                );
            }
            QuotaCommand::Save {
                name,
                provider,
                metric,
                period,
                threshold: Dollars(threshold),
                action,
                redirect_to,
            } => {
                let rule = self.engine.spending.save_quota_rule(
                    &self.caller,
                    NewRule { name, provider, metric, period, threshold, action, redirect_to },
                )?;
                self.answer_with(
                    RuleRow::of(&rule),
                    &format!(
                        "Once {} reaches {}, {}.",
                        rule.provider,
                        rule.amount(rule.threshold),
                        rule.consequence()
                    ),
                );
            }
            QuotaCommand::Delete { name } => {
                let name = self.engine.spending.delete_quota_rule(&self.caller, &name)?;
                let sentence = format!("Deleted {name}.");
                self.answer_with(RuleDeleted { deleted: name }, &sentence);
            }
        }
        Ok(())
    }

    pub fn capabilities(&mut self, topic: &str) -> Result<()> {
        match crate::mcp::capabilities(&self.engine, &self.caller, topic)? {
            Capabilities::Manual { sections } if !self.json => {
                for section in sections {
                    self.out.line(PLAIN, &format!("{}\n", section.text));
                }
            }
            described => self.out.json(described),
        }
        Ok(())
    }
}
