//! Databases, SSH hosts and the browser: who may use which, with whose yes, and the log of each use.

mod browser;
mod declare;
pub mod ssh;
pub mod uses;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use camino::Utf8PathBuf;
use uses::{ConnectionUsed, RecentUses, Use};

use crate::approval::Wish;
use crate::base::identity::Address;
use crate::base::text;
use crate::database::{self, Dialect, Question, RIGHTS_WARNING, Rows};
use crate::engine::access::Access;
use crate::engine::commands::Commands;
use crate::engine::inboxes::Inboxes;
use crate::engine::logs::Logs;
use crate::engine::logs::ledger::Ledgers;
use crate::engine::runtime::Runtime;
use crate::engine::workspace::Workspace;
use crate::engine::{Caller, Consent, Error, Result};
use crate::log::Log;
use crate::model::ToolSpec;
use crate::os::confined::Confined;
use crate::projection::Need;
use crate::provider::Providers;
use crate::setup::config::{Config, Connection, DATABASE_PREFIX, Database, Target};
use crate::token::Role;
use crate::toolbox::{self, Servers};

/// Uses a connection for an agent, which knows only its name.
pub struct Connections {
    config: Arc<Config>,
    runtime: Arc<Runtime>,
    logs: Arc<Logs>,
    access: Arc<Access>,
    workspace: Arc<Workspace>,
    inboxes: Arc<Inboxes>,
    commands: Arc<Commands>,
    providers: Arc<Providers>,
    uses: Ledgers<RecentUses>,
    /// Of each agent that has been allowed one.
    browsers: Mutex<HashMap<Address, Arc<Servers>>>,
}

/// The record of their uses.
pub(super) fn log_in(own_folder: &Confined) -> Log {
    Log::merged(own_folder.join("connections.jsonl"))
}

impl Connections {
    #[expect(clippy::too_many_arguments, reason = "they are all that this part may touch")]
    pub(super) fn new(
        config: &Arc<Config>,
        runtime: &Arc<Runtime>,
        logs: &Arc<Logs>,
        access: &Arc<Access>,
        workspace: &Arc<Workspace>,
        inboxes: &Arc<Inboxes>,
        commands: &Arc<Commands>,
        providers: &Arc<Providers>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            runtime: runtime.clone(),
            logs: logs.clone(),
            access: access.clone(),
            workspace: workspace.clone(),
            inboxes: inboxes.clone(),
            commands: commands.clone(),
            providers: providers.clone(),
            uses: Ledgers::new(logs),
            browsers: Mutex::default(),
        })
    }

    /// A mistake in the file is a notice.
    pub fn list<T: Target>(&self, caller: &Caller) -> Vec<Connection<T>> {
        let file = self.config.file();
        file.names
            .problems
            .iter()
            .filter(|_| !caller.is_remote())
            .for_each(|problem| caller.notify(problem));
        file.connections().filter(|it| it.is_on_hub || !caller.is_remote()).cloned().collect()
    }

    pub(in crate::engine) fn get<T: Target>(
        &self,
        caller: &Caller,
        name: &str,
    ) -> Result<Connection<T>> {
        caller.require(Role::Editor)?;
        match self.config.file().connection::<T>(name) {
            found if caller.is_remote() => found.ok().filter(|it| it.is_on_hub).ok_or_else(|| {
                Error::Denied(format!(
                    "This hub offers no connection `{}`. Its operator can give one `hub = true`.",
                    text::one_line(name, 40)
                ))
            }),
            found => found.map_err(Error::Invalid),
        }
    }

    fn log(&self) -> Result<Log> {
        Ok(log_in(self.logs.own_folder()?))
    }

    /// What cannot be logged is not done.
    fn record(
        &self,
        caller: &Caller,
        connection: String,
        what: &str,
        seat: Option<String>,
    ) -> Result<()> {
        let used =
            ConnectionUsed { connection, what: toolbox::without_secrets(&self.config, what), seat };
        self.uses.commit(caller, &self.log()?, Need::OPEN, |_, _| {
            Ok((self.logs.with_new_ids([used.clone().into()]), ()))
        })
    }

    /// With the file that has them all.
    pub fn recent_uses(&self, caller: &Caller) -> Result<(Vec<Use>, Utf8PathBuf)> {
        caller.require_local("read the log of connections")?;
        let log = self.log()?;
        Ok((self.uses.read(caller, &log, Need::OPEN, |it| it.0.clone().into())?, log.path().into()))
    }

    /// The host asks its user if it can. Otherwise, and on a hub, the owner is asked by a proposal.
    fn require_yes(&self, caller: &Caller, what: String) -> Result<()> {
        if caller.consent == Consent::Given && !caller.is_remote() {
            return Ok(());
        }
        let (approvals, wish) = (self.logs.approvals(), Wish::Use { what });
        let mut proposals = approvals.proposals().into_iter();
        if let Some(approved) = proposals
            .find(|it| it.wish == wish && it.by == caller.actor && approvals.has(&it.grant()))
            && approvals.close(&approved)?
        {
            return Ok(());
        }
        if caller.consent == Consent::Unasked && !caller.is_remote() {
            return Err(Error::NeedsConsent(format!("May {} {wish}?", caller.actor.agent)));
        }
        let id = self.inboxes.propose(caller, wish, "")?.id;
        Err(Error::Denied(format!(
            "Nothing was done: this needs a person's yes, and waits as {id}. Once they have run `roundtable allow`, you are signalled. Then make the same call again."
        )))
    }

    /// Dropping the work is what stops it.
    fn finish<T>(
        &self,
        caller: &Caller,
        work: impl Future<Output = Result<T, String>>,
    ) -> Result<T> {
        let _work = self.runtime.begin_work(caller)?;
        let work =
            self.runtime.shutdown().run_until_cancelled(caller.cancelled.run_until_cancelled(work));
        let outcome = self.runtime.block_on(work).flatten().ok_or_else(|| {
            Error::Interrupted("It was interrupted, and may or may not have taken effect.".into())
        })?;
        outcome.map_err(|why| Error::Setup(toolbox::without_secrets(&self.config, &why)))
    }

    pub fn dialect(&self, connection: &Connection<Database>) -> Result<Dialect, String> {
        database::dialect(&self.config, &connection.target)
    }

    pub(in crate::engine) fn record_question(
        &self,
        caller: &Caller,
        name: &str,
        question: Question,
        seat: Option<String>,
    ) -> Result<()> {
        let what = match question {
            Question::Statement(sql) => sql.trim().into(),
            Question::Schema(part) => format!("(the schema) {part}"),
        };
        self.record(
            caller,
            format!("{DATABASE_PREFIX}{name}"),
            &text::clip(what.trim_end(), crate::base::limits::SQL.max),
            seat,
        )
    }

    /// `room` is the most bytes that the rows may have.
    pub fn ask(
        &self,
        caller: &Caller,
        name: &str,
        question: Question,
        room: usize,
    ) -> Result<Rows> {
        let connection = self.get::<Database>(caller, name)?;
        self.record_question(caller, &connection.name, question, None)?;
        let rows = self.finish(caller, database::ask(&self.config, &connection, question, room))?;
        if rows.truncated {
            caller.notify(format!("There is more than fits: a result has up to {} rows and {room} bytes. Narrow it, or aggregate.", connection.target.max_rows));
        }
        if rows.has_wide_rights {
            caller.notify(RIGHTS_WARNING);
        }
        Ok(rows)
    }

    /// It is tried first, so that no turn is paid for on a database that is down.
    pub(in crate::engine) fn tools_for_seats(
        &self,
        caller: &Caller,
        name: &str,
    ) -> Result<Vec<ToolSpec>> {
        self.ask(caller, name, Question::Statement("SELECT 1"), crate::base::limits::NAME.max)?;
        caller.notify(format!(
            "The rows that seats read from {name} go to their models, and into the session's log."
        ));
        let connection = self.get(caller, name)?;
        Ok(toolbox::databases::specs(&connection, self.dialect(&connection).map_err(Error::Setup)?))
    }

    /// The variables that hold keys or URLs or that the `.env` file sets, each with whether it is set.
    pub fn secret_names(&self, caller: &Caller) -> Result<Vec<(String, bool)>> {
        caller.require_local("list the names of secrets")?;
        let (env, file) = (self.config.env.with_file_read_again(), self.config.file());
        let is_key = |name: &str| crate::model::Provider::key_variables().any(|key| key == name);
        let set = env.names().filter(|name| {
            is_key(name) || (env.is_from_file(name) && !name.starts_with("ROUNDTABLE"))
        });
        let names = std::collections::BTreeSet::from_iter(set.chain(file.key_variables()));
        Ok(names.into_iter().map(|name| (name.into(), env.get(name).is_some())).collect())
    }
}
