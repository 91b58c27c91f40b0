//! Signals, and the inbox that they arrive in.

use super::memories::{COLLECTION, MEMORY_IDS, mark_sent, named_collection};
use crate::engine::Result;
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::params::WAIT;
use crate::mcp::tool::{Effect, Tool};
use crate::mcp::{inbox, page};
use crate::report;
use crate::report::inbox::{Acked, Joined, SignalReceipt};

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "agents_join",
        description: "Name this connection, such as backend or qa, so that it has its own \
                      inbox. Free. Returns {agent}.",
        params: &[Param::required("name", Shape::Text, "")],
        effect: Effect::Sets,
        run: join,
    },
    Tool {
        name: "signal",
        description: "A sticky note pointing at memories. Free. send returns {signal_id}; \
                      signal yourself to hand off to your next session. check removes nothing \
                      and returns your open {signals}, oldest first, and any that expired \
                      unacked. ack means closed, not done: ack an FYI on reading and work once \
                      finished; do not ack work that you defer or that is a peer's.",
        params: &[
            Param::required("action", Shape::OneOf(&["send", "check", "ack"]), ""),
            Param::optional(
                "recipient",
                Shape::Text,
                "Agent or persona name, user/agent, email, or owner",
            ),
            COLLECTION,
            MEMORY_IDS,
            Param::optional("signal_ids", Shape::List, "To ack"),
            Param::optional("expires_hours", Shape::Number, "Default 48"),
        ],
        effect: Effect::Sets,
        run: signal,
    },
    Tool {
        name: "inbox_wait",
        description: "Wait until a signal or mail is pending. Free. Returns what signal's check \
                      does, plus unread `messages`. Use it instead of checking in a loop.",
        params: &[WAIT],
        effect: Effect::Sets,
        run: wait,
    },
];

fn join(call: &Call) -> Result<String> {
    let actor = call.connection.join(&call.caller, &call.args.text("name")?)?;
    Ok(report::pretty(Joined { agent: &actor.agent, user: &actor.user }))
}

fn signal(call: &Call) -> Result<String> {
    let (inboxes, caller, args, only) =
        (&call.engine.inboxes, &call.caller, &call.args, named_collection(call)?);
    match args.choice("action")? {
        "send" => {
            let (recipient, memories) = (args.needed("recipient")?, args.list("memory_ids")?);
            let (collection, hours) = (only.unwrap_or_default(), args.number("expires_hours")?);
            let sent = inboxes.send_signal(caller, &collection, &recipient, &memories, hours)?;
            mark_sent(call, Some(&sent));
            Ok(report::pretty(SignalReceipt::of(&sent, &caller.actor)))
        }
        "ack" => {
            Ok(report::pretty(Acked::of(&inboxes.ack_signals(caller, &args.list("signal_ids")?)?)))
        }
        _ => {
            let inbox = inboxes.inbox(caller, only.as_ref())?;
            call.mark_told(inbox.signals.iter().chain(&inbox.expired).map(|item| item.signal.id));
            Ok(report::pretty(inbox::signals(caller, &inbox, page::RESULT_CHARS)))
        }
    }
}

fn wait(call: &Call) -> Result<String> {
    let inbox = call.engine.inboxes.await_inbox(&call.caller, call.patience()?)?;
    inbox::deliver(call, &call.caller, &inbox, |room| inbox::signals(&call.caller, &inbox, room))
}
