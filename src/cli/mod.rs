//! The command-line face: parse, call the engine, print. Results go to standard output, and all
//! else to standard error.

mod allow;
mod args;
mod ask;
mod backlog;
mod commands;
mod connections;
mod detach;
mod diff;
mod eval;
mod globbed;
mod history;
mod hook;
mod hub;
mod ideas;
mod inbox;
mod input;
mod inspect;
mod library;
mod meet;
mod models;
mod narrator;
mod projects;
mod replay;
mod review;
mod settings;
mod setup;
mod start_flags;
mod steer;
mod tables;
mod talk;
mod teams;
mod terminal;
mod triggers;
mod upkeep;
mod usage;

use std::io::{BufRead, IsTerminal, Read};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use args::{Cli, Command};
use clap::CommandFactory;
use terminal::Out;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use crate::base::identity::{Actor, OWNER};
use crate::base::limits;
use crate::engine::Brought;
use crate::engine::{Caller, EndRequest, Engine, Error, Probe, Result, SummaryDelivery};
use crate::os::disk;
use crate::persona::documents::DocumentKind;
use crate::setup::config::Config;
use crate::web::Mode;

/// After a signal, for recording what was aborted and cancelling it at the provider.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

const TOO_FEW_ANSWERS: u8 = 3;

/// What every command works with.
struct Shell {
    engine: Arc<Engine>,
    caller: Caller,
    out: Out,
    json: bool,
    /// `--agent`, which commands that list take as a filter.
    named_agent: Option<String>,
    names_store: bool,
    has_read_input: bool,
    /// For a command that has done its work, and has something to say by it.
    exit_code: u8,
}

/// Runs the `roundtable` command with this process's arguments.
pub fn run_cli() -> ExitCode {
    let cli = globbed::parse(arguments());
    if cli.command.is_none() && std::io::stdin().is_terminal() {
        // With no terminal left, there is nobody to tell.
        let _ = Cli::command().print_help();
        return ExitCode::SUCCESS;
    }
    if let Some(Command::Discuss(discuss)) = &cli.command
        && discuss.agents.len() < 2
    {
        let message = "--agents needs at least 2 seats. For one, use `roundtable chat`.";
        Cli::command().error(clap::error::ErrorKind::TooFewValues, message).exit();
    }
    let runtime = match tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(2 * limits::STREAMS.max)
        .enable_all()
        .build()
    {
        Ok(runtime) => runtime,
        Err(error) => {
            terminal::error(&format!("Cannot start: {error}"));
            return ExitCode::FAILURE;
        }
    };
    if let Some(Command::Serve { project: Some(folder), .. }) = &cli.command
        && let Err(error) = std::env::set_current_dir(folder)
    {
        terminal::error(&format!("Cannot work in {folder}: {error}. Correct --project."));
        return ExitCode::FAILURE;
    }
    let mut config = Config::load(cli.store.as_deref());
    config.warnings.extend(crate::setup::trace::start(&config).err());
    config.warnings.iter().for_each(|warning| terminal::warn(&config.secrets.scrub(warning)));
    if let Some(job) = crate::child::job::Job::assigned() {
        return runtime
            .block_on(job.watch(&config))
            .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let engine = Engine::new(config, runtime.handle().clone());
    let is_review = matches!(cli.command, Some(Command::Review(_)));
    let result = runtime.block_on(run_until_signalled(&engine, cli));
    // A read of standard input may still be blocked, and would hold up an orderly shutdown.
    runtime.shutdown_background();
    match result {
        Ok(code) => code.into(),
        Err(error) => {
            terminal::error(&engine.explain(&error));
            if is_review {
                review::exit_code(&error).into()
            } else if matches!(error, Error::TooFewAnswers(_)) {
                TOO_FEW_ANSWERS.into()
            } else {
                ExitCode::FAILURE
            }
        }
    }
}

/// Under the name `roundtable-cli`, the program is its `ask` command.
fn arguments() -> Vec<std::ffi::OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let name = arguments.first().and_then(|program| std::path::Path::new(program).file_stem());
    if name.is_some_and(|name| name == "roundtable-cli") {
        arguments.insert(1, "ask".into());
    }
    arguments
}

async fn run_until_signalled(engine: &Arc<Engine>, cli: Cli) -> Result<u8> {
    let shutdown = engine.runtime.shutdown();
    cancel_on_signals(shutdown);
    let out_of_patience = async {
        shutdown.cancelled().await;
        tokio::time::sleep(EXIT_PATIENCE).await;
    };
    let result = tokio::select! {
        result = run(engine.clone(), cli) => result,
        () = out_of_patience => Err(Error::Interrupted("Interrupted.".into())),
    };
    shutdown.cancel();
    if tokio::time::timeout(EXIT_PATIENCE, engine.runtime.drained()).await.is_err() {
        warn!("exiting with work unfinished");
    }
    result
}

async fn run(engine: Arc<Engine>, Cli { command, agent, json, store, to_save }: Cli) -> Result<u8> {
    let named_agent = agent.clone();
    let agent = agent.or_else(|| engine.config.env.get("ROUNDTABLE_AGENT").map(Into::into));
    let command = match command {
        Some(Command::Serve { http: Some(address), .. }) => {
            return hub::serve(engine, &address, Mode::Hub).await.map(|()| 0);
        }
        Some(Command::Ui { port }) => {
            return hub::serve(engine, &port, Mode::Dashboard).await.map(|()| 0);
        }
        None | Some(Command::Serve { http: None, .. }) => {
            crate::mcp::serve_stdio(engine, agent, terminal::warn).await;
            return Ok(0);
        }
        Some(command) => command,
    };
    let actor =
        Actor { user: engine.config.user.clone(), agent: agent.unwrap_or_else(|| OWNER.into()) };
    let unread = CancellationToken::new();
    let mut caller = Caller::new(actor, unread.clone());
    caller.is_typed = true;
    caller.on_notice = Some(terminal::note);
    caller.on_progress = Some(Arc::new(terminal::show_progress));
    let mut shell = Shell {
        engine,
        caller,
        out: Out::new(unread),
        json,
        named_agent,
        names_store: store.is_some(),
        has_read_input: false,
        exit_code: 0,
    };
    let running = shell.engine.clone().blocking(move |_| {
        let can_start = to_save.map_or(Ok(true), |(name, flags)| shell.save_table(&name, flags));
        let result = can_start.and_then(|it| if it { shell.dispatch(command) } else { Ok(()) });
        shell.flush_notices();
        result
            .and(
                shell
                    .out
                    .finish()
                    .map_err(|error| Error::Setup(format!("Cannot write the output: {error}."))),
            )
            .map(|()| shell.exit_code)
    });
    running.await
}

impl Shell {
    fn dispatch(&mut self, mut command: Command) -> Result<()> {
        self.fill_dash(&mut command)?;
        match command {
            Command::Serve { .. } | Command::Ui { .. } => {
                unreachable!("a server does not run in a shell")
            }
            Command::Token(command) => self.token(command),
            Command::Discuss(args) => self.discuss(args),
            Command::Chat(args) => self.chat(args),
            Command::Ask(args) => self.ask(*args),
            Command::Continue(args) => self.resume(args),
            Command::Nudge { id, message, files } => self.nudge(&id, message, files.files),
            Command::Title { id, title } => self.set_title(&id, &title),
            Command::Pause { id } => self.pause(&id),
            Command::Stop { id } => self.stop(&id),
            Command::End { id, summary, no_summary, create_tickets, notify } => {
                let summary = (summary || no_summary).then_some(summary);
                let delivery = SummaryDelivery { notify, create_tickets };
                self.end(&id, EndRequest { summary, delivery })
            }
            Command::Backlog { command } => self.backlog(command),
            Command::Agents { command } => self.agents(command),
            Command::Prompts { command } => self.files(Some(DocumentKind::Prompts), command),
            Command::Skills { command } => self.files(Some(DocumentKind::Skills), command),
            Command::Settings { command, scope } => self.settings(command, scope),
            Command::Quota { command } => self.quota(command),
            Command::Capabilities { topic } => self.capabilities(&topic.join(" ")),
            Command::Meet(args) => self.meet(args),
            Command::Speak { id, message, next } => self.speak(&id, &message, next.as_deref()),
            Command::Usage { since } => self.usage(since.as_deref()),
            Command::Inbox(args) => self.inbox(&args),
            Command::Signal(command) => self.signal(command),
            Command::List(args) => self.list(args),
            Command::Show(args) => self.show(&args),
            Command::Watch(args) => self.watch(&args),
            Command::Replay(args) => self.replay(&args),
            Command::Fork(args) => self.fork(args),
            Command::Diff { a, b, judge: None } => self.diff(&a, &b),
            Command::Diff { a, b, judge: Some(seat) } => self.judge([&a, &b], &seat),
            Command::Eval(args) => self.eval(*args),
            Command::Search(args) => self.search(args),
            Command::Export(args) => self.export(args),
            Command::Init(args) => self.init(args),
            Command::Models { filter } => self.models(filter.as_deref()),
            Command::Doctor { live } => self.doctor(if live { Probe::Live } else { Probe::Free }),
            Command::Completions { shell } => {
                self.completions(shell);
                Ok(())
            }
            Command::Review(args) => self.review(*args),
            Command::Run(args) => self.run_table(args),
            Command::Teams { command } => self.teams(command),
            Command::Tables { command } => self.tables(command),
            Command::Trigger { command } => self.trigger(command),
            Command::Commands { command } => self.commands(command),
            Command::Connections { command } => self.connections(command),
            Command::Projects { command } => self.projects(command),
            Command::Ideas { command } => self.ideas(command),
            Command::CommitDraft { file, source } => {
                self.engine.notes.offer_draft(&file, source.as_deref().unwrap_or(""))
            }
            Command::Allow(args) => self.allow(&args),
            Command::Verify => self.verify(),
            Command::Rebuild { forget_branches } => {
                self.rebuild(if forget_branches { Brought::Forgotten } else { Brought::Kept })
            }
            Command::Repair { id } => self.repair(id.as_deref()),
            Command::Share { id } => self.share(&id),
            Command::Rm(args) => self.remove(&args),
            Command::Personas => self.files(None, None),
        }
    }

    fn answer_with_table(
        &mut self,
        json: impl serde::Serialize,
        headings: &[&str],
        cells: &[Vec<(anstyle::Style, String)>],
    ) {
        if self.json {
            self.out.json(json);
        } else if !cells.is_empty() {
            terminal::table(&mut self.out, headings, cells);
        }
    }

    /// Prints one or the other.
    fn answer_with(&mut self, json: impl serde::Serialize, text: &str) {
        if self.json { self.out.json(json) } else { self.out.line(terminal::PLAIN, text) }
    }

    fn tell_of_deleting(&mut self, source: &str) {
        self.answer_with(serde_json::json!({"deleted": source}), &format!("Deleted {source}."));
    }

    /// Relative to the working directory where it can be, as editors and people want it.
    fn short<'a>(&self, path: &'a camino::Utf8Path) -> &'a camino::Utf8Path {
        path.strip_prefix(&self.engine.config.places.working).unwrap_or(path)
    }

    /// `None` at the end of input, or on a signal.
    fn read_line(&self) -> Result<Option<String>> {
        let line = self.interruptibly(|| {
            let mut line = Vec::new();
            let mut input = std::io::stdin().lock().take(limits::MESSAGE.max as u64 + 1);
            if let Err(error) = input.read_until(b'\n', &mut line) {
                warn!(%error, "standard input not read");
            }
            line
        });
        let line = line.filter(|line| !line.is_empty());
        Ok(line
            .map(|line| disk::read_text_from(&line[..], "the message".into(), limits::MESSAGE))
            .transpose()?
            .map(|line| {
                if std::io::stdin().is_terminal() {
                    line
                } else {
                    self.caller.masked("the message", &line)
                }
            }))
    }

    fn is_confirmed(&self, question: &str) -> Result<bool> {
        terminal::prompt(&format!("{question} [y/N] "));
        let answer = self.read_line()?.unwrap_or_default().trim().to_lowercase();
        Ok(answer == "y" || answer == "yes")
    }

    /// Waits for something that a signal cannot break off, and gives up on it if one comes.
    fn interruptibly<T: Send + 'static>(
        &self,
        wait: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let waiting = async {
            self.engine
                .runtime
                .shutdown()
                .run_until_cancelled(tokio::task::spawn_blocking(wait))
                .await
        };
        self.engine.runtime.block_on(waiting)?.ok()
    }

    fn flush_notices(&self) {
        self.caller.tell_of_names("");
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
