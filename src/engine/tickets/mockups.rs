//! Images and pages on tickets. Each is kept once in the store, under its hash.

use sha2::{Digest, Sha256};
use ulid::Ulid;

use super::Tickets;
use crate::base::{limits, text};
use crate::engine::admit::Admit;
use crate::engine::{Caller, Error, Result};
use crate::model::MediaKind;
use crate::os::confined::Confined;
use crate::os::disk::Durability;
use crate::session::Scope;
use crate::token::Role;
use crate::toolbox::{self, View};
use crate::workspace::backlog::Backlog;
use crate::workspace::event::MockupPublished;

const TYPES: [(&str, &str); 6] = [
    ("png", "image/png"),
    ("jpeg", "image/jpeg"),
    ("gif", "image/gif"),
    ("webp", "image/webp"),
    ("svg", "image/svg+xml"),
    ("html", "text/html; charset=utf-8"),
];

fn file_name(bytes: &[u8], extension: &str) -> String {
    format!("{}.{extension}", text::hex(&Sha256::digest(bytes)))
}

impl Tickets {
    fn mockups(&self) -> Confined {
        self.logs.store().scope_folder(Scope::Shared).join("mockups")
    }

    /// A page is kept as UTF-8, without what looks like a credential.
    fn read_mockup(&self, caller: &Caller, path: &str) -> Result<(Vec<u8>, &'static str)> {
        limits::NAME.check("The path", path.len())?;
        let view =
            View::new(&self.config, &self.access.hidden_from(caller)).map_err(Error::Invalid)?;
        let relative = view.existing(path).map_err(Error::Invalid)?;
        let bytes = view.read(&relative).map_err(Error::Invalid)?;
        limits::MEDIA.check("The mockup", bytes.len())?;
        let page = |extension| {
            let page = text::decode(&bytes)
                .map_err(|error| Error::Invalid(format!("{relative} cannot be read: {error}")))?;
            Ok((toolbox::without_secrets(&self.config, &page).into_bytes(), extension))
        };
        let image = MediaKind::of(&bytes)
            .and_then(|kind| TYPES.iter().find(|(_, mime)| *mime == kind.mime()));
        match (image, relative.extension().map(str::to_lowercase).as_deref()) {
            (Some((extension, _)), _) => Ok((bytes, extension)),
            (None, Some("svg")) => page("svg"),
            (None, Some("html" | "htm")) => page("html"),
            _ => Err(Error::Invalid(format!(
                "{relative} is no image and no page. Give a PNG, JPEG, GIF, WebP, SVG or HTML file."
            ))),
        }
    }

    pub fn publish_mockup(
        &self,
        caller: &Caller,
        ticket: &str,
        path: &str,
        title: Option<&str>,
    ) -> Result<(Backlog, Ulid)> {
        caller.require(Role::Editor)?;
        let ticket =
            self.workspace.read(caller, |it| it.backlog.find(ticket).map(|it| it.id))??;
        let (bytes, extension) = self.read_mockup(caller, path)?;
        let title = self.config.admit(
            "The title",
            title.or(path.rsplit(['/', '\\']).next()).unwrap_or_default().trim(),
            limits::NAME,
        )?;
        let mockup = MockupPublished { ticket, title, file: file_name(&bytes, extension) };
        self.logs.prepare_store()?;
        // A changed line end would change the hash.
        self.mockups().join(".gitattributes").replace(b"* binary\n", Durability::Synced)?;
        self.mockups().join(&mockup.file).replace(&bytes, Durability::Synced)?;
        let (backlog, _) = self.change_backlog(caller, |workflow| {
            let is_new =
                workflow.backlog.get(ticket).is_some_and(|it| !it.mockups.contains(&mockup));
            Ok(Vec::from_iter(is_new.then(|| mockup.clone().into())))
        })?;
        Ok((backlog, ticket))
    }

    /// Its bytes and their media type. Git may have brought any file under that name.
    pub fn mockup(&self, file: &str) -> Result<(Vec<u8>, &'static str)> {
        let found = || {
            let (hash, extension) = file
                .split_once('.')
                .filter(|(hash, _)| hash.chars().all(|c| c.is_ascii_hexdigit()))?;
            let (_, mime) = TYPES.iter().find(|(known, _)| *known == extension)?;
            let bytes = self
                .mockups()
                .join(format!("{hash}.{extension}"))
                .read(limits::RANGED_FILE)
                .ok()?;
            (file_name(&bytes, extension) == file).then_some((bytes, *mime))
        };
        found().ok_or_else(|| Error::NotFound {
            noun: "Mockup",
            given: text::one_line(file, 80),
            hint: "It is not in this checkout, or was changed. Publish it again.".into(),
        })
    }
}
