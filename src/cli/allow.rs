//! `allow`.

use super::Shell;
use super::terminal::{BOLD, PLAIN};
use crate::base::text::{self, counted};
use crate::engine::{Error, Request, Result};
use crate::report::upkeep::{Approval, RequestRow};

#[derive(Debug, clap::Args)]
pub struct Allow {
    /// Only these, by the ids that the list shows [default: all]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Approve without asking
    #[arg(long, short)]
    yes: bool,
    /// Drop what agents have proposed, and tell them
    #[arg(long, conflicts_with = "yes")]
    decline: bool,
}

impl Shell {
    pub fn allow(&mut self, Allow { ids, yes, decline }: &Allow) -> Result<()> {
        let mut requests = self.engine.requests.waiting(&self.caller)?;
        let is_called = |request: &Request, id: &String| request.id.eq_ignore_ascii_case(id.trim());
        if let Some(id) = ids.iter().find(|id| !requests.iter().any(|it| is_called(it, id))) {
            return Err(Error::NotFound {
                noun: "Request",
                given: text::one_line(id, 40),
                hint:
                    "It has changed, or is approved already. `roundtable allow` lists what waits."
                        .into(),
            });
        }
        requests.retain(|request| ids.is_empty() || ids.iter().any(|id| is_called(request, id)));
        if *decline {
            let declined = self.engine.requests.decline(&self.caller, &requests)?;
            self.answer_with(
                serde_json::json!({"declined": declined}),
                &format!("Declined {}.", counted(declined, "proposal")),
            );
            return Ok(());
        }
        if self.json {
            if *yes && !requests.is_empty() {
                self.engine.requests.allow(&self.caller, &requests)?;
            }
            let rows = requests.iter().map(RequestRow::of).collect();
            let (waiting, approved) = if *yes { (Vec::new(), rows) } else { (rows, Vec::new()) };
            self.out.json(Approval { waiting, approved });
            return Ok(());
        }
        if requests.is_empty() {
            self.out.line(PLAIN, "Nothing waits for approval.");
            return Ok(());
        }
        for Request { id, asked_by, effect, .. } in &requests {
            self.out.line(BOLD, &format!("{id}  {}", asked_by.escape_debug()));
            self.out.line(PLAIN, &format!("    would {effect}"));
        }
        let these = counted(requests.len(), "request");
        self.flush_notices();
        if !yes && !self.is_confirmed(&format!("Approve {these}?"))? {
            return Err(Error::Invalid("Nothing was approved. Answer y, or pass --yes.".into()));
        }
        self.engine.requests.allow(&self.caller, &requests)?;
        self.out.line(PLAIN, &format!("Approved {these}."));
        Ok(())
    }
}
