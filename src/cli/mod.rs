//! The command-line face: parse, call the engine, print. Results go to standard output, and all
//! else to standard error.

mod args;
mod detach;
mod inspect;
mod narrator;
mod talk;
mod terminal;

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::{CommandFactory, Parser};
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::engine::{Caller, Engine, Error, Result};
use crate::identity::{Actor, OWNER};
use args::{Cli, Command};
use terminal::Out;

/// After a signal, for recording what was aborted and cancelling it at the provider.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

/// What every command works with.
struct Shell {
    engine: Arc<Engine>,
    caller: Caller,
    out: Out,
    json: bool,
}

/// Runs the `roundtable` command with this process's arguments.
pub fn run_cli() -> ExitCode {
    let cli = Cli::parse();
    if cli.command.is_none() && std::io::stdin().is_terminal() {
        let _ = Cli::command().print_help();
        return ExitCode::SUCCESS;
    }
    let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => {
            terminal::error(&format!("Cannot start: {error}"));
            return ExitCode::FAILURE;
        }
    };
    let config = Config::load(cli.store.as_deref());
    config.warnings.iter().for_each(|warning| terminal::warn(&config.secrets.scrub(warning)));
    let engine = Engine::new(config, runtime.handle().clone());
    let result = runtime.block_on(run_until_signalled(&engine, cli));
    // A read of standard input may still be blocked, and would hold up an orderly shutdown.
    runtime.shutdown_background();
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::error(&engine.config.secrets.scrub(error.to_string()));
            ExitCode::FAILURE
        }
    }
}

async fn run_until_signalled(engine: &Arc<Engine>, cli: Cli) -> Result<()> {
    let shutdown = engine.shutdown();
    cancel_on_signals(shutdown);
    let out_of_patience = async {
        shutdown.cancelled().await;
        tokio::time::sleep(EXIT_PATIENCE).await;
    };
    let result = tokio::select! {
        result = run(engine.clone(), cli) => result,
        () = out_of_patience => Err(Error::Invalid("Interrupted.".into())),
    };
    shutdown.cancel();
    let _ = tokio::time::timeout(EXIT_PATIENCE, engine.drained()).await;
    result
}

async fn run(engine: Arc<Engine>, Cli { command, agent, json, .. }: Cli) -> Result<()> {
    let agent = agent.or_else(|| engine.config.env.get("ROUNDTABLE_AGENT").map(Into::into));
    let command = match command {
        None | Some(Command::Serve) => {
            crate::mcp::serve_stdio(engine, agent, terminal::warn).await;
            return Ok(());
        }
        Some(command) => command,
    };
    let actor =
        Actor { user: engine.config.user.clone(), agent: agent.unwrap_or_else(|| OWNER.into()) };
    let unread = CancellationToken::new();
    let mut shell =
        Shell { engine, caller: Caller::new(actor, unread.clone()), out: Out::new(unread), json };
    let running = tokio::task::spawn_blocking(move || {
        let result = shell.dispatch(command);
        shell.flush_notices();
        result.and(
            shell
                .out
                .finish()
                .map_err(|error| Error::Invalid(format!("Cannot write the output: {error}."))),
        )
    });
    running.await.unwrap_or_else(|panic| Err(Error::Internal(panic.to_string())))
}

impl Shell {
    fn dispatch(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Serve => unreachable!("the server does not run in a shell"),
            Command::Discuss(args) => self.discuss(args),
            Command::Chat(args) => self.chat(args),
            Command::Continue(args) => self.resume(args),
            Command::Nudge { id, message } => self.nudge(&id, &message),
            Command::Pause { id } => self.pause(&id),
            Command::Stop { id } => self.stop(&id),
            Command::End { id, summary } => self.end(&id, summary),
            Command::List { all } => self.list(all),
            Command::Show { id } => self.show(&id),
            Command::Watch { id, follow } => self.watch(&id, follow),
            Command::Personas => {
                self.personas();
                Ok(())
            }
        }
    }

    fn flush_notices(&self) {
        self.caller.take_notices().iter().for_each(|notice| terminal::note(notice));
    }
}

/// The handlers are in place when this returns.
#[cfg(unix)]
fn cancel_on_signals(shutdown: &CancellationToken) {
    use tokio::signal::unix::{SignalKind, signal};
    // Hang-ups are left alone, so that `nohup` works; the log survives one as it does a kill.
    for mut signals in
        [SignalKind::interrupt(), SignalKind::terminate()].into_iter().flat_map(signal)
    {
        let shutdown = shutdown.clone();
        tokio::spawn(async move { signals.recv().await.inspect(|()| shutdown.cancel()) });
    }
}

#[cfg(not(unix))]
fn cancel_on_signals(shutdown: &CancellationToken) {
    let shutdown = shutdown.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.inspect(|()| shutdown.cancel()) });
}
