//! A running program, on pipes or on a terminal.

use std::fs;
use std::io::{Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty;
use rustix::termios::{Winsize, tcsetwinsize};

use super::eventually;

/// Its output is collected as it comes. It is killed on drop.
pub struct Process {
    pub child: Child,
    output: [Arc<Mutex<Vec<u8>>>; 2],
    readers: Vec<JoinHandle<()>>,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        Self::reading(child, [Box::new(stdout), Box::new(stderr)])
    }

    /// With all three streams on one terminal, whose output counts as standard output.
    pub fn on_terminal(mut command: Command) -> Self {
        let ours = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
        fcntl_setfd(&ours, FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&ours).and_then(|()| pty::unlockpt(&ours)).unwrap();
        let size = Winsize { ws_row: 40, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(&ours, size).unwrap();
        let name = pty::ptsname(&ours, []).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let theirs = || rustix::fs::open(&name, flags, Mode::empty()).unwrap();
        command.env("TERM", "xterm").stdin(theirs()).stdout(theirs()).stderr(theirs());
        let mut child = command.spawn().unwrap();
        child.stdin = Some(ours.try_clone().unwrap().into());
        Self::reading(child, [Box::new(fs::File::from(ours)), Box::new(std::io::empty())])
    }

    fn reading(child: Child, pipes: [Box<dyn Read + Send>; 2]) -> Self {
        let output: [Arc<Mutex<Vec<u8>>>; 2] = Default::default();
        let collect = |(mut pipe, into): (Box<dyn Read + Send>, Arc<Mutex<Vec<u8>>>)| {
            std::thread::spawn(move || {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(read @ 1..) = pipe.read(&mut buffer) {
                    into.lock().unwrap().extend_from_slice(&buffer[..read]);
                }
            })
        };
        let readers = pipes.into_iter().zip(output.clone()).map(collect).collect();
        Self { child, output, readers }
    }

    pub fn send(&mut self, input: impl AsRef<[u8]>) -> &mut Self {
        self.child.stdin.as_mut().unwrap().write_all(input.as_ref()).unwrap();
        self
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.output[0].lock().unwrap()).into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.output[1].lock().unwrap()).into()
    }

    /// Removes the whole lines that have arrived on standard output.
    pub fn take_lines(&self) -> String {
        let mut stdout = self.output[0].lock().unwrap();
        let end = stdout.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        String::from_utf8(stdout.drain(..end).collect()).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process exits", || self.child.try_wait().unwrap().is_some());
        self.readers.drain(..).for_each(|reader| reader.join().unwrap());
        self.child.wait().unwrap()
    }

    /// Ends its input first.
    #[track_caller]
    pub fn expect_exit(&mut self, code: i32) -> &mut Self {
        self.child.stdin.take();
        let status = self.wait();
        assert_eq!(status.code(), Some(code), "{}\n{}", self.stdout(), self.stderr());
        self
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
