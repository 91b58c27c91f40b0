//! `backlog.md`: the backlog as Markdown, made for `git diff`.

use std::fmt::Write;

use super::markdown::{inline, quote};
use crate::workspace::backlog::{Backlog, Status, Ticket, show_id};

pub fn render(backlog: &Backlog) -> String {
    let mut out = String::from(
        "<!-- roundtable backlog 1: made from workspace.jsonl, so edits here are lost -->\n# \
         Backlog\n",
    );
    for status in Status::ALL {
        let _ = write!(out, "\n## {status}\n");
        out.extend(
            backlog
                .iter()
                .filter(|it| it.status == status)
                .map(|it| format!("\n{}", ticket(backlog, it))),
        );
    }
    out
}

pub fn ticket(backlog: &Backlog, ticket: &Ticket) -> String {
    let mut out =
        format!("### {}\n\n- Ticket: `{}`\n", inline(&ticket.title, 1024), show_id(ticket.id));
    let people = [("Assignee", &ticket.assignee), ("Reviewer", &ticket.reviewer)]
        .map(|(label, who)| (label, who.as_ref().map(ToString::to_string)));
    let blockers = backlog.blockers(ticket).map(|blocker| ("Waits for", Some(blocker.label())));
    for (label, value) in
        people.into_iter().chain([("From", ticket.session.clone())]).chain(blockers)
    {
        out.extend(value.map(|value| format!("- {label}: {}\n", inline(&value, 300))));
    }
    if !ticket.description.is_empty() {
        let _ = write!(out, "\n{}", quote(&ticket.description));
    }
    for comment in &ticket.comments {
        let from = comment.session.as_ref().map(|id| format!(", from {id}")).unwrap_or_default();
        let _ = write!(
            out,
            "\n*{}, {}*\n\n{}",
            inline(&format!("{}{from}", comment.by.address()), 300),
            comment.at.to_minute(),
            quote(&comment.text)
        );
    }
    out
}
