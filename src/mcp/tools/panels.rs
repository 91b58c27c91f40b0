//! One question to several models at once.

use crate::engine::{CliOptions, PanelRequest, Result, Run};
use crate::mcp::args::{Param, Shape, undescribed};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::params::{
    BACKGROUND, BASE_URL, BUDGET, CONTEXT, CREATE_TICKETS, DETAIL, EFFORT, FILES, MAX_TOKENS,
    MODEL, ORIGIN, PROVIDER, SCOPE, SEAT_TOOLS, TEMPERATURE, TICKET, TITLE,
};
use crate::mcp::tool::{Effect, Tool};
use crate::model::Provider;
use crate::report;
use crate::report::panel::PanelResult;
use crate::session::{Origin, Session};

const fn text(name: &'static str, about: &'static str) -> Param {
    Param::optional(name, Shape::Text, about)
}

pub const PARAMS: &[Param] = &[
    Param::required("prompt", Shape::Text, "").unless("panel_id"),
    FILES,
    CONTEXT,
    Param::optional("agents", Shape::List, "CLI names or seats"),
    text("panel_id", "Continues that panel"),
    Param::optional("synthesize", Shape::Flag, "One more call"),
    Param::optional("rank", Shape::Flag, "One more call each"),
    Param::optional("critique", Shape::Flag, "Each may revise; one more call each"),
    Param::optional("timeout", Shape::Number, "Seconds each; default 900"),
    text("gemini_model", ""),
    text("codex_model", ""),
    text("claude_model", ""),
    text("gemini_resume", ""),
    text("codex_resume", ""),
    text("claude_resume", ""),
    text("project_roles_dir", ""),
    EFFORT,
    TEMPERATURE,
    MAX_TOKENS,
    SCOPE,
    BUDGET,
    TICKET,
    CREATE_TICKETS,
    BACKGROUND,
    SEAT_TOOLS,
    TITLE,
    DETAIL,
    PROVIDER.unlisted(),
    MODEL.unlisted(),
    BASE_URL.unlisted(),
    ORIGIN.unlisted(),
];

/// Its description points to `roundtable_hivemind`, which explains the arguments.
const fn sibling(
    name: &'static str,
    description: &'static str,
    run: fn(&Call) -> Result<String>,
) -> Tool {
    const BARE: &[Param] = &undescribed::<{ PARAMS.len() }>(PARAMS);
    Tool { name, description, params: BARE, effect: Effect::Spends, run }
}

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "roundtable_hivemind",
        description: "Put one question to a panel in parallel (default: the gemini, codex and \
                      claude CLIs, read-only). Costs one call each. Returns each one's {response, \
                      status, session_id} and meta.panel_id. <cli>_resume takes a session_id. To \
                      have them talk to each other use start_collaboration.",
        params: PARAMS,
        effect: Effect::Spends,
        run: ask_plainly,
    },
    sibling(
        "roundtable_deepdive",
        "As roundtable_hivemind (arguments, cost, result), for a hard decision: planners give \
         conclusions, assumptions and alternatives.",
        |call| {
            ask(
                call,
                ["planner"; 3],
                "Reason this through in depth. State your conclusions, the assumptions behind \
                 them, the alternatives, and your confidence.",
            )
        },
    ),
    sibling(
        "roundtable_architect",
        "As roundtable_hivemind (arguments, cost, result), for an implementation plan: phases, \
         dependencies, risks and milestones.",
        |call| {
            ask(
                call,
                ["planner"; 3],
                "Write an implementation plan: its phases, the dependencies between them, the \
                 risks, and milestones that can be checked.",
            )
        },
    ),
    sibling(
        "roundtable_challenge",
        "As roundtable_hivemind (arguments, cost, result), for a critical review: each looks for \
         flaws, risks and weaknesses.",
        |call| {
            ask(
                call,
                ["codereviewer"; 3],
                "Review this as a critical opponent would. Find its flaws, risks and \
                 weaknesses, and say how each would show.",
            )
        },
    ),
    sibling(
        "roundtable_xray",
        "As roundtable_hivemind (arguments, cost, result), for several angles on `files`: gemini as \
         planner, codex as code reviewer, claude as engineer.",
        |call| ask(call, ["planner", "codereviewer", "default"], ""),
    ),
];

pub fn ask_plainly(call: &Call) -> Result<String> {
    ask(call, ["default"; 3], "")
}

/// `roles` are in the order of [`Provider::CLIS`]. The last also serves any other provider.
fn ask(call: &Call, roles: [&str; 3], guidance: &'static str) -> Result<String> {
    let args = &call.args;
    let options = |(cli, role): (Provider, &str)| {
        let (model, resume) =
            (args.word(&format!("{cli}_model"))?, args.word(&format!("{cli}_resume"))?);
        Ok((cli, CliOptions { role: Some(role.into()), model, resume, effort: None }))
    };
    let ask = PanelRequest {
        prompt: args.text("prompt")?,
        guidance,
        context: args.text(CONTEXT.name)?,
        files: args.paths(FILES.name)?,
        agents: args.list("agents")?,
        panel: args.word("panel_id")?,
        role: Some(roles[2].into()),
        clis: Provider::CLIS.into_iter().zip(roles).map(options).collect::<Result<_>>()?,
        timeout_seconds: args.number("timeout")?,
        critique: args.flag("critique")?,
        rank: args.flag("rank")?,
        synthesize: args.flag("synthesize")?,
        project_roles_folder: args.word("project_roles_dir")?,
        options: call.options()?,
        models: call.models()?,
        ..PanelRequest::default()
    };
    hear(call, call.engine.runs.ask_panel(&call.caller, &ask)?)
}

pub fn hear(call: &Call, run: Run) -> Result<String> {
    let outcome = call.drive_or_detach(run)?;
    if outcome.halt.is_some() {
        call.caller.notify(
            "The run ended early. To finish it, call again with its panel_id and an empty prompt.",
        );
    }
    Ok(call.in_detail(&outcome.view, || fitted(call, outcome.view.session())))
}

/// Shortens the longest texts until the result fits.
fn fitted(call: &Call, session: &Session) -> String {
    let mut result = PanelResult::of(session);
    let mut budget = page::RESULT_CHARS;
    loop {
        let text = report::pretty(&result);
        if page::size(&text) <= page::RESULT_CHARS || budget == 0 {
            return text;
        }
        budget = budget * 9 / 10;
        shorten(&mut result, budget);
        let question = page::pieces(session)
            .filter(|piece| matches!(piece.message.origin, Origin::Question(_)))
            .last();
        page::point_to_rest(&call.caller, session, question.map_or(0, |piece| piece.number + 1));
    }
}

fn shorten(result: &mut PanelResult, budget: usize) {
    /// Returns whether anything was cut off.
    fn cut(text: &mut &str, budget: usize) -> bool {
        let whole = text.len();
        *text = page::head(text, budget);
        text.len() < whole
    }
    for (_, panelist) in &mut result.panelists.0 {
        cut(&mut panelist.stderr, budget / 8);
        panelist.truncated |= cut(&mut panelist.response, budget);
    }
    let Some(meta) = &mut result.meta else { return };
    if let Some(synthesis) = &mut meta.synthesis {
        // It is what most callers want, so the answers give way first.
        meta.truncated |= cut(synthesis, (budget * 100).min(page::PIECE_CHARS));
    }
    if budget < 1000
        && let Some(ranking) = &mut meta.ranking
    {
        ranking.ballots.clear();
    }
}
