//! Finds personas by name. Nothing is cached: every use reads the file, so no edit is missed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use tracing::{debug, warn};

use super::{Persona, PersonaError, frontmatter, has_persona_extension, read_file};
use crate::approval::{Approvals, Waiting};
use crate::base::text;
use crate::model::Provider;
use crate::os::disk::Stamp;
use crate::setup::config::{Config, Places, slashed};

pub(super) const BUILTIN_PREFIX: &str = "builtin:";
/// What a bare model is seated as in an evaluation. No file of the project can stand in for it.
pub const SOLVER: &str = "builtin:solver";
const SOLVER_ROLE: [(&str, &str); 1] = [("solver", include_str!("roles/solver.txt"))];
const BUILTIN: [(&str, &str); 5] = [
    ("cfo", include_str!("../../personas/cfo.md")),
    ("engineer", include_str!("../../personas/engineer.md")),
    ("moderator", include_str!("../../personas/moderator.md")),
    ("product-lead", include_str!("../../personas/product-lead.md")),
    ("skeptic", include_str!("../../personas/skeptic.md")),
];
const ROLES: [(&str, &str); 4] = [
    ("codereviewer", include_str!("roles/codereviewer.txt")),
    ("default", include_str!("roles/default.txt")),
    ("no-persona", include_str!("roles/no-persona.txt")),
    ("planner", include_str!("roles/planner.txt")),
];
/// Unlike the others, these give way to a persona of the same name.
const REVIEW_ROLES: [(&str, &str); 2] = [
    ("change-reviewer", include_str!("roles/change-reviewer.txt")),
    ("security", include_str!("roles/security.txt")),
];
/// An editor's save is several events in quick succession.
const SAVE_TIME: std::time::Duration = std::time::Duration::from_millis(40);
const COPILOT_ENDING: &str = ".agent";
const MAX_DEPTH: usize = 8;
const NOT_PERSONAS: [&str; 4] = ["readme", "license", "changelog", "contributing"];

/// The folders in which personas are looked up, and the built-in ones.
#[derive(Clone)]
pub struct Library {
    places: Places,
    approvals: Arc<Approvals>,
    /// In order of precedence.
    folders: Vec<Utf8PathBuf>,
}

#[derive(Debug, Default)]
pub struct Listing {
    /// Each with a name that finds it.
    pub personas: Vec<(String, Persona)>,
    pub problems: Vec<PersonaError>,
}

/// A file in a persona folder, and what it answers to.
struct Candidate {
    path: Utf8PathBuf,
    /// Its path in the folder, without extension or decoration: `web/reviewer`.
    qualified: String,
    declared: Option<String>,
}

impl Candidate {
    fn new(approvals: &Approvals, folder: &Utf8Path, path: Utf8PathBuf) -> Self {
        let relative = slashed(&path.strip_prefix(folder).unwrap_or(&path).with_extension(""));
        let plain = relative.strip_suffix("/AGENT").or(relative.strip_suffix(COPILOT_ENDING));
        let plain = plain.unwrap_or(&relative);
        let qualified = plain.strip_prefix("subagent-").unwrap_or(plain).to_owned();
        // A file in another encoding still answers to its name, with its error. Or a built-in would stand in for it.
        let text = match read_file(approvals, &path) {
            Err(PersonaError::Read(crate::os::disk::ReadError::Undecodable(..))) => {
                String::from_utf8_lossy(&std::fs::read(&path).unwrap_or_default()).into()
            }
            text => text.unwrap_or_default(),
        };
        let declared = frontmatter::parse(&text).0.word("name").map(Into::into);
        Self { path, qualified, declared }
    }

    fn short(&self) -> &str {
        crate::session::short_name(&self.qualified)
    }

    /// Best first.
    fn names(&self) -> impl Iterator<Item = &str> {
        self.declared.as_deref().into_iter().chain([self.short(), &self.qualified])
    }
}

/// The files of one folder, by the names that they answer to.
struct Index<'a> {
    by_path: HashMap<String, Vec<&'a Candidate>>,
    by_name: HashMap<String, Vec<&'a Candidate>>,
}

impl<'a> Index<'a> {
    fn of(candidates: &'a [Candidate]) -> Self {
        let mut index = Self { by_path: HashMap::new(), by_name: HashMap::new() };
        for candidate in candidates {
            index.by_path.entry(candidate.qualified.to_lowercase()).or_default().push(candidate);
            for name in HashSet::<String>::from_iter(candidate.names().map(str::to_lowercase)) {
                index.by_name.entry(name).or_default().push(candidate);
            }
        }
        index
    }

    /// The files that `name` means: by their path if any is, else by file or frontmatter name.
    fn matching(&self, name: &str) -> &[&'a Candidate] {
        let path = Utf8Path::new(name);
        let bare = if has_persona_extension(path) { path.with_extension("") } else { path.into() };
        let wanted = slashed(&bare).to_lowercase();
        let undecorated = wanted.strip_suffix(COPILOT_ENDING).unwrap_or(&wanted);
        let mut found = [&wanted, undecorated]
            .into_iter()
            .flat_map(|name| [self.by_path.get(name), self.by_name.get(name)]);
        found.find_map(|files| files).map_or(&[], Vec::as_slice)
    }
}

impl Library {
    pub fn starters() -> impl Iterator<Item = (&'static str, &'static str)> {
        BUILTIN.into_iter()
    }

    pub fn new(config: &Config, approvals: &Arc<Approvals>) -> Self {
        let places = config.places.clone();
        let mut folders = vec![config.agents_folder.clone()];
        let in_home = places.home.as_ref().map(|home| home.join(".claude/agents"));
        for folder in [Some(places.project.join("personas")), in_home].into_iter().flatten() {
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        Self { places, approvals: approvals.clone(), folders }
    }

    /// Calls `changed` after any change to a persona or prompt file from now on, until it returns false.
    pub fn watch(&self, mut changed: impl FnMut() -> bool + Send + 'static) {
        let watched =
            [self.folders.clone(), super::documents::DocumentKind::Prompts.folders(&self.places)]
                .concat();
        let (folders, approvals) = (watched.clone(), self.approvals.clone());
        let snapshot = move || -> Vec<_> {
            folders
                .iter()
                .flat_map(|folder| files_under(&approvals, folder))
                .map(|file| (Stamp::of(&file), file))
                .collect()
        };
        let mut known = snapshot();
        crate::os::watch::spawn(watched, SAVE_TIME, move || {
            let before = std::mem::replace(&mut known, snapshot());
            before == known || changed()
        });
    }

    pub fn find(&self, name: &str) -> Result<Persona, PersonaError> {
        if let Some((_, solver)) = built_in(&SOLVER_ROLE).find(|_| name == SOLVER) {
            return Ok(solver);
        }
        let literal = self.places.resolve(name);
        if has_persona_extension(&literal) && literal.is_file() {
            return self.load(&literal);
        }
        let mut known = Vec::new();
        for folder in &self.folders {
            if let Some(path) = self.usual_paths(folder, name).iter().find(|path| path.is_file()) {
                return self.load(path);
            }
            let candidates = candidates(&self.approvals, folder);
            match Index::of(&candidates).matching(name)[..] {
                [] => known.extend(candidates),
                [only] => return self.load(&only.path),
                ref several => {
                    let files = several.iter().map(|candidate| candidate.path.clone()).collect();
                    return Err(PersonaError::Ambiguous { name: name.to_owned(), files });
                }
            }
        }
        if let Some(builtin) =
            built_in(&BUILTIN).find(|(known, _)| known.eq_ignore_ascii_case(name))
        {
            return Ok(builtin.1);
        }
        if literal.is_file() {
            return Err(PersonaError::WrongKind(literal));
        }
        let names =
            known.iter().flat_map(Candidate::names).chain(BUILTIN.iter().map(|(name, _)| *name));
        Err(PersonaError::NotFound {
            name: name.to_owned(),
            near: text::near_names(name, names).into_iter().map(Into::into).collect(),
            tried: std::iter::once(literal)
                .chain(self.usual_paths(&self.folders[0], name))
                .collect(),
            folders: self.folders.clone(),
        })
    }

    pub fn folders(&self) -> &[Utf8PathBuf] {
        &self.folders
    }

    /// A source comes from a log, which anyone may have written, so only our own folders count.
    pub fn follows(&self, source: &str) -> bool {
        let path = self.places.local(source);
        !source.starts_with(BUILTIN_PREFIX)
            && self.folders.iter().any(|folder| path.starts_with(folder))
    }

    /// For a path with its links resolved.
    pub fn holds(&self, path: &Utf8Path) -> bool {
        self.folders
            .iter()
            .flat_map(|folder| folder.canonicalize_utf8())
            .any(|folder| path.starts_with(folder))
    }

    /// Whether a name can only lead into the persona folders.
    pub fn is_confined(&self, name: &str) -> bool {
        let literal = self.places.resolve(name);
        let is_plain = !name.starts_with('~')
            && Utf8Path::new(name)
                .components()
                .all(|part| matches!(part, camino::Utf8Component::Normal(_)));
        is_plain
            && (!literal.is_file() || self.folders.iter().any(|folder| literal.starts_with(folder)))
    }

    /// A panelist's role: `<name>.txt` in the first of `folders` that has it, else a built-in role,
    /// else any persona.
    pub fn role(
        &self,
        name: &str,
        folders: impl Iterator<Item = Utf8PathBuf>,
    ) -> Result<Persona, PersonaError> {
        let for_reviews =
            |name| built_in(&REVIEW_ROLES).find(|(known, _)| *known == name).map(|(_, role)| role);
        // No file of the project can stand in for it.
        if let Some(role) = name.strip_prefix(BUILTIN_PREFIX).and_then(for_reviews) {
            return Ok(role);
        }
        let files: Vec<_> = folders.map(|folder| folder.join(format!("{name}.txt"))).collect();
        if let Some(file) = files.iter().find(|file| !name.contains(['/', '\\']) && file.exists()) {
            return self.load(file);
        }
        if let Some((_, role)) = built_in(&ROLES).find(|(known, _)| *known == name) {
            return Ok(role);
        }
        let found = self.find(name).or_else(|error| match error {
            PersonaError::NotFound { .. } => for_reviews(name).ok_or(error),
            other => Err(other),
        });
        found.map_err(|mut error| {
            if let PersonaError::NotFound { near, tried, .. } = &mut error {
                let known =
                    ROLES.iter().map(|(name, _)| *name).chain(Provider::CLIS.map(Provider::name));
                near.extend(text::near_names(name, known).into_iter().map(String::from));
                tried.splice(0..0, files);
            }
            error
        })
    }

    /// What a seat's file says now. `None` leaves the seat with its logged text.
    pub fn reload(&self, source: &str) -> Option<Persona> {
        let path = self.follows(source).then(|| self.places.local(source))?;
        let persona = read_file(&self.approvals, &path)
            .ok()
            .and_then(|text| Persona::parse(source.to_owned(), &text).ok());
        if persona.is_none() {
            warn!(%path, "a persona cannot be read, so its seat keeps the logged text");
        }
        persona
    }

    /// Every persona that can be seated, by name.
    pub fn list(&self) -> Listing {
        let mut listing = Listing::default();
        let mut shadowed = HashSet::new();
        for folder in &self.folders {
            let candidates = candidates(&self.approvals, folder);
            let index = Index::of(&candidates);
            for candidate in &candidates {
                let finds_it = |name: &&str| {
                    !shadowed.contains(&name.to_lowercase())
                        && match self.usual_paths(folder, name).iter().find(|path| path.is_file()) {
                            Some(path) => *path == candidate.path,
                            None => {
                                matches!(index.matching(name), [only] if only.path == candidate.path)
                            }
                        }
                };
                match (candidate.names().find(finds_it), self.load(&candidate.path)) {
                    (Some(name), Ok(persona)) => listing.personas.push((name.to_owned(), persona)),
                    (_, Err(problem)) => listing.problems.push(problem),
                    (None, Ok(_)) => {}
                }
            }
            let told: Vec<String> = listing.problems.iter().map(ToString::to_string).collect();
            let waiting = self.approvals.waiting_links(folder).into_iter().map(Waiting);
            listing
                .problems
                .extend(waiting.filter(|it| !told.contains(&it.to_string())).map(Into::into));
            shadowed.extend(candidates.iter().flat_map(Candidate::names).map(str::to_lowercase));
        }
        let unshadowed = built_in(&BUILTIN).filter(|(name, _)| !shadowed.contains(*name));
        listing.personas.extend(unshadowed.map(|(name, persona)| (name.to_owned(), persona)));
        listing.personas.sort_by_key(|(name, _)| name.to_lowercase());
        listing
    }

    fn usual_paths(&self, folder: &Utf8Path, name: &str) -> [Utf8PathBuf; 3] {
        [format!("{name}.md"), format!("subagent-{name}.md"), format!("{name}/AGENT.md")]
            .map(|file| self.places.resolve(folder.join(file).as_str()))
    }

    fn load(&self, path: &Utf8Path) -> Result<Persona, PersonaError> {
        Persona::parse(self.places.portable(path), &read_file(&self.approvals, path)?)
    }
}

fn built_in(texts: &'static [(&str, &str)]) -> impl Iterator<Item = (&'static str, Persona)> {
    texts.iter().filter_map(|&(name, text)| {
        // A checkout on Windows may have given the files CRLF.
        let text = text::decode(text.as_bytes()).ok()?;
        Some((name, Persona::parse(format!("{BUILTIN_PREFIX}{name}"), &text).ok()?))
    })
}

fn candidates(approvals: &Approvals, folder: &Utf8Path) -> Vec<Candidate> {
    let files = files_under(approvals, folder).into_iter();
    files.map(|path| Candidate::new(approvals, folder, path)).collect()
}

/// The persona files in a folder and its subfolders, in a fixed order.
fn files_under(approvals: &Approvals, folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let is_persona = |path: &Utf8Path| {
        let stem = path.file_stem().unwrap_or("").to_ascii_lowercase();
        has_persona_extension(path) && !NOT_PERSONAS.contains(&stem.as_str())
    };
    let mut files: Vec<Utf8PathBuf> = walkdir::WalkDir::new(folder)
        .follow_links(true)
        .max_depth(MAX_DEPTH)
        .into_iter()
        .filter_entry(|entry| {
            let is_hidden =
                entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
            let may_lead_out =
                entry.file_type().is_dir() && (entry.depth() == 0 || entry.path_is_symlink());
            let is_approved = || {
                Utf8Path::from_path(entry.path())
                    .is_some_and(|path| approvals.check_links(path).is_ok())
            };
            !is_hidden && (!may_lead_out || is_approved())
        })
        .filter_map(|entry| {
            entry.inspect_err(|error| debug!(%error, "not searched for personas")).ok()
        })
        .filter(|entry| entry.file_type().is_file())
        .filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok())
        .filter(|path| is_persona(path))
        .collect();
    files.sort();
    files
}
