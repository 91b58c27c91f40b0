//! Settings and quota rules.

use serde_json::{Value, json};

use crate::engine::{NewRule, Result};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::params::FROM;
use crate::mcp::tool::{Effect, Tool};
use crate::model::Provider;
use crate::report;
use crate::report::workspace;
use crate::workspace::settings;
use crate::workspace::settings::{Setting, Source};

const KEY: Param = Param::required("key", Shape::Text, "");
const SCOPE: Param = Param::optional("scope", Shape::OneOf(&Source::SCOPES), "Default project");
const AGENT: Param = Param::optional("agent", Shape::Text, "For scope agent");
const NAME: Param = Param::required("name", Shape::Text, "");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "settings_list",
        description: "List the {settings}, each with its value at a scope, the inherited and the effective one. Free.",
        params: &[SCOPE, AGENT],
        effect: Effect::Reads,
        run: |call| {
            Ok(report::pretty(
                json!({"settings": settings::ALL.into_iter().map(|setting| get(call, setting)).collect::<Result<Vec<_>>>()?}),
            ))
        },
    },
    Tool {
        name: "settings_get",
        description: "Return one row of settings_list. Free.",
        params: &[KEY, SCOPE, AGENT],
        effect: Effect::Reads,
        run: |call| Ok(report::pretty(get(call, settings::find(&call.args.text("key")?)?)?)),
    },
    Tool {
        name: "settings_set",
        description: "Change a setting at once; null removes the override. You cannot change your own scope or loosen a consent gate. Returns the setting.",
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
            Ok(page::under(
                &call.caller,
                report::Object::new(),
                "rules",
                call.engine
                    .spending
                    .quota_rules(&call.caller)?
                    .iter()
                    .map(workspace::rule_in_force),
                call.from()?,
            ))
        },
    },
    Tool {
        name: "quota_rules_save",
        description: "Create or replace a rule on a provider's use in all sessions. You can only tighten the owner's. Returns the rule.",
        params: &[
            NAME,
            Param::required("provider", Shape::OneOf(&Provider::NAMES), ""),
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
        description: "Delete a quota rule, but not the owner's. It needs the user's request, naming that rule. Returns {deleted}.",
        params: &[NAME],
        effect: Effect::Discards,
        run: |call| {
            Ok(report::pretty(
                json!({"deleted": call.engine.spending.delete_quota_rule(&call.caller, &call.args.text("name")?)?}),
            ))
        },
    },
];

fn place(call: &Call) -> Result<(Source, Option<String>)> {
    let agent = call.args.word(AGENT.name)?;
    Ok((call.args.parsed(SCOPE.name)?.unwrap_or(Source::usual_for(agent.as_deref())), agent))
}

fn get(call: &Call, setting: &'static Setting) -> Result<Value> {
    let (scope, agent) = place(call)?;
    let agent = agent.or((scope == Source::Agent).then(|| call.caller.actor.agent.clone()));
    Ok(workspace::setting(
        &call.engine.workspace.setting(&call.caller, setting, agent.as_deref())?,
        scope,
    ))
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
    Ok(report::pretty(workspace::setting(&layers, scope)))
}

fn save_rule(Call { engine, caller, args, .. }: &Call) -> Result<String> {
    let threshold = args
        .number("threshold")?
        .ok_or_else(|| crate::mcp::args::wrong("threshold", "a number", &"".into()))?;
    let new = NewRule {
        name: args.text("name")?,
        provider: args.variant("provider")?,
        metric: args.variant("metric")?,
        period: args.variant("period")?,
        threshold,
        action: args.variant("action")?,
        redirect_to: args.word("redirect_to")?,
    };
    Ok(report::pretty(workspace::rule(&engine.spending.save_quota_rule(caller, new)?)))
}
