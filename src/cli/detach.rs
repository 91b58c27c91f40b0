//! `--detach`: the same command again, in a process that has no terminal to lose.
//!
//! The child prints one line once its run is on disk, or else its error, so the
//! parent can still tell the user of a busy session or a missing key.

use std::io::Read;

use super::Shell;
use super::terminal::{PLAIN, tell};
use crate::engine::{Error, Result, Run, SessionRef};
use crate::report::session::SessionDetails;

const CHILD_VARIABLE: &str = "ROUNDTABLE_DETACHED";

pub fn is_child() -> bool {
    std::env::var_os(CHILD_VARIABLE).is_some()
}

pub fn spawn(shell: &mut Shell) -> Result<()> {
    let failed = |error: std::io::Error| {
        Error::Setup(format!("Cannot start a detached process: {error}. Leave out --detach."))
    };
    let mut child = crate::child::spawn_self(CHILD_VARIABLE).map_err(failed)?;

    let mut lines = String::new();
    if let Some(stdout) = child.stdout.take() {
        std::io::BufRead::read_line(&mut std::io::BufReader::new(stdout), &mut lines)
            .map_err(failed)?;
    }
    let Ok((id, has_work, notices)) = serde_json::from_str::<(String, bool, Vec<String>)>(&lines)
    else {
        let mut said = String::new();
        child
            .stderr
            .take()
            .map(|mut stderr| stderr.read_to_string(&mut said))
            .transpose()
            .map_err(failed)?;
        child.wait().map_err(failed)?;
        let said = anstream::adapter::strip_str(&said).to_string();
        return Err(Error::Detached(
            said.split_once("error: ").map_or(&*said, |(_, error)| error).trim().into(),
        ));
    };
    notices.into_iter().for_each(|notice| shell.caller.notify(notice));
    if !has_work {
        child.wait().map_err(failed)?;
        let view = shell.engine.sessions.read(&shell.caller, SessionRef::any(&id))?;
        shell.report(&view);
    } else if shell.json {
        let view = shell.engine.sessions.read(&shell.caller, SessionRef::any(&id))?;
        let mut details = SessionDetails::of(&view);
        details.pid = Some(child.id());
        shell.out.json(details);
    } else {
        shell.out.line(PLAIN, &id);
        tell(&format!("Running in process {}. Follow it with: roundtable watch {id}", child.id()));
    }
    Ok(())
}

pub fn drive(shell: &mut Shell, mut run: Run) -> Result<()> {
    // It fails only for a process that leads a group, and so has left its parent's.
    #[cfg(unix)]
    let _ = rustix::process::setsid();
    run.announce()?;
    let has_work = run.session().overview.open_run().is_some();
    shell.out.json_line((run.id(), has_work, shell.caller.take_notices()));
    run.drive_unwatched()
}
