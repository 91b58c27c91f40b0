//! `inbox` and `signal`: how a person or a script takes part.

use std::collections::HashSet;
use std::time::Duration;

use clap::{Args, Subcommand};

use super::Shell;
use super::narrator::Narrator;
use super::terminal::{ALERT, BOLD, DIM, tell};
use crate::base::text;
use crate::cli::{Actor, OWNER};
use crate::collection::{IdKind, Name};
use crate::engine::{Inbox, InboxSignal, NewMemory, Result};
use crate::os;
use crate::report::inbox::{Acked, InboxContents, MailRow, SignalReceipt, SignalRow};

#[derive(Debug, Args)]
pub struct InboxArgs {
    /// Include acked and expired signals, and mail that has been read
    #[arg(long)]
    all: bool,
    /// Stay, and print what arrives
    #[arg(long, short)]
    follow: bool,
    /// For a Claude Code hook: print only what is new, and else nothing
    #[arg(long, conflicts_with_all = ["all", "follow"])]
    hook: bool,
    /// For a hook that wakes an idle window: wait for news, then print one line. Needs
    /// ROUNDTABLE_WAKE=1
    #[arg(long, conflicts_with_all = ["all", "follow", "hook"])]
    wake: bool,
}

#[derive(Debug, Subcommand)]
pub enum SignalCommand {
    /// Signal someone with a new memory, or with earlier ones
    #[command(
        after_help = "Example:\n  roundtable signal send qa \"The login fix is ready to test\""
    )]
    Send {
        /// An agent or persona, user/agent, an email address or `owner`
        recipient: String,
        /// The text of a new memory
        #[arg(required_unless_present = "memory_ids", conflicts_with = "memory_ids")]
        text: Option<String>,
        /// Point at these memories instead
        #[arg(long, alias = "memory", value_delimiter = ',', value_name = "A,B")]
        memory_ids: Vec<String>,
        #[arg(long, default_value = "project", value_name = "NAME")]
        collection: Name,
        /// [default: 48]
        #[arg(long, value_name = "HOURS", value_parser = super::args::positive)]
        expires_hours: Option<f64>,
    },
    /// Close signals, and mark messages as read
    #[command(after_help = "Example:\n  roundtable signal ack sig-01kd9z3v5e8w2y4x6t7r9q0pnm")]
    Ack {
        #[arg(required = true, value_delimiter = ',')]
        ids: Vec<String>,
    },
}

impl Shell {
    /// Here `--agent` may be any address.
    fn act_for_named_user(&mut self) {
        let given = self.caller.actor.agent.clone();
        let Actor { user, agent } = &mut self.caller.actor;
        if let Some((named_user, named_agent)) = given.split_once('/') {
            (*user, *agent) = (named_user.into(), named_agent.into());
        } else if given.contains('@') {
            (*user, *agent) = (given, OWNER.into());
        }
    }

    pub fn signal(&mut self, command: SignalCommand) -> Result<()> {
        self.act_for_named_user();
        let (engine, caller) = (&self.engine, &self.caller);
        match command {
            SignalCommand::Send { recipient, text, memory_ids, collection, expires_hours } => {
                let sent = match text {
                    None => Some(engine.inboxes.send_signal(
                        caller,
                        &collection,
                        &recipient,
                        &memory_ids,
                        expires_hours,
                    )?),
                    Some(content) => {
                        let new = NewMemory {
                            content,
                            collection,
                            signal: Some(recipient),
                            expires_hours,
                            ..NewMemory::default()
                        };
                        engine.inboxes.add_memory(caller, new)?.1
                    }
                };
                let Some(sent) = sent else { return Ok(()) };
                let receipt = SignalReceipt::of(&sent, &caller.actor);
                self.answer_with(receipt, &IdKind::Signal.show(sent.signal.id));
            }
            SignalCommand::Ack { ids } => {
                let delivered = engine.inboxes.ack(caller, &ids)?;
                self.answer_with(Acked::of(&delivered), &format!("Acked {}.", ids.join(", ")));
            }
        }
        Ok(())
    }

    pub fn inbox(&mut self, args: &InboxArgs) -> Result<()> {
        self.act_for_named_user();
        if args.hook {
            return self.hook();
        }
        if args.wake {
            return self.wake();
        }
        let inboxes = &self.engine.inboxes;
        let mut inbox = if args.all {
            inboxes.inbox_with_history(&self.caller)?
        } else {
            inboxes.inbox(&self.caller, None)?
        };
        let is_all_closed = args.all && inbox.signals.is_empty() && inbox.expired.is_empty();
        if args.all {
            inbox.signals.extend(inbox.expired.iter().cloned().chain(inbox.acked.drain(..)));
            inbox.signals.sort_by_key(|item| (item.signal.sent_at, item.signal.id));
        }
        if args.follow {
            return self.follow(inbox);
        }
        if self.json {
            self.out.json(InboxContents::of(&inbox, &self.caller.actor));
            return Ok(());
        }
        self.print_inbox(&inbox);
        tell(&match inbox.is_empty() {
            true => format!("Nothing is waiting for {}.", self.caller.actor.agent),
            false if is_all_closed => "No signal is open.".into(),
            false => format!(
                "Close one with: roundtable signal ack ID{}",
                self.named_agent
                    .as_ref()
                    .map(|agent| format!(" --agent {agent}"))
                    .unwrap_or_default()
            ),
        });
        if !args.all && !inbox.expired.is_empty() {
            tell(&format!(
                "{} expired unacked; --all shows them.",
                text::counted(inbox.expired.len(), "signal")
            ));
        }
        Ok(())
    }

    fn follow(&mut self, first: Inbox) -> Result<()> {
        let (mut shown, mut next) = (HashSet::new(), Some(first));
        while let Some(inbox) = next {
            shown.extend(inbox.pending());
            self.print_inbox(&inbox);
            self.flush_notices();
            next = self.engine.logs.await_change(
                &self.caller,
                Duration::from_hours(24 * 3650),
                || {
                    let mut inbox = self.engine.inboxes.inbox(&self.caller, None)?;
                    inbox.retain(|id| !shown.contains(&id));
                    Ok((!inbox.is_empty()).then_some(inbox))
                },
            )?;
        }
        Ok(())
    }

    /// With `--json`, one line for each item.
    fn print_inbox(&mut self, inbox: &Inbox) {
        let reader = self.caller.actor.clone();
        if self.json {
            for item in &inbox.signals {
                self.out.json_line(SignalRow::of(item, &reader));
            }
            for mail in &inbox.mail {
                self.out.json_line(MailRow::of(mail, &reader));
            }
            return;
        }
        for item @ InboxSignal { collection, signal, .. } in &inbox.signals {
            let state = match signal.delivered_at {
                Some(at) => format!(" · acked {}", at.to_minute()),
                None if signal.expires_at <= os::now() => " · expired".into(),
                None => String::new(),
            };
            let facts = format!(
                "{} · {} · {collection}",
                IdKind::Signal.show(signal.id),
                signal.sent_at.to_minute()
            );
            self.print_item(
                &signal.sender.as_seen_by(&reader),
                &facts,
                &state,
                &self.engine.inboxes.text_of(&self.caller, item),
            );
        }
        for mail in &inbox.mail {
            let facts = format!("{} · {}", IdKind::Message.show(mail.id), mail.sent_at.to_minute());
            self.print_item(
                &mail.sender.as_seen_by(&reader),
                &facts,
                "",
                format!("{}\n{}", mail.subject, mail.body).trim_start(),
            );
        }
    }

    fn print_item(&mut self, sender: &str, facts: &str, state: &str, text: &str) {
        self.out.put(BOLD, &text::one_line(sender, 200));
        self.out.put(DIM, &format!(" {facts}"));
        self.out.line(ALERT, state);
        Narrator::from_the_start().indented(&mut self.out, &format!("{}\n\n", text.trim_end()));
    }
}
