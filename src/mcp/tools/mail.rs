//! Mail between agents, and who is there to get it.

use crate::collection::event::Receipt;
use crate::engine::Result;
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::tool::{Effect, Tool};
use crate::mcp::{inbox, page};
use crate::report;
use crate::report::List;
use crate::report::inbox::{AgentStatus, LiveAgent, MailPosted, MailStatus};

const ID: &str = "message_id";
const MESSAGE_ID: Param = Param::required(ID, Shape::Text, "");
const BODY: Param = Param::required("body", Shape::Text, "");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "agents_send",
        description: "Mail other agents; it waits for them across restarts. Free. Returns \
                      {message_id}. To answer a message use agents_reply.",
        params: &[
            Param::required("to", Shape::List, "Names, or * for all"),
            Param::optional("subject", Shape::Text, ""),
            BODY,
        ],
        effect: Effect::Appends,
        run: send,
    },
    Tool {
        name: "agents_read_inbox",
        description: "Return your unread {messages}, or one by id, and mark them read. Free. To \
                      wait for one use inbox_wait.",
        params: &[Param::optional(ID, Shape::Text, "")],
        effect: Effect::Appends,
        run: read,
    },
    Tool {
        name: "agents_reply",
        description: "Answer a message's sender. Free. Returns {message_id}. Never reply only \
                      to thank or confirm: use agents_ack.",
        params: &[MESSAGE_ID, BODY],
        effect: Effect::Appends,
        run: |call| {
            let id = call.engine.inboxes.reply_to_mail(
                &call.caller,
                &call.args.text(ID)?,
                &call.args.text("body")?,
            )?;
            Ok(report::pretty(MailPosted::of(id)))
        },
    },
    Tool {
        name: "agents_ack",
        description: "Accept a message (you take it on) or reject it. Free, and wakes nobody. \
                      Returns its status.",
        params: &[
            MESSAGE_ID,
            Param::optional("accept", Shape::Flag, "Default true"),
            Param::optional("reason", Shape::Text, ""),
        ],
        effect: Effect::Sets,
        run: ack,
    },
    Tool {
        name: "agents_message_status",
        description: "Return, for each recipient of a message: queued, read, accepted, rejected \
                      or replied. Free.",
        params: &[MESSAGE_ID],
        effect: Effect::Reads,
        run: status,
    },
    Tool {
        name: "agents_report_status",
        description: "Say what you are doing, for agents_list_live. Free, and wakes nobody. \
                      Returns the status.",
        params: &[
            Param::required("status", Shape::Text, "Such as idle, busy, blocked"),
            Param::optional("note", Shape::Text, ""),
        ],
        effect: Effect::Sets,
        run: |call| {
            let (status, note) = (call.args.text("status")?, call.args.word("note")?);
            call.engine.inboxes.report_status(&call.caller, &status, note.as_deref())?;
            Ok(report::pretty(AgentStatus { agent: &call.caller.actor.agent, status: &status }))
        },
    },
    Tool {
        name: "agents_list_live",
        description: "Return the {agents} connected now, in any process, with their status and \
                      unread mail. Free.",
        params: &[],
        effect: Effect::Reads,
        run: list_live,
    },
    Tool {
        name: "notify_user",
        description: "Alert your user, who may be away, in their inbox and by push if set up. \
                      At most 300 characters, once a minute. Returns {message_id, pushed}.",
        params: &[Param::required("message", Shape::Text, "")],
        effect: Effect::Spends,
        run: |call| {
            let (id, pushed) =
                call.engine.inboxes.notify_user(&call.caller, &call.args.text("message")?)?;
            let mut result = MailPosted::of(id);
            result.pushed = Some(pushed);
            Ok(report::pretty(result))
        },
    },
];

fn send(call: &Call) -> Result<String> {
    let args = &call.args;
    let (id, to) = call.engine.inboxes.send_mail(
        &call.caller,
        &args.list("to")?,
        &args.text("subject")?,
        &args.text("body")?,
    )?;
    Ok(report::pretty(MailPosted::to(id, &to, &call.caller.actor)))
}

fn read(call: &Call) -> Result<String> {
    let mail = match call.args.word(ID)? {
        Some(id) => vec![call.engine.inboxes.mail(&call.caller, &id)?],
        None => call.engine.inboxes.inbox(&call.caller, None)?.mail,
    };
    let (rows, ids) = inbox::messages(&call.caller, &mail, page::RESULT_CHARS);
    call.engine.inboxes.mark_read(&call.caller, &ids)?;
    call.mark_told(mail.iter().map(|mail| mail.id));
    Ok(report::pretty(List::Messages(rows)))
}

fn ack(call: &Call) -> Result<String> {
    let receipt = if call.args.optional_flag("accept")?.unwrap_or(true) {
        Receipt::Accepted
    } else {
        Receipt::Rejected
    };
    call.engine.inboxes.answer_mail(
        &call.caller,
        &call.args.text(ID)?,
        receipt,
        call.args.word("reason")?.as_deref(),
    )?;
    status(call)
}

fn status(call: &Call) -> Result<String> {
    let mail = call.engine.inboxes.mail(&call.caller, &call.args.text(ID)?)?;
    let mut status = MailStatus::of(&mail, &call.caller.actor);
    status.recipients = page::first_rows(&call.caller, status.recipients);
    Ok(report::pretty(status))
}

fn list_live(call: &Call) -> Result<String> {
    let (mut all, own) = (call.engine.inboxes.present(), call.connection.as_present());
    if !all.contains(&own) {
        all.push(own.clone());
    }
    let mut rows = Vec::new();
    for present in &all {
        let status = call
            .engine
            .inboxes
            .status_of(&call.caller, &present.actor)?
            .filter(|(at, _)| *at >= present.since);
        let (status, note) = status.map(|(_, reported)| (reported.status, reported.note)).unzip();
        rows.push(LiveAgent {
            name: present.actor.as_seen_by(&call.caller.actor),
            client: &present.client,
            since: present.since,
            you: *present == own,
            status,
            note: note.flatten(),
            unread: call.engine.inboxes.unread_of(&call.caller, &present.actor)?,
        });
    }
    Ok(report::pretty(List::Agents(page::first_rows(&call.caller, rows))))
}
