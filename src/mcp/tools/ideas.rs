//! Ideas, and what a ticket has beside its workflow.

use crate::engine::{Result, TicketChange, TicketFields};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::params::FROM;
use crate::mcp::tool::{Effect, Tool};
use crate::report::workspace::{ChangedTicket, IdeaRow, TicketDetails};
use crate::report::{self, List};
use crate::workspace::backlog::Backlog;
use crate::workspace::ideas;

const TICKET: Param = Param::required("ticket_id", Shape::Text, "").or_camel_case();
const TITLE: Param = Param::optional("title", Shape::Text, "");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "ideas_add",
        description: "Keep what is worth keeping but is no ticket yet, such as a debate's dissent. Free. Returns {idea_id}.",
        params: &[
            Param::required("text", Shape::Text, "Lead with a one-line summary"),
            Param::optional("session_id", Shape::Text, "Where it comes from").or_camel_case(),
        ],
        effect: Effect::Appends,
        run: |call @ Call { engine, caller, args, .. }| {
            let from =
                args.word("session_id")?.map(|_| call.read("session_id", &[])).transpose()?;
            let id = engine.tickets.add_idea(
                caller,
                &args.text("text")?,
                from.map(|view| view.session().overview.id),
            )?;
            Ok(report::pretty(serde_json::json!({"idea_id": ideas::show_id(id)})))
        },
    },
    Tool {
        name: "ideas_list",
        description: "List {ideas}, the newest first. One that was promoted has a ticket_id. Free.",
        params: &[FROM],
        effect: Effect::Reads,
        run: |call @ Call { engine, caller, .. }| {
            let ideas = engine.tickets.ideas(caller)?;
            Ok(page::under(
                caller,
                ideas.iter().map(|it| IdeaRow::of(it, &caller.actor)),
                call.from()?,
                "For more ideas, call ideas_list",
                List::Ideas,
            ))
        },
    },
    Tool {
        name: "ideas_promote",
        description: "Make an idea into a ticket that links back to it, once. Returns the ticket.",
        params: &[
            Param::required("idea_id", Shape::Text, "").or_camel_case(),
            TITLE,
            Param::optional("assignee", Shape::Text, ""),
        ],
        effect: Effect::Sets,
        run: |call @ Call { engine, caller, args, .. }| {
            let fields = TicketFields {
                title: args.word(TITLE.name)?,
                assignee: args.word("assignee")?,
                ..TicketFields::default()
            };
            row(call, engine.tickets.promote_idea(caller, &args.text("idea_id")?, fields))
        },
    },
    Tool {
        name: "backlog_comments",
        description: "Return a ticket's {comments}, the oldest first. Free. To add one use backlog_comment.",
        params: &[TICKET, FROM],
        effect: Effect::Reads,
        run: |call @ Call { engine, caller, args, .. }| {
            let backlog = engine.tickets.backlog(caller)?;
            let details =
                TicketDetails::of(&backlog, backlog.find(&args.text(TICKET.name)?)?, &caller.actor);
            Ok(page::under(
                caller,
                details.comments,
                call.from()?,
                "For more comments, call backlog_comments",
                List::Comments,
            ))
        },
    },
    Tool {
        name: "backlog_notify_done",
        description: "Signal the creator of a ticket that is done, and say so on it. Returns the ticket.",
        params: &[TICKET, Param::optional("message", Shape::Text, "")],
        effect: Effect::Sets,
        run: |call @ Call { engine, caller, args, .. }| {
            row(
                call,
                engine.tickets.change_ticket(
                    caller,
                    &args.text(TICKET.name)?,
                    TicketChange::NotifyDone(args.text("message")?),
                ),
            )
        },
    },
    Tool {
        name: "backlog_publish_mockup",
        description: "Attach an image, or an HTML page that needs no other file, to a ticket. The dashboard shows it. Returns the ticket.",
        params: &[TICKET, Param::required("path", Shape::Text, "A file in the project"), TITLE],
        effect: Effect::Sets,
        run: |call @ Call { engine, caller, args, .. }| {
            row(
                call,
                engine.tickets.publish_mockup(
                    caller,
                    &args.text(TICKET.name)?,
                    &args.text("path")?,
                    args.word(TITLE.name)?.as_deref(),
                ),
            )
        },
    },
];

fn row(call: &Call, changed: Result<(Backlog, ulid::Ulid)>) -> Result<String> {
    Ok(report::pretty(ChangedTicket::of(&changed?, &call.caller.actor)))
}
