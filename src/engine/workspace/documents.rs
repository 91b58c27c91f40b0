//! Saves personas, prompts and skills, which are files that people edit too.

use crate::os::disk::IoContext;
use camino::Utf8Path;
use similar::TextDiff;

use super::Workspace;
use crate::approval::{Grant, Waiting};
use crate::base::identity::agent_name;
use crate::base::limits::Limit;
use crate::base::{limits, text};
use crate::engine::admit::Admit;
use crate::engine::{Caller, Error, Result};
use crate::os::confined::Confined;
use crate::os::disk::{self, Durability};
use crate::persona::documents::{Document, DocumentKind};
use crate::persona::{Persona, documents, with_field};
use crate::token::Role;
use crate::workspace::Refusal;
use crate::workspace::settings::EFFORT;

/// A new text for a persona, prompt or skill.
#[derive(Debug, Clone, Default)]
pub struct Edit {
    pub name: String,
    /// The whole file if it has a header; else a new body under the old header.
    pub content: String,
    pub description: Option<String>,
    pub dry_run: bool,
    /// The [`Persona::version`] that it was written over. Empty for a new one.
    pub based_on: Option<String>,
}

pub struct SavedDocument {
    pub name: String,
    pub source: String,
    pub is_new: bool,
    pub diff: String,
}

const OWN_PERSONA: Refusal =
    Refusal::OwnerOnly("edit its own persona, or a skill of it", "agents save");

impl Workspace {
    /// A file that the user names, which a clone may have made a link to anywhere.
    pub fn read_named_file(&self, path: &str, limit: Limit) -> Result<text::Decoded> {
        let path = self.config.places.resolve(path);
        self.logs.approvals().check_links(&path)?;
        let file = std::fs::File::open(&path).doing("read", &path)?;
        Ok(disk::read_any_text(file, &path, limit)?)
    }

    pub fn document(&self, kind: DocumentKind, name: &str) -> Result<(String, Persona)> {
        let missing = || Error::NotFound {
            noun: kind.noun(),
            given: text::one_line(name, 80),
            hint: "List them to see their names.".into(),
        };
        let Document { name, content } =
            kind.find(self.logs.approvals(), name).ok_or_else(missing)?;
        Ok((name, self.without_keys(content?)))
    }

    pub(super) fn without_keys(&self, file: Persona) -> Persona {
        let text = file.text.verbatim();
        let scrubbed = self.config.secrets.scrub(&text);
        if scrubbed == text {
            file
        } else {
            Persona::parse(file.source.clone(), &scrubbed)
                .expect("scrubbing leaves a text, as there was one")
        }
    }

    /// A file that cannot be read is a notice.
    pub fn documents(&self, caller: &Caller, kind: DocumentKind) -> Vec<(String, Persona)> {
        let readable = |Document { name, content }| {
            content
                .inspect_err(|problem| caller.notify(problem.to_string()))
                .ok()
                .map(|content| (name, self.without_keys(content)))
        };
        kind.list(self.logs.approvals()).into_iter().filter_map(readable).collect()
    }

    pub fn save_persona(&self, caller: &Caller, edit: &Edit) -> Result<SavedDocument> {
        caller.require(Role::Manager)?;
        let name = edit.name.split('/').map(agent_name).collect::<Result<Vec<_>, _>>()?.join("/");
        let old =
            if self.personas.is_confined(&name) { self.personas.find(&name).ok() } else { None };
        let new = self.edited(edit, old.as_ref())?;
        let is_own = |name: &str| caller.is_persona(name);
        let is_own_file = old
            .as_ref()
            .zip(self.own_persona(caller))
            .is_some_and(|(old, own)| old.source == own.source);
        if is_own(&name) || is_own_file || new.frontmatter.word("name").is_some_and(is_own) {
            return Err(OWN_PERSONA.into());
        }
        // One that is built in, or in the home folder, gets a file in the project that wins over it.
        let places = &self.config.places;
        let in_place = old.as_ref().map(|old| places.local(&old.source)).filter(|path| {
            path.is_file()
                && (path.starts_with(&places.project)
                    || path.starts_with(&self.config.agents_folder))
        });
        let path = in_place.unwrap_or_else(|| self.config.agents_folder.join(format!("{name}.md")));
        self.write_document(name, &path, old, new, edit)
    }

    pub fn save_document(
        &self,
        caller: &Caller,
        kind: DocumentKind,
        edit: &Edit,
    ) -> Result<SavedDocument> {
        caller.require(if kind == DocumentKind::Skills { Role::Manager } else { Role::Editor })?;
        limits::TOPIC.check("The name", edit.name.len())?;
        let (places, slug) = (&self.config.places, DocumentKind::slug(&edit.name));
        let folder = if slug.is_empty() { None } else { kind.folders(places).into_iter().next() };
        let folder = folder.ok_or_else(|| {
            Error::Invalid(
                "It needs a name with a letter or digit in it, and a project or home folder to \
                 be saved in."
                    .into(),
            )
        })?;
        let is_own_skill = |own: Persona| {
            own.frontmatter
                .list("skills")
                .any(|skill| documents::key(skill) == documents::key(&slug))
        };
        if kind == DocumentKind::Skills && self.own_persona(caller).is_some_and(is_own_skill) {
            return Err(OWN_PERSONA.into());
        }
        let (name, old) = kind
            .find(self.logs.approvals(), &slug)
            .map_or((slug, None), |found| (found.name, found.content.ok()));
        let mut new = self.edited(edit, old.as_ref())?;
        // Hosts skip a skill that lacks these.
        for (key, value) in
            [("name", name.clone()), ("description", text::one_line(new.prompt(), 120))]
        {
            if kind == DocumentKind::Skills && new.frontmatter.get(key).is_none() {
                new.text.frontmatter = with_field(&new.text.frontmatter, key, &value);
            }
        }
        self.write_document(name.clone(), &kind.path(&folder, &name), old, new, edit)
    }

    fn edited(&self, edit: &Edit, old: Option<&Persona>) -> Result<Persona> {
        let content = self.config.admit("The content", &edit.content, limits::PERSONA)?;
        let content = match old {
            Some(old) if content.trim().is_empty() && edit.description.is_some() => {
                old.text.verbatim()
            }
            _ => content,
        };
        let mut text =
            Persona::parse(edit.name.clone(), &format!("{}\n", content.trim_end()))?.text;
        if let Some(old) = old
            && text.frontmatter.is_empty()
        {
            text.frontmatter.clone_from(&old.text.frontmatter);
        }
        if let Some(description) = &edit.description {
            text.frontmatter = with_field(
                &text.frontmatter,
                "description",
                &self.config.admit("The description", description, limits::NAME)?,
            );
        }
        let new = Persona::parse(edit.name.clone(), &text.verbatim())?;
        limits::PERSONA.check("The content", text.verbatim().len())?;
        new.choice(&self.config.file().names)?;
        new.frontmatter.word(EFFORT.key).map(|effort| EFFORT.parse(effort)).transpose()?;
        Ok(new)
    }

    fn write_document(
        &self,
        name: String,
        path: &Utf8Path,
        old: Option<Persona>,
        new: Persona,
        edit: &Edit,
    ) -> Result<SavedDocument> {
        self.logs.approvals().check_links(path)?;
        let is_new = !path.exists();
        if edit.based_on.as_ref().is_some_and(|it| {
            *it != old
                .as_ref()
                .map(|old| self.without_keys(old.clone()).version())
                .unwrap_or_default()
        }) {
            return Err(Error::Conflict(match edit.based_on.as_deref() {
                Some("") => {
                    format!("{name} exists already. Choose another name, or edit that one.")
                }
                _ => format!(
                    "{name} has a newer text than the one that you began with, so nothing was saved. Compare the two first."
                ),
            }));
        }
        if !is_new && old.is_none() {
            return Err(Error::Conflict(format!(
                "{path} is there but cannot be read, and saving would destroy it. Mend or \
                 remove the file first."
            )));
        }
        let (before, after) =
            (old.map(|old| old.text.verbatim()).unwrap_or_default(), new.text.verbatim());
        if !edit.dry_run && (is_new || before != after) {
            Confined::own_file(path).replace(after.as_bytes(), Durability::Synced)?;
        }
        let source = self.config.places.portable(path);
        let diff = TextDiff::configure()
            .timeout(std::time::Duration::from_secs(1))
            .diff_lines(&before, &after)
            .unified_diff()
            .header(&source, &source)
            .to_string();
        Ok(SavedDocument { name, source, is_new, diff })
    }

    /// A persona's body with its skills, and those of them that could not be had.
    pub(in crate::engine) fn with_skills(&self, persona: &Persona) -> (String, Vec<Error>) {
        let (mut body, mut problems) = (persona.text.body.clone(), Vec::new());
        for skill in persona.frontmatter.list("skills") {
            let found = self.document(DocumentKind::Skills, skill);
            match found
                .and_then(|found| self.permit_skill(persona, skill, &found.1).map(|()| found))
            {
                Ok((name, skill)) => {
                    body = format!("{}\n\n# Skill: {name}\n\n{}\n", body.trim_end(), skill.prompt())
                }
                Err(problem) => problems.push(problem),
            }
        }
        (body, problems)
    }

    /// A persona that git brought could name any skill in the user's home folder.
    fn permit_skill(&self, persona: &Persona, name: &str, skill: &Persona) -> Result<()> {
        let places = &self.config.places;
        let grant = Grant::Skill { file: skill.source.clone(), persona: persona.source.clone() };
        let reaches_out =
            places.is_in_project(&persona.source) && !places.is_in_project(&skill.source);
        let file = places.local(&persona.source);
        if reaches_out
            && !self.logs.approvals().has_or_wrote(
                &grant,
                &file.canonicalize_utf8().unwrap_or(file),
                name,
            )
        {
            return Err(Waiting(grant).into());
        }
        Ok(())
    }
}
