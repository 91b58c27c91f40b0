//! One of the user's projects, in a list.

use serde::Serialize;

use crate::setup::projects::Project;

#[derive(Clone, Serialize)]
pub struct ProjectRow<'a> {
    #[serde(flatten)]
    pub project: &'a Project,
    pub open_here: bool,
}

impl<'a> ProjectRow<'a> {
    /// The first is the one that is open.
    pub fn all(projects: &'a [Project]) -> impl Iterator<Item = Self> {
        projects.iter().enumerate().map(|(index, project)| Self { project, open_here: index == 0 })
    }
}
