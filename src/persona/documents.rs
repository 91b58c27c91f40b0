//! The libraries of prompts and skills: Markdown files that are read afresh at each use.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Persona, PersonaError, read_file};
use crate::approval::Approvals;
use crate::os::disk;
use crate::setup::config::Places;

/// The Markdown files, other than personas, that are kept by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DocumentKind {
    Prompts,
    Skills,
}

pub struct Document {
    pub name: String,

    /// It has a persona's layout: a header, and a body.
    pub content: Result<Persona, PersonaError>,
}

/// What is left of a name without case, spaces and punctuation.
pub fn key(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl DocumentKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Prompts => "Prompt",
            Self::Skills => "Skill",
        }
    }

    /// New files go in the first, which wins.
    pub fn folders(self, places: &Places) -> Vec<Utf8PathBuf> {
        let under = match self {
            Self::Prompts => ".claude/roundtable/prompts",
            Self::Skills => ".claude/skills",
        };
        let project = places.has_project().then_some(&places.project);
        project.into_iter().chain(&places.home).map(|root| root.join(under)).collect()
    }

    /// A name with a letter or digit in it is safe as a file's.
    pub fn slug(name: &str) -> String {
        name.to_lowercase()
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join("-")
    }

    pub fn path(self, folder: &Utf8Path, slug: &str) -> Utf8PathBuf {
        folder.join(match self {
            Self::Prompts => format!("{slug}.md"),
            Self::Skills => format!("{slug}/SKILL.md"),
        })
    }

    /// Each name once, in order.
    fn files(self, places: &Places) -> Vec<(String, Utf8PathBuf)> {
        let mut files = Vec::new();
        for folder in self.folders(places) {
            let names =
                disk::files_in(&folder).into_iter().flatten().filter(|name| !name.starts_with('.'));
            let mut names: Vec<String> =
                names.map(|name| name.trim_end_matches(".md").into()).collect();
            names.sort();
            files.extend(
                names
                    .into_iter()
                    .map(|name| (self.path(&folder, &name), name))
                    .filter(|(path, _)| path.is_file())
                    .map(|(path, name)| (name, path)),
            );
        }
        files.sort_by_key(|(name, _)| key(name));
        files.dedup_by_key(|(name, _)| key(name));
        files
    }

    pub fn list(self, approvals: &Approvals) -> Vec<Document> {
        self.files(approvals.places()).into_iter().map(|file| read(approvals, file)).collect()
    }

    pub fn find(self, approvals: &Approvals, name: &str) -> Option<Document> {
        self.files(approvals.places())
            .into_iter()
            .find(|(known, _)| key(known) == key(name))
            .map(|file| read(approvals, file))
    }
}

fn read(approvals: &Approvals, (name, path): (String, Utf8PathBuf)) -> Document {
    Document {
        content: read_file(approvals, &path)
            .and_then(|text| Persona::parse(approvals.places().portable(&path), &text)),
        name,
    }
}
