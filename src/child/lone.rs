//! Where there are no process groups, only the child itself is killed.

use super::{Child, Command};

/// Where there are no process groups, only the child itself is ended.
pub struct Group;

impl Group {
    pub fn ask_to_end(&self) {}
}

pub fn spawn(
    mut command: Command,
    _scratch: Option<&std::path::Path>,
) -> std::io::Result<(Child, Group)> {
    Ok((command.spawn()?, Group))
}
