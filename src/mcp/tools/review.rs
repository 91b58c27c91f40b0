//! The review of a change.

use crate::engine::{Error, Result, ReviewRequest, ReviewStart, Source, View};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::params::{
    BACKGROUND, BASE_URL, BUDGET, CREATE_TICKETS, EFFORT, FROM, MAX_TOKENS, MODEL, ORIGIN,
    PROVIDER, SCOPE, SEAT_TOOLS, TEMPERATURE, TITLE,
};
use crate::mcp::tool::{Effect, Tool};
use crate::report::review::ReviewResult;
use crate::session::Kind;
use crate::session::decide::Goal;

const ID: &str = "review_id";
/// What a result is kept to, as far as shorter texts can do it.
const USUAL_CHARS: usize = 4000;
const CUTS: [usize; 3] = [1000, 400, 200];

pub const TOOL: Tool = Tool {
    name: "roundtable_review",
    description: "Have several models review a change (default: all that is uncommitted). Quotes \
                  are checked and another model tries to refute each finding. Costs several calls \
                  a seat; a repeat is free. Returns {review_id, complete, findings}. Incomplete is \
                  no pass.",
    params: &[
        Param::optional("base", Shape::Text, "Commits since this branch"),
        Param::optional("uncommitted", Shape::Flag, "With base: those too"),
        Param::optional("staged", Shape::Flag, ""),
        Param::optional("commit", Shape::Text, ""),
        Param::optional("pr", Shape::Number, ""),
        Param::optional("diff", Shape::Text, "A unified diff"),
        Param::optional("agents", Shape::List, "CLI names or seats"),
        Param::optional("focus", Shape::Text, ""),
        Param::optional("verify", Shape::Flag, "Default true"),
        Param::optional("fresh", Shape::Flag, ""),
        Param::optional("min_answers", Shape::Number, ""),
        Param::optional(ID, Shape::Text, "Fetches or finishes that review"),
        Param::optional("dismiss", Shape::Text, "A finding's id, with reason"),
        Param::optional("reason", Shape::Text, ""),
        BUDGET,
        CREATE_TICKETS,
        BACKGROUND,
        FROM,
        Param::optional("timeout", Shape::Number, "").unlisted(),
        SEAT_TOOLS.unlisted(),
        SCOPE.unlisted(),
        TITLE.unlisted(),
        PROVIDER.unlisted(),
        MODEL.unlisted(),
        EFFORT.unlisted(),
        TEMPERATURE.unlisted(),
        MAX_TOKENS.unlisted(),
        BASE_URL.unlisted(),
        ORIGIN.unlisted(),
    ],
    effect: Effect::Spends,
    run,
};

fn run(call: &Call) -> Result<String> {
    let Call { engine, caller, args, .. } = call;
    if let Some(finding) = args.word("dismiss")? {
        let dismissed = engine.findings.dismiss(caller, &finding, &args.needed("reason")?)?;
        return Ok(format!("Dismissed {}. No later review reports it.", dismissed.finding));
    }
    let (min_answers, options) =
        (args.count("min_answers")?.unwrap_or(1) as usize, call.options()?);
    let terms = Terms { min_answers, creates_tickets: options.create_tickets };
    let start = if args.word(ID)?.is_some() {
        ReviewStart::Known(go_on(call)?.into())
    } else {
        let request = ReviewRequest {
            source: source(call)?,
            agents: args.list("agents")?,
            focus: args.text("focus")?,
            skips_verifying: args.optional_flag("verify")? == Some(false),
            is_fresh: args.flag("fresh")?,
            min_answers,
            timeout_seconds: args.number("timeout")?,
            options,
            models: call.models()?,
        };
        engine.runs.review(caller, &request)?
    };
    finish(call, start, terms)
}

/// What is done with a review once its seats have answered.
pub struct Terms {
    pub min_answers: usize,
    pub creates_tickets: bool,
}

pub fn finish(
    call: &Call,
    start: ReviewStart,
    Terms { min_answers, creates_tickets }: Terms,
) -> Result<String> {
    let Call { engine, caller, .. } = call;
    let view = match start {
        ReviewStart::Empty(left_out) => {
            let result = ReviewResult::empty(&left_out);
            caller.notify(result.closing_line());
            return fitted(call, result);
        }
        ReviewStart::Known(view) => *view,
        ReviewStart::Due(run) => call.drive_or_detach(*run)?.view,
    };
    if !view.session().coverage().is_some_and(|it| it.is_finished) {
        caller.notify(
            "For its findings, call again with its review_id once it is no longer running.",
        );
    } else if creates_tickets {
        engine.findings.create_tickets(caller, view.session())?;
    }
    let result =
        ReviewResult::of(view.session(), &engine.findings.dismissals(caller)?, min_answers);
    fitted(
        call,
        result.ok_or_else(|| {
            Error::Conflict(
                "It was forked before its change was taken. Fork it with `round` 0.".into(),
            )
        })?,
    )
}

fn go_on(call: &Call) -> Result<View> {
    let view = call.read(ID, &[Kind::Review])?;
    let session = view.session();
    if view.condition.busy
        || session.overview.ended
        || session.coverage().is_none_or(|it| it.is_finished)
    {
        return Ok(view);
    }
    let id = session.overview.id;
    drop(view);
    Ok(call
        .drive_or_detach(call.engine.runs.resume(
            &call.caller,
            id.into(),
            call.resume(Goal::Owed)?,
        )?)?
        .view)
}

fn source(Call { args, .. }: &Call) -> Result<Source> {
    let with_base =
        if args.flag("uncommitted")? { Source::BaseAndUncommitted } else { Source::Base };
    let named = [
        args.word("base")?.map(with_base),
        args.flag("staged")?.then_some(Source::Staged),
        args.word("commit")?.map(Source::Commit),
        args.count("pr")?.filter(|number| *number > 0).map(Source::PullRequest),
        Some(args.text("diff")?).filter(|diff| !diff.trim().is_empty()).map(Source::Diff),
    ];
    let mut named = named.into_iter().flatten();
    match (named.next(), named.next()) {
        (only, None) => Ok(only.unwrap_or_default()),
        _ => Err(Error::Invalid(
            "A review has one change. Give one of `base`, `staged`, `commit`, `pr` and `diff`."
                .into(),
        )),
    }
}

/// Texts are cut first, and the least findings go to a later page only if they must.
fn fitted(call: &Call, mut result: ReviewResult) -> Result<String> {
    let (from, total) = (call.from()?.min(result.findings.len()), result.findings.len());
    result.findings.drain(..from);
    let written = |result: &ReviewResult| serde_json::to_string(result).unwrap_or_default();
    for chars in CUTS {
        if written(&result).len() > USUAL_CHARS {
            result.shorten(chars);
            call.caller.notify("Long texts are cut. `roundtable review show` prints them whole.");
        }
    }
    while page::size(&written(&result)) > page::RESULT_CHARS && result.findings.len() > 1 {
        result.findings.pop();
    }
    let shown = from + result.findings.len();
    if shown < total {
        call.caller.notify(format!(
            "It has {total} findings. For the rest, call again with its review_id and from={shown}."
        ));
    }
    Ok(written(&result))
}
