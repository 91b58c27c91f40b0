//! Settings and quota rules.

use crate::engine::{NewRule, Result};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::params::FROM;
use crate::mcp::tool::{Effect, Tool};
use crate::report;
use crate::report::List;
use crate::report::workspace::{RuleDeleted, RuleInForce, RuleRow, SettingRow};
use crate::workspace::settings;
use crate::workspace::settings::{Layers, Setting, Source};

const KEY: Param = Param::required("key", Shape::Text, "");
const SCOPE: Param = Param::optional("scope", Shape::OneOf(&Source::SCOPES), "Default project");
const AGENT: Param = Param::optional("agent", Shape::Text, "For scope agent");
const NAME: Param = Param::required("name", Shape::Text, "");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "settings_list",
        description: "List the {settings}, each with its value at a scope, the inherited and \
                      the effective one. Free.",
        params: &[SCOPE, AGENT],
        effect: Effect::Reads,
        run: |call| {
            let (scope, _) = place(call)?;
            let all = settings::ALL
                .into_iter()
                .map(|setting| layers(call, setting))
                .collect::<Result<Vec<_>>>()?;
            Ok(report::pretty(List::Settings(
                all.iter().map(|it| SettingRow::of(it, scope)).collect(),
            )))
        },
    },
    Tool {
        name: "settings_get",
        description: "Return one row of settings_list. Free.",
        params: &[KEY, SCOPE, AGENT],
        effect: Effect::Reads,
        run: |call| {
            let layers = layers(call, settings::find(&call.args.text("key")?)?)?;
            Ok(report::pretty(SettingRow::of(&layers, place(call)?.0)))
        },
    },
    Tool {
        name: "settings_set",
        description: "Change a setting at once; null removes the override. You cannot change \
                      your own scope or loosen a consent gate. Returns the setting.",
        params: &[KEY, Param::optional("value", Shape::Text, ""), SCOPE, AGENT],
        effect: Effect::Sets,
        run: set,
    },
    Tool {
        name: "quota_rules_list",
        description: "List the quota {rules}, with how much of each is used. Free.",
        params: &[FROM],
        effect: Effect::Reads,
        run: |call| {
            let rules = call.engine.spending.quota_rules(&call.caller)?;
            let (rows, more) = (rules.iter().map(RuleInForce::of), "For more rules, call again");
            Ok(page::under(&call.caller, rows, call.from()?, more, List::Rules))
        },
    },
    Tool {
        name: "quota_rules_save",
        description: "Create or replace a rule on a provider's use in all sessions. You can \
                      only tighten the owner's. Returns the rule.",
        params: &[
            NAME,
            Param::required("provider", Shape::Provider, ""),
            Param::required("metric", Shape::OneOf(&["spend", "tokens"]), ""),
            Param::required("period", Shape::OneOf(&["day", "month"]), ""),
            Param::required("threshold", Shape::Number, "Dollars or tokens"),
            Param::required("action", Shape::OneOf(&["block", "redirect", "notify"]), ""),
            Param::optional("redirect_to", Shape::Text, "provider[:model]"),
        ],
        effect: Effect::Sets,
        run: save_rule,
    },
    Tool {
        name: "quota_rules_delete",
        description: "Delete a quota rule, but not the owner's. It needs the user's request, \
                      naming that rule. Returns {deleted}.",
        params: &[NAME],
        effect: Effect::Discards,
        run: |call| {
            let deleted =
                call.engine.spending.delete_quota_rule(&call.caller, &call.args.text("name")?)?;
            Ok(report::pretty(RuleDeleted { deleted }))
        },
    },
];

fn place(call: &Call) -> Result<(Source, Option<String>)> {
    let agent = call.args.word(AGENT.name)?;
    Ok((call.args.parsed(SCOPE.name)?.unwrap_or(Source::usual_for(agent.as_deref())), agent))
}

fn layers(call: &Call, setting: &'static Setting) -> Result<Layers> {
    let agent = match place(call)? {
        (Source::Agent, None) => Some(call.caller.actor.agent.clone()),
        (_, agent) => agent,
    };
    call.engine.workspace.setting(&call.caller, setting, agent.as_deref())
}

fn set(call: &Call) -> Result<String> {
    let ((scope, agent), value) = (place(call)?, call.args.text_or_null("value")?);
    let layers = call.engine.workspace.change_setting(
        &call.caller,
        &call.args.text("key")?,
        value.as_deref(),
        scope,
        agent.as_deref(),
    )?;
    Ok(report::pretty(SettingRow::of(&layers, scope)))
}

fn save_rule(Call { engine, caller, args, .. }: &Call) -> Result<String> {
    let threshold = args
        .number("threshold")?
        .ok_or_else(|| crate::mcp::args::wrong("threshold", "a number", &"".into()))?;
    let new = NewRule {
        name: args.text("name")?,
        provider: args.needed("provider")?,
        metric: args.variant("metric")?,
        period: args.variant("period")?,
        threshold,
        action: args.variant("action")?,
        redirect_to: args.word("redirect_to")?,
    };
    Ok(report::pretty(RuleRow::of(&engine.spending.save_quota_rule(caller, new)?)))
}
