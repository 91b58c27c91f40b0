//! Tickets.

use crate::engine::{Result, TicketChange, TicketFields};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::params::FROM;
use crate::mcp::tool::{Effect, Tool};
use crate::report;
use crate::report::List;
use crate::report::workspace::{ChangedTicket, NoTicket, TicketDetails, TicketRow};
use crate::workspace::backlog::{Backlog, Status, Ticket};

const fn text(name: &'static str) -> Param {
    Param::optional(name, Shape::Text, "")
}

const ID: Param = Param::required("ticket_id", Shape::Text, "");
const BLOCKER: Param = Param::required("blocked_by", Shape::Text, "A ticket's id");
const STATUS: Param = Param::optional("status", Shape::OneOf(&Status::NAMES), "");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "backlog_list",
        description: "List {tickets}, the most urgent first. Free. For one's text use backlog_get.",
        params: &[STATUS, text("assignee"), FROM],
        effect: Effect::Reads,
        run: |call| list(call, &call.engine.tickets.backlog(&call.caller)?),
    },
    Tool {
        name: "backlog_get",
        description: "Return a ticket with its description and comments. Free.",
        params: &[ID, FROM],
        effect: Effect::Reads,
        run: |call| {
            let backlog = call.engine.tickets.backlog(&call.caller)?;
            whole(call, &backlog, backlog.find(&call.args.text(ID.name)?)?)
        },
    },
    Tool {
        name: "backlog_create",
        description: "Add a ticket, and signal its assignee. With a reviewer it closes only \
                      through backlog_review. Returns {ticket_id}.",
        params: &[
            Param::required("title", Shape::Text, ""),
            text("description"),
            text("assignee"),
            text("reviewer"),
            text("team").listed_with("teams"),
            text("team_id").or_camel_case().unlisted(),
        ],
        effect: Effect::Appends,
        run: |call| {
            Ok(report::pretty(ChangedTicket::of(
                &call.engine.tickets.create_ticket(&call.caller, fields(call)?)?,
                &call.caller.actor,
            )))
        },
    },
    Tool {
        name: "backlog_update",
        description: "Change a ticket; an empty assignee or reviewer removes it. Returns it, \
                      with description_room. To add a remark use backlog_comment.",
        params: &[
            ID,
            text("title"),
            text("description"),
            text("description_append"),
            text("assignee"),
            text("reviewer"),
            text("team").listed_with("teams"),
            text("team_id").or_camel_case().unlisted(),
            STATUS,
        ],
        effect: Effect::Appends,
        run: |call| change(call, TicketChange::Update(fields(call)?)),
    },
    Tool {
        name: "backlog_delete",
        description: "Delete a ticket. It needs the user's request, naming that ticket. \
                      Finished work is set to done instead. Returns {deleted}.",
        params: &[ID],
        effect: Effect::Discards,
        run: |call| change(call, TicketChange::Delete),
    },
    Tool {
        name: "backlog_reorder",
        description: "Move these tickets to the top, in this order. Returns {tickets}.",
        params: &[Param::required("ticket_ids", Shape::List, "")],
        effect: Effect::Sets,
        run: |call| {
            list(
                call,
                &call
                    .engine
                    .tickets
                    .reorder_backlog(&call.caller, &call.args.list("ticket_ids")?)?,
            )
        },
    },
    Tool {
        name: "backlog_comment",
        description: "Add a comment to a ticket; it signals nobody. Returns the ticket.",
        params: &[ID, Param::required("text", Shape::Text, "")],
        effect: Effect::Appends,
        run: |call| change(call, TicketChange::Comment(call.args.text("text")?)),
    },
    Tool {
        name: "backlog_link",
        description: "Make a ticket wait until another is done. A cycle is refused. Returns the \
                      ticket.",
        params: &[ID, BLOCKER],
        effect: Effect::Sets,
        run: |call| change(call, TicketChange::Link(call.args.text(BLOCKER.name)?)),
    },
    Tool {
        name: "backlog_unlink",
        description: "Undo a backlog_link. Returns the ticket.",
        params: &[ID, BLOCKER],
        effect: Effect::Sets,
        run: |call| change(call, TicketChange::Unlink(call.args.text(BLOCKER.name)?)),
    },
    Tool {
        name: "backlog_start_next",
        description: "Claim the first ready ticket that is yours or nobody's; no other agent \
                      gets it. Returns it; ticket_id is null if none is ready.",
        params: &[],
        effect: Effect::Appends,
        run: start_next,
    },
    Tool {
        name: "backlog_submit_for_review",
        description: "Hand in your ticket, and signal its reviewer. Returns the ticket.",
        params: &[ID],
        effect: Effect::Sets,
        run: |call| change(call, TicketChange::Submit),
    },
    Tool {
        name: "backlog_review",
        description: "As its reviewer, close a ticket or send it back to its assignee. Returns \
                      the ticket.",
        params: &[ID, Param::required("approve", Shape::Flag, ""), text("note")],
        effect: Effect::Appends,
        run: |call| {
            change(
                call,
                TicketChange::Review {
                    approved: call.args.flag("approve")?,
                    note: call.args.text("note")?,
                },
            )
        },
    },
];

fn fields(Call { args, .. }: &Call) -> Result<TicketFields> {
    Ok(TicketFields {
        title: args.optional_text("title")?,
        description: args.optional_text("description")?,
        append: args.word("description_append")?,
        assignee: args.optional_text("assignee")?,
        reviewer: args.optional_text("reviewer")?,
        team: args.optional_text("team")?.or(args.optional_text("team_id")?),
        status: args.parsed("status")?,
    })
}

fn change(call: &Call, change: TicketChange) -> Result<String> {
    Ok(report::pretty(ChangedTicket::of(
        &call.engine.tickets.change_ticket(&call.caller, &call.args.text(ID.name)?, change)?,
        &call.caller.actor,
    )))
}

fn list(call: &Call, backlog: &Backlog) -> Result<String> {
    let (status, assignee) = (call.args.parsed("status")?, call.args.word("assignee")?);
    let rows = backlog
        .select(status, assignee.as_deref())
        .map(|ticket| TicketRow::of(backlog, ticket, &call.caller.actor));
    Ok(page::under(
        &call.caller,
        rows,
        call.from()?,
        "For more tickets, call backlog_list",
        List::Tickets,
    ))
}

fn whole(call: &Call, backlog: &Backlog, ticket: &Ticket) -> Result<String> {
    let mut details = TicketDetails::of(backlog, ticket, &call.caller.actor);
    let (all, more) =
        (std::mem::take(&mut details.comments), "For more comments, call backlog_get");
    Ok(page::under(&call.caller, all, call.from()?, more, |comments| TicketDetails {
        comments,
        ..details.clone()
    }))
}

fn start_next(call: &Call) -> Result<String> {
    let (backlog, claimed) = call.engine.tickets.start_next_ticket(&call.caller)?;
    claimed.and_then(|id| backlog.get(id)).map_or_else(
        || Ok(report::pretty(NoTicket::default())),
        |ticket| whole(call, &backlog, ticket),
    )
}
