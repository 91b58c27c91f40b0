//! `ui`, `serve --http` and `token`.

use std::net::SocketAddr;
use std::sync::Arc;

use clap::Subcommand;

use super::terminal::{DIM, PLAIN, tell};
use super::{Shell, terminal};
use crate::engine::{Engine, Error, Result};
use crate::report::upkeep::{NewToken, TokenRow};
use crate::token::Role;
use crate::web;
use crate::web::Mode;

#[derive(Debug, Subcommand)]
pub enum TokenCommand {
    /// Print a new token, once; --agent names its agent
    #[command(after_help = "Example:\n  roundtable token create --user sam --agent backend")]
    Create {
        #[arg(long, value_name = "NAME")]
        user: String,
        #[arg(long, value_enum, default_value = "editor")]
        role: Role,
    },
    /// List the tokens that are in force
    #[command(after_help = "Example:\n  roundtable token list")]
    List,
    /// End a token at once, with its open streams
    #[command(after_help = "Example:\n  roundtable token revoke 7q0pnm")]
    Revoke {
        /// Its id, a unique ending of that, or the token itself
        id: String,
    },
}

pub async fn serve(engine: Arc<Engine>, address: &str, mode: Mode) -> Result<()> {
    let announce = |url: &str, bound: SocketAddr| {
        terminal::say(&match mode {
            Mode::Dashboard => format!(
                "The dashboard is at {url}\nThat address logs you in, until this process ends."
            ),
            Mode::Hub => format!(
                "The hub is at {url}\nMCP is at its /mcp. Make a token with: roundtable token \
                 create --user NAME --agent NAME"
            ),
        });
        if !bound.ip().is_loopback() {
            terminal::warn(
                "Other machines can reach this, and it has no TLS. Put a reverse proxy in front \
                 of it.",
            );
        }
    };
    web::serve(engine, address, mode, announce, terminal::warn).await
}

impl Shell {
    pub fn token(&mut self, command: TokenCommand) -> Result<()> {
        match command {
            TokenCommand::Create { user, role } => {
                let agent = self.named_agent.as_ref().ok_or_else(|| {
                    Error::Invalid(
                        "A token is for one agent. Give --agent NAME; a person's is `owner`."
                            .into(),
                    )
                })?;
                let secret = self.engine.access.create_token(&self.caller, &user, agent, role)?;
                self.answer_with(NewToken { token: &secret }, &secret);
                tell("Only its hash is kept, so it cannot be shown again.");
            }
            TokenCommand::List => {
                let tokens = self.engine.access.tokens(&self.caller)?;
                let rows: Vec<_> = tokens.iter().map(TokenRow::of).collect();
                let cells = |row: &TokenRow| {
                    vec![
                        (DIM, row.id.clone()),
                        (PLAIN, row.user.into()),
                        (PLAIN, row.agent.into()),
                        (PLAIN, row.role.to_string()),
                        (PLAIN, row.created_at.to_minute()),
                    ]
                };
                if self.json {
                    self.out.json(rows);
                } else {
                    terminal::table(
                        &mut self.out,
                        &["ID", "USER", "AGENT", "ROLE", "CREATED"],
                        &rows.iter().map(cells).collect::<Vec<_>>(),
                    );
                }
            }
            TokenCommand::Revoke { id } => {
                let token = self.engine.access.revoke_token(&self.caller, &id)?;
                let sentence = format!("Revoked the token of {}.", token.actor.address());
                self.answer_with(TokenRow::of(&token), &sentence);
            }
        }
        Ok(())
    }
}
