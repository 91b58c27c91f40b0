//! Mail between agents, and who is there to get it.

use serde_json::json;

use crate::collection::IdKind;
use crate::collection::event::Receipt;
use crate::engine::Result;
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::tool::{Effect, Tool};
use crate::mcp::{inbox, page};
use crate::report;

const ID: &str = "message_id";
const MESSAGE_ID: Param = Param::required(ID, Shape::Text, "");
const BODY: Param = Param::required("body", Shape::Text, "");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "agents_send",
        description: "Mail other agents; it waits for them across restarts. Free. Returns {message_id}. To answer a message use agents_reply.",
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
        description: "Return your unread {messages}, or one by id, and mark them read. Free. To wait for one use inbox_wait.",
        params: &[Param::optional(ID, Shape::Text, "")],
        effect: Effect::Appends,
        run: read,
    },
    Tool {
        name: "agents_reply",
        description: "Answer a message's sender. Free. Returns {message_id}. Never reply only to thank or confirm: use agents_ack.",
        params: &[MESSAGE_ID, BODY],
        effect: Effect::Appends,
        run: |call| {
            let id = call.engine.inboxes.reply_to_mail(
                &call.caller,
                &call.args.text(ID)?,
                &call.args.text("body")?,
            )?;
            Ok(report::pretty(json!({"message_id": IdKind::Message.show(id)})))
        },
    },
    Tool {
        name: "agents_ack",
        description: "Accept a message (you take it on) or reject it. Free, and wakes nobody. Returns its status.",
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
        description: "Return, for each recipient of a message: queued, read, accepted, rejected or replied. Free.",
        params: &[MESSAGE_ID],
        effect: Effect::Reads,
        run: status,
    },
    Tool {
        name: "agents_report_status",
        description: "Say what you are doing, for agents_list_live. Free, and wakes nobody. Returns the status.",
        params: &[
            Param::required("status", Shape::Text, "Such as idle, busy, blocked"),
            Param::optional("note", Shape::Text, ""),
        ],
        effect: Effect::Sets,
        run: |call| {
            let (status, note) = (call.args.text("status")?, call.args.word("note")?);
            call.engine.inboxes.report_status(&call.caller, &status, note.as_deref())?;
            Ok(report::pretty(json!({"agent": call.caller.actor.agent, "status": status})))
        },
    },
    Tool {
        name: "agents_list_live",
        description: "Return the {agents} connected now, in any process, with their status and unread mail. Free.",
        params: &[],
        effect: Effect::Reads,
        run: list_live,
    },
    Tool {
        name: "notify_user",
        description: "Alert your user, who may be away, in their inbox and by push if set up. At most 300 characters, once a minute. Returns {message_id, pushed}.",
        params: &[Param::required("message", Shape::Text, "")],
        effect: Effect::Spends,
        run: |call| {
            let (id, pushed) =
                call.engine.inboxes.notify_user(&call.caller, &call.args.text("message")?)?;
            Ok(report::pretty(json!({"message_id": IdKind::Message.show(id), "pushed": pushed})))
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
    let to: Vec<String> = to.iter().map(|address| address.as_seen_by(&call.caller.actor)).collect();
    Ok(report::pretty(json!({"message_id": IdKind::Message.show(id), "to": to})))
}

fn read(call: &Call) -> Result<String> {
    let mail = match call.args.word(ID)? {
        Some(id) => vec![call.engine.inboxes.mail(&call.caller, &id)?],
        None => call.engine.inboxes.inbox(&call.caller, None)?.mail,
    };
    let (rows, ids) = inbox::messages(&call.caller, &mail, page::RESULT_CHARS);
    call.engine.inboxes.mark_read(&call.caller, &ids)?;
    call.connection.mark_told(mail.iter().map(|mail| mail.id));
    Ok(report::pretty(json!({"messages": rows})))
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
    let recipients = mail.copies.iter().map(|copy| {
        let name = copy.recipient.as_seen_by(&call.caller.actor);
        report::object(json!({"recipient": name, "status": copy.receipt, "reason": copy.reason, "at": copy.at}))
    });
    Ok(report::pretty(
        json!({"message_id": IdKind::Message.show(mail.id), "recipients": page::first_rows(&call.caller, recipients.collect())}),
    ))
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
        rows.push(report::object(json!({
            "name": present.actor.as_seen_by(&call.caller.actor),
            "client": present.client,
            "since": present.since,
            "you": (*present == own).then_some(true),
            "status": status.as_ref().map(|(_, reported)| &reported.status),
            "note": status.as_ref().and_then(|(_, reported)| reported.note.as_ref()),
            "unread": call.engine.inboxes.unread_of(&call.caller, &present.actor)?,
        })));
    }
    Ok(report::pretty(json!({"agents": page::first_rows(&call.caller, rows)})))
}
