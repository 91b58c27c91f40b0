//! Triggers.

use crate::engine::Result;
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::params::BACKGROUND;
use crate::mcp::tool::{Effect, Tool};
use crate::report;
use crate::report::trigger::{FireRow, TriggerRow};
use crate::trigger::{KEYS, Values};

const NAME: Param = Param::required("name", Shape::Text, "");

const fn text(name: &'static str, about: &'static str) -> Param {
    Param::optional(name, Shape::Text, about).or_camel_case()
}

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "triggers_list",
        description: "List the triggers, each with its state, next times and last fire. Free.",
        params: &[],
        effect: Effect::Reads,
        run: |Call { engine, caller, .. }| {
            let all = engine.triggers.list(caller);
            Ok(report::pretty(page::first_rows(
                caller,
                all.iter().map(|it| TriggerRow::of(it, 1)).collect(),
            )))
        },
    },
    Tool {
        name: "triggers_get",
        description: "Return a trigger with its latest 20 fires, the skipped and missed ones too. Free.",
        params: &[NAME],
        effect: Effect::Reads,
        run: |Call { engine, caller, args, .. }| {
            Ok(report::pretty(TriggerRow::of(
                &engine.triggers.get(caller, &args.text("name")?)?,
                usize::MAX,
            )))
        },
    },
    Tool {
        name: "triggers_save",
        description: "Save a trigger whole: a saved table, and one of cron, every, at or an on_ event. It does \
                      nothing until the user approves it with `roundtable allow`. Returns its next three times.",
        params: &[
            NAME,
            Param::required("table", Shape::Text, "run_table lists them"),
            text("topic", ""),
            Param::optional("set", Shape::List, "Each parameter=value"),
            text("cron", "Five fields"),
            text("every", "Such as 2h"),
            text("at", "Once: a time, or a span from now"),
            text("tz", "Such as Europe/Berlin; default: the server's"),
            text("on_signal", "The name that signals go to"),
            text("on_commit", "A branch"),
            text("on_quota", "A quota rule"),
            text("on_webhook", "The variable that holds its secret"),
            Param::optional(
                "budget_usd",
                Shape::Number,
                "For each fire; default: the table's, or 1",
            )
            .or_camel_case(),
            Param::optional("max_per_day", Shape::Number, "Default 24").or_camel_case(),
            Param::optional("notify", Shape::List, "Who gets each result; default: owner"),
            text("description", ""),
            text("timezone", "").unlisted(),
            text("budget", "").unlisted(),
            text("interval_seconds", "").unlisted(),
        ],
        effect: Effect::Discards,
        run: save,
    },
    Tool {
        name: "triggers_run",
        description: "Fire an approved trigger now, within its budget and daily cap. Returns {outcome, session_id, result}.",
        params: &[NAME, BACKGROUND],
        effect: Effect::Spends,
        run,
    },
    Tool {
        name: "triggers_delete",
        description: "Delete a trigger and stop its fire, if the user has asked for that. Its sessions stay.",
        params: &[NAME],
        effect: Effect::Discards,
        run: |Call { engine, caller, args, .. }| {
            Ok(format!("Deleted {}.", engine.triggers.delete(caller, &args.text("name")?)?))
        },
    },
];

fn save(call: &Call) -> Result<String> {
    let (Call { engine, caller, args, .. }, mut values) = (call, Values::default());
    for key in KEYS {
        let given = match key {
            "set" => super::tables::pairs(call, key)?,
            "notify" => args.list(key)?,
            "tz" => Vec::from_iter(args.word(key)?.or(args.word("timezone")?)),
            "budget" => Vec::from_iter(args.word("budget_usd")?.or(args.word(key)?)),
            "every" => Vec::from_iter(
                args.word(key)?.or(args.count("interval_seconds")?.map(|it| format!("{it}s"))),
            ),
            "max_per_day" => Vec::from_iter(args.count(key)?.map(|it| it.to_string())),
            _ => vec![args.text(key)?],
        };
        values.set(key, given);
    }
    Ok(report::pretty(TriggerRow::of(
        &engine.triggers.save(caller, &args.text("name")?, values)?,
        0,
    )))
}

fn run(Call { engine, caller, args, .. }: &Call) -> Result<String> {
    let firing = engine.triggers.run(caller, &args.text("name")?)?;
    if args.flag(BACKGROUND.name)? {
        let started = report::pretty(FireRow::of(&firing.fire));
        return firing.spawn().map(|()| started);
    }
    let mut fired = firing.finish()?;
    fired.text = page::head(&fired.text, page::RESULT_CHARS - 2000).into();
    Ok(report::pretty(FireRow::with_result(&fired)))
}
