//! A connection that an agent proposes, and that a person's yes adds to `config.toml`.

use toml_edit::{DocumentMut, Item, Table};

use super::Connections;
use crate::approval::Wish;
use crate::base::limits;
use crate::engine::admit::Admit;
use crate::engine::{Caller, Error, Result};
use crate::os::confined::Confined;
use crate::os::disk::{self, Durability, IoContext, ReadError};
use crate::setup::config::ConnectionKind;

impl Connections {
    /// Returns the proposal's id.
    pub fn propose(
        &self,
        caller: &Caller,
        of: ConnectionKind,
        name: &str,
        keys: &[(&str, String)],
        reason: &str,
    ) -> Result<String> {
        caller.require_local("propose a connection")?;
        let (name, mut table) = (name.trim().to_ascii_lowercase(), Table::new());
        for (key, value) in keys {
            let value = self.config.admit(&format!("`{key}`"), value.trim(), limits::NAME)?;
            table.insert(
                key,
                toml_edit::value(crate::base::text::one_line(&value, limits::NAME.max)),
            );
        }
        let keys = table.to_string();
        of.check(&name, &table.into())
            .map_err(|why| Error::Invalid(format!("Nothing was proposed: {why}.")))?;
        self.file_with(of, &name, &keys)?;
        caller.notify("Nothing was added. A person can approve it with `roundtable allow`, and you are then signalled.");
        Ok(self.inboxes.propose(caller, Wish::Connection { of, name, keys }, reason)?.id)
    }

    /// The table is appended, so that all else stays as the user wrote it.
    fn file_with(
        &self,
        of: ConnectionKind,
        name: &str,
        keys: &str,
    ) -> Result<(camino::Utf8PathBuf, String)> {
        let path =
            self.config.file_path().filter(|it| it.is_absolute()).ok_or_else(|| {
                Error::Setup("There is no place for config.toml. Set HOME.".into())
            })?;
        let path = path.canonicalize_utf8().unwrap_or(path);
        let old = match disk::read_text(&path, limits::FILE) {
            Err(ReadError::Disk(error)) if error.is_not_found() => String::new(),
            old => old?,
        };
        let has_it = |document: DocumentMut| {
            document
                .get(of.key())
                .and_then(Item::as_table_like)
                .is_some_and(|all| all.iter().any(|(known, _)| known.eq_ignore_ascii_case(name)))
        };
        if old.parse().is_ok_and(has_it) {
            return Err(Error::Conflict(format!(
                "There is a connection `{name}` already. Choose another name."
            )));
        }
        let new = format!("{}\n\n[{}.{name}]\n{keys}", old.trim_end(), of.key());
        match new.parse::<DocumentMut>() {
            Ok(_) => Ok((path, new.trim_start().into())),
            Err(_) => Err(Error::Setup(format!(
                "{path} would not be TOML with [{}.{name}] at its end. Add that by hand.",
                of.key()
            ))),
        }
    }

    pub(in crate::engine) fn declare(
        &self,
        of: ConnectionKind,
        name: &str,
        keys: &str,
    ) -> Result<()> {
        let (path, text) = self.file_with(of, name, keys)?;
        let permissions = path.metadata().map(|old| old.permissions());
        Confined::own_file(&path).replace(text.as_bytes(), Durability::Synced)?;
        Ok(permissions
            .map_or(Ok(()), |it| std::fs::set_permissions(&path, it))
            .doing("write", &path)?)
    }
}
