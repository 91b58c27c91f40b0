//! `fork`, `search` and `export`.

use clap::ValueEnum;

use super::args::{ExportFormat, Search};
use super::input::DASH;
use super::inspect::state;
use super::terminal::{ALERT, BOLD, DIM, PLAIN, tell};
use super::{Shell, args};
use crate::base::text;
use crate::engine::{Error, Fork, Hit, Query, Result, SessionRef};
use crate::os::disk::IoContext;
use crate::projection::{html, transcript};
use crate::report;
use crate::report::digest::Digest;
use crate::report::session::{Export, SearchHit};
use crate::session::fork::Cut;

impl Shell {
    pub fn fork(
        &mut self,
        args::Fork { id, at, round, moves, nudge, title }: args::Fork,
    ) -> Result<()> {
        self.tell_of_unread_input("To give it to the seats, write `--nudge -`.");
        let fork = Fork {
            cut: Cut::new(at, round)?,
            moves: moves.seat,
            base_url: moves.base_url,
            nudge,
            title,
        };
        let view = self.engine.sessions.fork(&self.caller, SessionRef::any(&id), fork)?;
        if !self.json {
            self.out.line(PLAIN, &view.session().overview.id.to_string());
        }
        self.report(&view);
        Ok(())
    }

    pub fn search(&mut self, Search { query, kind, status, since, limit }: Search) -> Result<()> {
        let query = Query {
            text: query.join(" "),
            agent: self.named_agent.clone(),
            kind,
            status,
            since,
            skip: 0,
            limit,
            ..Query::default()
        };
        let (hits, total) = self.engine.sessions.search(&self.caller, &query)?;
        if self.json {
            self.out.json(hits.iter().map(SearchHit::of).collect::<Vec<_>>());
        } else {
            hits.iter().for_each(|hit| self.print_hit(hit));
        }
        if total == 0 {
            tell("No session matches.");
        } else if hits.len() < total {
            tell(&format!("These are {} of {total}; --limit shows more.", hits.len()));
        }
        Ok(())
    }

    pub(super) fn print_hit(&mut self, Hit { overview, condition, snippet }: &Hit) {
        self.out.line(BOLD, &text::one_line(overview.heading(), 100));
        let seats = text::one_line(&overview.seat_names().join(", "), 60);
        self.out.line(
            DIM,
            &format!(
                "  {} · {} · {seats} · {} · {}",
                overview.id,
                overview.started_at.to_minute(),
                state(overview, condition),
                overview.spend.brief()
            ),
        );
        if let Some(origin) = &overview.origin {
            self.out.line(DIM, &format!("  {}", text::one_line(origin, 1024)));
        }
        if let Some((source, snippet)) = snippet {
            self.out.put(DIM, &format!("  {}: ", text::one_line(source, 60)));
            snippet.pieces.iter().for_each(|(piece, is_match)| {
                self.out.put(if *is_match { ALERT.bold() } else { PLAIN }, piece)
            });
            self.out.line(PLAIN, "");
        } else if let Some(summary) = &overview.summary {
            self.out.line(PLAIN, &format!("  {}", text::one_line(summary, 200)));
        }
        self.out.line(PLAIN, "");
    }

    pub fn export(&mut self, args::Export { session, format, output }: args::Export) -> Result<()> {
        let view = self.engine.sessions.read(&self.caller, SessionRef::any(&session.id))?;
        let digest = session.summary.then(|| Digest::of(&view));
        let sections = digest.as_ref().map(Digest::sections).unwrap_or_default();
        let output =
            output.filter(|path| path != DASH).map(|path| self.engine.config.places.resolve(&path));
        if output.as_ref().is_some_and(|path| path.starts_with(&self.engine.config.places.store)) {
            return Err(Error::Invalid(
                "An export could overwrite a log there. Write it outside the store.".into(),
            ));
        }
        let by_extension = || ExportFormat::from_str(output.as_ref()?.extension()?, true).ok();
        let text = match format.or_else(by_extension).unwrap_or(if self.json {
            ExportFormat::Json
        } else {
            ExportFormat::Md
        }) {
            ExportFormat::Md => {
                if !view.session().media.is_empty() {
                    self.caller.notify("Markdown only names the images and PDFs. An export as HTML or JSON holds them.");
                }
                transcript::render_after(view.session(), &sections)
            }
            ExportFormat::Html => {
                html::render(view.session(), &sections, &|media| view.media(media))
            }
            ExportFormat::Json => {
                let mut export = Export::of(&view);
                export.session.digest = digest;
                super::terminal::inert_json(report::pretty(export)) + "\n"
            }
        };
        match output {
            Some(path) => std::fs::write(&path, text).doing("write", &path)?,
            None => self.out.write(format_args!("{text}")),
        }
        Ok(())
    }
}
