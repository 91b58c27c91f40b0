//! What people do with a review's findings: dismiss them, or make tickets of them.

use std::sync::Arc;

use crate::base::{limits, text};
use crate::engine::admit::Admit;
use crate::engine::logs::Logs;
use crate::engine::sessions::Sessions;
use crate::engine::tickets::Tickets;
use crate::engine::workspace::Workspace;
use crate::engine::{Caller, Error, Result};
use crate::session::format::review::events::Finding;
use crate::session::{Kind, Session};
use crate::setup::config::Config;
use crate::workspace::Dismissals;
use crate::workspace::event::{FindingDismissed, FindingRestored, TicketCreated};

/// Dismisses findings, and files them.
pub struct Findings {
    config: Arc<Config>,
    logs: Arc<Logs>,
    workspace: Arc<Workspace>,
    tickets: Arc<Tickets>,
    sessions: Arc<Sessions>,
}

impl Findings {
    pub(super) fn new(
        config: &Arc<Config>,
        logs: &Arc<Logs>,
        workspace: &Arc<Workspace>,
        tickets: &Arc<Tickets>,
        sessions: &Arc<Sessions>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            logs: logs.clone(),
            workspace: workspace.clone(),
            tickets: tickets.clone(),
            sessions: sessions.clone(),
        })
    }

    pub fn dismissals(&self, caller: &Caller) -> Result<Dismissals> {
        self.workspace.read(caller, |it| it.dismissals.clone())
    }

    /// As the newest review that has it.
    fn find(&self, caller: &Caller, id: &str) -> Result<Finding> {
        let reviews = self.sessions.list(caller, &[Kind::Review])?;
        let mut views =
            reviews.iter().filter_map(|(it, _)| self.sessions.read(caller, it.id.into()).ok());
        let found = views.find_map(|view| {
            view.session().review.as_ref()?.findings().iter().find(|it| it.id == id).cloned()
        });
        found.ok_or_else(|| not_found(id, "Give an id from a review, such as f-1a2b3c4d."))
    }

    pub fn dismiss(&self, caller: &Caller, given: &str, reason: &str) -> Result<FindingDismissed> {
        limits::DESCRIPTION.check("The reason", reason.chars().count())?;
        let reason = self.config.admit_message("The reason", reason.trim())?;
        let Finding { id, claim, marks, .. } = self.find(caller, &id_of(given))?;
        let dismissed = FindingDismissed {
            finding: id,
            reason,
            path: claim.path,
            marks,
            title: claim.title,
            severity: claim.severity,
        };
        self.workspace.change(caller, |_, _| {
            Ok((self.logs.with_new_ids([dismissed.clone().into()]), dismissed.clone()))
        })
    }

    pub fn restore(&self, caller: &Caller, given: &str) -> Result<FindingDismissed> {
        let finding = id_of(given);
        self.workspace.change(caller, |workspace, _| {
            let (_, dismissed) = workspace
                .dismissals
                .get(&finding)
                .ok_or_else(|| not_found(&finding, "It has not been dismissed."))?;
            Ok((
                self.logs.with_new_ids([FindingRestored { finding: finding.clone() }.into()]),
                dismissed.clone(),
            ))
        })
    }

    /// One for each open finding that has none yet, open or done.
    pub fn create_tickets(&self, caller: &Caller, session: &Session) -> Result<()> {
        self.create_tickets_for(caller, session, |_| true)
    }

    /// As [`Self::create_tickets`], for those whose ids are wanted.
    pub fn create_tickets_for(
        &self,
        caller: &Caller,
        session: &Session,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let dismissals = self.dismissals(caller)?;
        let open = session
            .review
            .iter()
            .flat_map(|it| it.standing_findings())
            .filter(|(_, it)| !dismissals.contains_key(&it.id) && is_wanted(&it.id));
        let ticket = |(_, Finding { id, claim, seats, also, .. }): (usize, &Finding)| {
            let quote: String = claim.quote.lines().flat_map(|line| ["    ", line, "\n"]).collect();
            let raised = if seats.is_empty() {
                String::new()
            } else {
                format!(", raised by {}", seats.join(", "))
            };
            let description = format!(
                "{}:{} ({}{raised})\n\n{quote}\n{}\n\n{}",
                claim.path,
                claim.line,
                claim.severity.name(),
                [&claim.why]
                    .into_iter()
                    .chain(also)
                    .cloned()
                    .collect::<Vec<_>>()
                    .join("\n\nAlso: "),
                claim.fix
            );
            let created = TicketCreated {
                title: format!("{} [{id}]", text::one_line(&claim.title, 150)),
                description: text::clip(description.trim_end(), limits::DESCRIPTION.max / 2).into(),
                session: Some(session.overview.id.to_string()),
                ..TicketCreated::default()
            };
            (format!("[{id}]"), created)
        };
        let count = self.tickets.create_unless_titled(caller, &Vec::from_iter(open.map(ticket)))?;
        caller.notify(format!("Made {}.", text::counted(count, "new ticket")));
        Ok(())
    }
}

fn id_of(given: &str) -> String {
    format!(
        "f-{}",
        text::one_line(given, 80)
            .to_lowercase()
            .trim_matches(['[', ']', '(', ')', ','])
            .trim_start_matches("f-")
    )
}

fn not_found(id: &str, hint: &str) -> Error {
    Error::NotFound { noun: "Finding", given: id.into(), hint: hint.into() }
}
