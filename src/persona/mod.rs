//! Persona files: reading one, finding one by name, and noticing when they change.

pub mod documents;
pub mod frontmatter;
mod library;
mod tools;

use camino::{Utf8Path, Utf8PathBuf};
pub use frontmatter::{Frontmatter, with_field};
pub use library::{Library, Listing, SOLVER};
pub use tools::allows_tool;

use crate::approval::{Approvals, Waiting};
use crate::base::limits;
use crate::os::disk;
use crate::os::disk::ReadError;
use crate::session::event::PersonaText;
use crate::session::{Choice, Names};

/// Where a project keeps the roles of panelists.
pub const ROLES_FOLDER: &str = ".claude/roundtable/roles";
const EXTENSIONS: [&str; 3] = ["md", "markdown", "txt"];

#[derive(Debug, thiserror::Error)]
pub enum PersonaError {
    #[error("{}", not_found(.name, .near, .tried, .folders))]
    NotFound { name: String, near: Vec<String>, tried: Vec<Utf8PathBuf>, folders: Vec<Utf8PathBuf> },
    #[error("The persona name `{name}` is ambiguous: it fits \
                     {}. Name one by its folder too.", join(.files, " and "))]
    Ambiguous { name: String, files: Vec<Utf8PathBuf> },
    #[error(
        "The persona {0} has no text: it is empty apart from any frontmatter. Write its \
         instructions in it."
    )]
    Empty(String),
    #[error(
        "{0} cannot be a persona: only .md, .markdown and .txt files can. Copy its text into one."
    )]
    WrongKind(Utf8PathBuf),
    #[error("In the frontmatter of {0}: {1}")]
    Provider(String, crate::model::UnknownProvider),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Waiting(#[from] Waiting),
}

fn not_found(
    name: &str,
    near: &[String],
    tried: &[Utf8PathBuf],
    folders: &[Utf8PathBuf],
) -> String {
    let suggestion = match near {
        [] => String::new(),
        near => format!(" Did you mean {}?", join(near, " or ")),
    };
    format!(
        "Persona not found: {name}.{suggestion} Tried {}; then everything under {}, and the \
         built-in ones. Create one of those files, or list the personas to see their names.",
        join(tried, ", "),
        join(folders, ", ")
    )
}

fn join(items: &[impl ToString], separator: &str) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
}

/// A Markdown file that has been read. Prompts and skills have this shape too.
#[derive(Debug, Clone, PartialEq)]
pub struct Persona {
    /// The file in its portable form, or `builtin:<name>`.
    pub source: String,
    pub text: PersonaText,
    pub frontmatter: Frontmatter,
}

impl Persona {
    /// It changes whenever the text does.
    pub fn version(&self) -> String {
        crate::approval::digest(&self.text.verbatim())
    }

    pub fn parse(source: String, text: &str) -> Result<Self, PersonaError> {
        let (frontmatter, body_start) = frontmatter::parse(text);
        let (header, body) = text.split_at(body_start);
        if body.trim().is_empty() {
            return Err(PersonaError::Empty(source));
        }
        let text = PersonaText { frontmatter: header.to_owned(), body: body.to_owned() };
        Ok(Self { source, text, frontmatter })
    }

    pub fn is_built_in(&self) -> bool {
        self.source.starts_with(library::BUILTIN_PREFIX)
    }

    pub fn prompt(&self) -> &str {
        self.text.body.trim()
    }

    pub fn description(&self) -> Option<&str> {
        self.frontmatter.get("description")
    }

    /// What is nearly right in its header.
    pub fn doubts(&self) -> Vec<String> {
        let doubts = self.frontmatter.doubts(&self.text.body).into_iter();
        doubts.map(|doubt| format!("In the frontmatter of {}: {doubt}", self.source)).collect()
    }

    /// The provider and model that the frontmatter asks for.
    pub fn choice(&self, names: &Names) -> Result<Choice, PersonaError> {
        let is_unset =
            |word: &str| ["inherit", "default"].iter().any(|it| it.eq_ignore_ascii_case(word));
        let set = |key| self.frontmatter.word(key).filter(|word| !is_unset(word));
        names
            .pair(set("provider"), set("model"))
            .map_err(|error| PersonaError::Provider(self.source.clone(), error))
    }
}

fn has_persona_extension(path: &Utf8Path) -> bool {
    path.extension()
        .is_some_and(|found| EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(found)))
}

/// A persona's text goes to a provider and into a log, so a link must not lead to a key file.
fn read_file(approvals: &Approvals, path: &Utf8Path) -> Result<String, PersonaError> {
    approvals.check_links(path)?;
    let real = disk::link_target(path).unwrap_or_else(|| path.to_owned());
    if !has_persona_extension(&real) || real.metadata().is_ok_and(|it| !it.is_file()) {
        return Err(PersonaError::WrongKind(real));
    }
    Ok(disk::read_text(path, limits::PERSONA)?)
}
