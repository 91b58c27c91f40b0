//! The only place where logs, rules, personas and providers meet.
//!
//! It is a few parts, each holding only the earlier ones that it needs: see [`Engine::new`].
//! Everything here blocks, and reads top to bottom; only model calls and tools run on the async
//! runtime. Call it from a thread that may wait.

mod access;
mod admit;
mod caller;
mod commands;
mod connections;
mod effects;
mod error;
mod evals;
mod findings;
mod inboxes;
mod logs;
mod notes;

mod requests;
mod runs;
mod runtime;
mod seating;
mod sessions;
mod spending;
#[cfg(test)]
mod tests;
mod tickets;
mod triggers;
mod upkeep;
mod workspace;

use std::sync::Arc;

use access::Access;
pub use access::tokens::new_secret;
pub use caller::{Caller, Consent, UsedSessions};
use commands::Commands;
pub use commands::{CommandScope, KnownCommand};
use connections::Connections;
pub use connections::uses::Use;
use effects::Effects;
pub use error::{Error, ErrorKind, Result, Traced};
use evals::Evals;
pub use evals::SavedReport;
pub use evals::plan::EvalRequest;
pub use evals::run::{ASKING, Estimate};
use findings::Findings;
use inboxes::Inboxes;
pub use inboxes::collections::{Found, NewMemory, Sent};
pub use inboxes::inbox::{Inbox, InboxSignal};
pub use inboxes::presence::{Attendee, Presence, Window};
pub use inboxes::wake::Sleeper;
use logs::Logs;
pub use logs::ledger::Brought;
pub use logs::view::{Condition, View};
use notes::Notes;
pub use requests::Request;
use requests::Requests;
use runs::Runs;
pub use runs::end::{EndOutcome, EndRequest, SummaryDelivery};
pub use runs::moderated::ModeratorOptions;
pub use runs::panel::{CliOptions, PanelRequest};
pub use runs::resume::Resume;
pub use runs::review::{ReviewRequest, ReviewStart, Source};
pub use runs::run::{Progress, Run, RunOutcome};
pub use runs::start::{DEFAULT_MAX_ROUNDS, SessionOptions, Start};
pub use runs::table::TableStart;
use runtime::Runtime;
use seating::Seating;
pub use seating::files::Lines;
pub use seating::{ModelChoice, Unnamed};
use sessions::Sessions;
pub use sessions::fork::Fork;
pub use sessions::history::{Hit, Query};
pub use sessions::naming::SessionRef;
use spending::Spending;
pub use spending::quotas::NewRule;
use tickets::Tickets;
pub use tickets::{TicketChange, TicketFields};
use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;
use triggers::Triggers;
pub use triggers::fire::Fired;
pub use triggers::scheduler::{Delivered, Delivery, Venue};
pub use triggers::{SavedTrigger, TriggerState};
use upkeep::Upkeep;

pub use upkeep::doctor::{Check, Health, Probe};
pub use upkeep::init::Init;
pub use upkeep::models::Seatable;
use workspace::Workspace;
pub use workspace::documents::{Edit, SavedDocument};
pub use workspace::tables::{SavedTable, TableCall};
pub use workspace::teams::TeamEdit;

use crate::approval::Approvals;
use crate::persona::Library;
use crate::provider::Providers;
use crate::setup::config::Config;

/// The parts that the faces call. It has no logic of its own, and no part knows of it.
pub struct Engine {
    pub config: Arc<Config>,
    pub runtime: Arc<Runtime>,
    pub logs: Arc<Logs>,
    pub access: Arc<Access>,
    pub workspace: Arc<Workspace>,
    pub inboxes: Arc<Inboxes>,
    pub tickets: Arc<Tickets>,
    pub spending: Arc<Spending>,
    pub sessions: Arc<Sessions>,
    pub findings: Arc<Findings>,
    pub runs: Arc<Runs>,
    pub evals: Arc<Evals>,
    pub triggers: Arc<Triggers>,
    pub commands: Arc<Commands>,
    pub connections: Arc<Connections>,
    pub notes: Arc<Notes>,
    pub requests: Arc<Requests>,
    pub upkeep: Arc<Upkeep>,
}

impl Engine {
    /// Reads no log and opens no connection.
    pub fn new(config: Config, handle: Handle) -> Arc<Self> {
        let (config, work) = (Arc::new(config), TaskTracker::new());
        let runtime = Arc::new(Runtime::new(handle, work.clone()));
        let approvals = Approvals::new(&config);
        let personas = Arc::new(Library::new(&config, &approvals));
        let providers = Arc::new(Providers::new(config.clone(), work));

        let logs = Logs::new(&config, &runtime, &approvals);
        let access = Access::new(&config, &logs, &personas);
        let workspace = Workspace::new(&config, &logs, &personas);
        let inboxes = Inboxes::new(&config, &runtime, &logs, &access, &workspace, providers.push());
        let tickets = Tickets::new(&config, &logs, &access, &workspace, &inboxes);
        let notes = Notes::new(&config, &logs);
        let commands = Commands::new(&config, &runtime, &logs, &access, &workspace, &inboxes);
        let connections = Connections::new(
            &config, &runtime, &logs, &access, &workspace, &inboxes, &commands, &providers,
        );
        let spending = Spending::new(&config, &logs, &access, &workspace, &inboxes);
        let effects = Effects::new(&logs, &access, &workspace, &inboxes, &tickets);
        let seating =
            Seating::new(&config, &runtime, &logs, &access, &workspace, &inboxes, &providers);
        let sessions = Sessions::new(&config, &runtime, &logs, &access, &effects, &seating);
        let findings = Findings::new(&config, &logs, &workspace, &tickets, &sessions);
        let runs = Runs::new(
            &config,
            &runtime,
            &logs,
            &access,
            &workspace,
            &spending,
            &effects,
            &seating,
            &sessions,
            &connections,
            &providers,
        );
        let evals = Evals::new(&config, &runtime, &logs, &workspace, &sessions, &runs);
        let triggers = Triggers::new(
            &config, &runtime, &logs, &access, &workspace, &inboxes, &spending, &sessions,
            &findings, &runs,
        );

        let requests = Requests::new(
            &config,
            &runtime,
            &logs,
            &access,
            &workspace,
            &inboxes,
            &triggers,
            &commands,
            &connections,
            &personas,
        );
        let upkeep = Upkeep::new(
            &config, &runtime, &logs, &access, &workspace, &tickets, &spending, &sessions, &runs,
            &personas, &providers,
        );
        Arc::new(Self {
            config,
            runtime,
            logs,
            access,
            workspace,
            inboxes,
            tickets,
            spending,
            sessions,
            findings,
            runs,
            evals,
            triggers,
            commands,
            connections,
            notes,
            requests,
            upkeep,
        })
    }

    /// Starts `work` on a thread that may block. It outlives its future, and a panic in it is an error.
    pub fn blocking<T: Send + 'static, F: FnOnce(&Arc<Self>) -> Result<T> + Send + 'static>(
        self: &Arc<Self>,
        work: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let engine = self.clone();
        let running = self.runtime.spawn_request(move || work(&engine));
        async { running.await.unwrap_or_else(|panic| Err(Error::Internal(panic.to_string()))) }
    }

    /// An error as it may be shown.
    pub fn explain(&self, error: &Error) -> String {
        self.config.secrets.scrub(error.to_string())
    }
}
