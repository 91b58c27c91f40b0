//! `doctor`, `init` and `completions`.

use clap::{Args, CommandFactory};

use super::args::Cli;
use super::terminal::{ADDED, ALERT, BOLD, DIM, PLAIN, REMOVED, tell};
use super::{Shell, terminal};
use crate::base::text;
use crate::engine::{Check, Error, Health, Init, Probe, Result};
use crate::report::upkeep::{Diagnosis, Initialised};
use crate::setup::hosts::Host;

#[derive(Debug, Args)]
pub struct InitArgs {
    /// Register the server in this host's project configuration; may be repeated
    #[arg(long, value_enum, value_delimiter = ',')]
    host: Vec<Host>,
    /// Only show the host's entry, and write nothing
    #[arg(long, requires = "host")]
    print: bool,
    /// The tools that the host is to get, such as core, default or all [default: core in a new project]
    #[arg(long, requires = "host", value_name = "A,B", value_parser = crate::mcp::parse_toolsets)]
    toolsets: Option<String>,
    /// Have codex run every tool unasked, which `codex exec` needs
    #[arg(long, requires = "host")]
    allow_calls: bool,
    /// Keep collections, and so signals and mail, out of git
    #[arg(long)]
    no_git_inboxes: bool,
    /// Install a prepare-commit-msg hook that offers an agent's draft
    #[arg(long, conflicts_with = "print")]
    git_hook: bool,
}

impl Shell {
    pub fn doctor(&mut self, probe: Probe) -> Result<()> {
        let (mut checks, is_usable) = self.engine.upkeep.doctor(&self.caller, probe);
        checks.extend(crate::mcp::toolset_problems(&self.engine).into_iter().map(|detail| Check {
            area: "tools",
            health: Health::Warning,
            detail,
        }));
        let row = |Check { area, health, detail }: &Check| {
            let (style, word) = match health {
                Health::Ok => (ADDED, "ok"),
                Health::Off => (DIM, "off"),
                Health::Warning => (ALERT, "warning"),
                Health::Failed => (REMOVED, "failed"),
            };
            vec![
                (BOLD, (*area).into()),
                (style, word.into()),
                (PLAIN, text::one_line(detail, 1000)),
            ]
        };
        if self.json {
            self.out.json(Diagnosis { ok: is_usable, checks: &checks });
        } else {
            terminal::table(
                &mut self.out,
                &["WHAT", "STATE", "DETAIL"],
                &checks.iter().map(row).collect::<Vec<_>>(),
            );
        }
        if is_usable && probe == Probe::Free {
            tell("\nNothing was spent. --live tries each key and login with one tiny call.");
        }
        if is_usable {
            Ok(())
        } else {
            Err(Error::Setup("No provider is usable. Any one of the fixes above is enough.".into()))
        }
    }

    pub fn init(&mut self, args: InitArgs) -> Result<()> {
        if args.allow_calls && !args.host.contains(&Host::Codex) {
            return Err(Error::Invalid(
                "--allow-calls is a setting of codex's. Add --host codex, or leave it out.".into(),
            ));
        }
        let init = Init {
            toolsets: args.toolsets,
            allows_calls: args.allow_calls,
            hosts: args.host,
            keeps_inboxes_out_of_git: args.no_git_inboxes,
            names_store: self.names_store,
        };
        if args.print {
            for (file, entry) in self.engine.upkeep.host_entries(&self.caller, &init)? {
                tell(&format!("For {}:", self.short(&file)));
                self.out.put(PLAIN, &entry);
            }
            return Ok(());
        }
        let install_hook =
            || self.engine.notes.install_hook(&self.engine.upkeep.program(&self.caller)?);
        let hook = args.git_hook.then(install_hook).transpose()?.flatten();
        let mut changed = self.engine.upkeep.init(&self.caller, &init)?;
        changed.extend(hook);
        let changed: Vec<_> = changed.iter().map(|path| self.short(path)).collect();
        let lines: Vec<String> = changed.iter().map(|path| format!("Wrote {path}")).collect();
        self.answer_with(
            Initialised { changed: &changed },
            &if lines.is_empty() { "All is set up already.".into() } else { lines.join("\n") },
        );
        init.hosts.iter().for_each(|host| tell(host.next_step()));
        Ok(())
    }

    pub fn completions(&mut self, shell: clap_complete::Shell) {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "roundtable", &mut script);
        self.out.put(PLAIN, &String::from_utf8_lossy(&script));
    }
}
