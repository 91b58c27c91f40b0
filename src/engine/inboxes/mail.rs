//! Mail between agents, and to their person. It lives in the collection `project`.

use ulid::Ulid;

use super::Inboxes;
use crate::base::identity::{Address, OWNER};
use crate::base::limits;
use crate::collection::event::{MailSent, Receipt, StatusReported};
use crate::collection::mail::{Mail, reply_subject};
use crate::collection::{IdKind, Name};
use crate::engine::admit::Admit;
use crate::engine::{Caller, Error, Result};
use crate::projection::Need;

const EVERYONE: &str = "*";

impl Inboxes {
    pub fn send_mail(
        &self,
        caller: &Caller,
        to: &[String],
        subject: &str,
        body: &str,
    ) -> Result<(Ulid, Vec<Address>)> {
        limits::RECIPIENTS.check("`to`", to.len())?;
        let mut recipients: Vec<Address> = Vec::new();
        for name in to {
            let meant = if name == EVERYONE {
                self.other_agents(caller)?
            } else {
                vec![self.address(caller, name)?]
            };
            for address in meant {
                let is_covered = recipients.iter().any(|known| {
                    *known == address
                        || (known.overlaps(&address) && matches!(known, Address::Agent(_)))
                });
                if !is_covered {
                    recipients.push(address);
                }
            }
        }
        limits::RECIPIENTS.check("`to`", recipients.len())?;
        if recipients.is_empty() {
            return Err(Error::Invalid(
                "There is nobody to send it to: no other agent has been here. Name a recipient \
                 in `to`."
                    .into(),
            ));
        }
        recipients
            .iter()
            .try_for_each(|recipient| self.workspace.check_messaging(caller, recipient))?;
        let subject = self.config.admit("The subject", subject.trim(), limits::NAME)?;
        let id =
            self.post(caller, MailSent { to: recipients.clone(), subject, ..self.letter(body)? })?;
        for recipient in &recipients {
            self.warn_if_unknown(caller, &Name::project(), recipient);
        }
        Ok((id, recipients))
    }

    /// Every agent that is connected or has written, but no person and not the caller.
    fn other_agents(&self, caller: &Caller) -> Result<Vec<Address>> {
        let mut known = self.look_in(caller, &Name::project(), Need::OPEN, |request| {
            request.collection.writers.clone()
        })?;
        known.extend(self.present().into_iter().map(|present| present.actor.address()));
        Ok(known
            .into_iter()
            .filter(|it| *it != caller.actor.address() && it.agent() != Some(OWNER))
            .collect())
    }

    fn letter(&self, body: &str) -> Result<MailSent> {
        limits::MAIL
            .check("The body", serde_json::Value::from(body).to_string().len() - "\"\"".len())?;
        let body = self.config.admit_message("The body", body)?;
        Ok(MailSent {
            to: Vec::new(),
            subject: String::new(),
            body,
            reply_to: None,
            notification: false,
        })
    }

    fn post(&self, caller: &Caller, mut sent: MailSent) -> Result<Ulid> {
        let original = sent.reply_to;
        self.write_in(caller, &Name::project(), Need::Open(original.as_slice()), |request| {
            let (mailbox, mut events) = (&request.collection.mailbox, Vec::new());
            if let Some(original) = sent.reply_to {
                let original = mailbox.find(request.reader, original)?;
                events = original.answer(request.reader, Receipt::Replied, None)?;
                (sent.to, sent.subject) =
                    (vec![original.sender.address()], reply_subject(&original.subject));
            }
            mailbox.admit(&caller.actor, &sent, request.now)?;
            let id = self.logs.new_id();
            Ok((
                std::iter::once((id, sent.clone().into()))
                    .chain(self.logs.with_new_ids(events))
                    .collect(),
                id,
            ))
        })
    }

    pub fn reply_to_mail(&self, caller: &Caller, id: &str, body: &str) -> Result<Ulid> {
        self.workspace.check_messaging(caller, &self.mail(caller, id)?.sender.address())?;
        self.post(
            caller,
            MailSent { reply_to: Some(IdKind::Message.parse(id)?), ..self.letter(body)? },
        )
    }

    /// For its sender or a recipient. It gives no receipt.
    pub fn mail(&self, caller: &Caller, id: &str) -> Result<Mail> {
        let id = IdKind::Message.parse(id)?;
        Ok(self.look_in(caller, &Name::project(), Need::Open(&[id]), |request| {
            request.collection.mailbox.find(request.reader, id).cloned()
        })??)
    }

    /// How much mail waits for someone, which anyone who may write to them may know.
    pub fn unread_of(
        &self,
        caller: &Caller,
        actor: &crate::base::identity::Actor,
    ) -> Result<usize> {
        self.look_in(caller, &Name::project(), Need::OPEN, |request| {
            self.access
                .as_reader(actor, |reader| request.collection.mailbox.unread_by(reader).count())
        })
    }

    /// A viewer reads without giving a receipt.
    pub fn mark_read(&self, caller: &Caller, ids: &[Ulid]) -> Result<()> {
        if caller.require(crate::token::Role::Editor).is_err() {
            return Ok(());
        }
        self.write_in(caller, &Name::project(), Need::Open(ids), |request| {
            let read = ids.iter().map(|id| {
                Ok(request.collection.mailbox.find(request.reader, *id)?.read_by(request.reader))
            });
            Ok((self.logs.with_new_ids(read.collect::<Result<Vec<_>>>()?.concat()), ()))
        })
    }

    pub fn answer_mail(
        &self,
        caller: &Caller,
        id: &str,
        receipt: Receipt,
        reason: Option<&str>,
    ) -> Result<()> {
        let id = IdKind::Message.parse(id)?;
        let reason = reason
            .map(|reason| self.config.admit("The reason", reason, limits::NAME))
            .transpose()?;
        self.write_in(caller, &Name::project(), Need::Open(&[id]), |request| {
            let mail = request.collection.mailbox.find(request.reader, id)?;
            Ok((
                self.logs.with_new_ids(mail.answer(request.reader, receipt, reason.as_deref())?),
                (),
            ))
        })
    }

    pub fn report_status(&self, caller: &Caller, status: &str, note: Option<&str>) -> Result<()> {
        limits::TOPIC.check("The status", status.len())?;
        let status = self.config.admit_message("The status", status.trim())?;
        let note =
            note.map(|note| self.config.admit("The note", note, limits::NAME)).transpose()?;
        let reported = StatusReported { status, note };
        self.write_in(caller, &Name::project(), Need::OPEN, |_| {
            Ok((self.logs.with_new_ids([reported.clone().into()]), ()))
        })
    }

    /// Returns the message's id, and whether it was pushed as well.
    pub fn notify_user(&self, caller: &Caller, message: &str) -> Result<(Ulid, bool)> {
        limits::NOTIFICATION.check("The message", message.chars().count())?;
        let sent = MailSent {
            to: vec![self.address(caller, OWNER)?],
            notification: true,
            ..self.letter(message)?
        };
        let id = self.post(caller, sent.clone())?;
        let pushed = self.runtime.block_on(self.push.send(&caller.actor.agent, &sent.body));
        let pushed = pushed.inspect_err(|failure| {
            caller.notify(format!("It is in the user's inbox, but was not pushed. {failure}"))
        });
        Ok((id, pushed.unwrap_or(false)))
    }
}
