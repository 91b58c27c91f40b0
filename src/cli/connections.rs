//! `connections`: the user's databases and hosts.

use clap::Subcommand;

use super::Shell;
use super::terminal::{ALERT, BOLD, DIM, PLAIN, tell};
use crate::base::{limits, text};
use crate::database::Question;
use crate::engine::{Result, Use};
use crate::report::List;
use crate::report::connection::ConnectionRow;

#[derive(Debug, Subcommand)]
pub enum ConnectionsCommand {
    /// Run one read-only statement, as an agent would
    #[command(
        after_help = "Example:\n  roundtable connections query sales \"SELECT count(*) FROM orders\""
    )]
    Query {
        name: String,
        #[arg(allow_hyphen_values = true)]
        sql: String,
    },
    /// Show who has used which connection lately, and for what
    #[command(after_help = "Example:\n  roundtable connections log")]
    Log,
}

impl Shell {
    pub fn connections(&mut self, command: Option<ConnectionsCommand>) -> Result<()> {
        let (engine, caller) = (&self.engine, &self.caller);
        match command {
            None => {
                let rows = [
                    ConnectionRow::databases(engine, caller),
                    ConnectionRow::hosts(engine, caller),
                ]
                .concat();
                let cells = Vec::from_iter(rows.iter().map(|it| {
                    let about = it
                        .problem
                        .as_ref()
                        .map(|problem| (ALERT, problem))
                        .or(it.description.as_ref().map(|about| (DIM, about)));
                    let about = about.map_or((DIM, String::new()), |(style, about)| {
                        (style, text::one_line(about, 200))
                    });
                    vec![
                        (BOLD, it.name.clone()),
                        (
                            PLAIN,
                            it.dialect.map_or(it.kind.key().into(), |it| {
                                format!("{it:?}").to_lowercase()
                            }),
                        ),
                        about,
                    ]
                }));
                if rows.is_empty() {
                    tell(&format!(
                        "There are none. Add [db.NAME] or [ssh.NAME] to {}.",
                        engine.config.file().path
                    ));
                }
                self.answer_with_table(List::Connections(rows), &["NAME", "KIND", "ABOUT"], &cells);
            }
            Some(ConnectionsCommand::Query { name, sql }) => {
                let rows = engine.connections.ask(
                    caller,
                    &name,
                    Question::Statement(&sql),
                    limits::MESSAGE.max,
                )?;
                let cell = |value: &Option<String>| {
                    value
                        .as_ref()
                        .map_or((DIM, "NULL".into()), |it| (PLAIN, text::one_line(it, 200)))
                };
                let cells =
                    Vec::from_iter(rows.rows.iter().map(|row| row.iter().map(cell).collect()));
                let columns = Vec::from_iter(rows.columns.iter().map(|it| text::one_line(it, 200)));
                self.answer_with_table(
                    &rows,
                    &Vec::from_iter(columns.iter().map(String::as_str)),
                    &cells,
                );
            }
            Some(ConnectionsCommand::Log) => {
                let (uses, file) = engine.connections.recent_uses(caller)?;
                let cells = Vec::from_iter(uses.iter().map(|Use { at, by, used }| {
                    let who = used.seat.clone().unwrap_or_else(|| by.as_seen_by(&caller.actor));
                    vec![
                        (DIM, at.to_minute()),
                        (BOLD, text::one_line(&who, 80)),
                        (PLAIN, used.connection.clone()),
                        (PLAIN, text::one_line(&used.what, 200)),
                    ]
                }));
                self.answer_with_table(&uses, &["WHEN", "WHO", "CONNECTION", "WHAT"], &cells);
                tell(&if uses.is_empty() {
                    "None has been used in this project.".into()
                } else {
                    format!("The whole log is {file}")
                });
            }
        }
        Ok(())
    }
}
