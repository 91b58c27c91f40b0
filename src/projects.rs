//! The user's other projects, each opened as an engine of its own.

use std::sync::Arc;

use crate::base::{limits, text};
use crate::engine::{Caller, Engine, Error, NewMemory, Result};
use crate::layout::STORE_FOLDERS;
use crate::persona::documents::key;
use crate::setup::config::Config;
use crate::setup::projects::Project;

/// The one that is open here comes first, whether or not it has a store yet.
pub fn list(engine: &Engine, caller: &Caller) -> Result<Vec<Project>> {
    caller.require_local("reach the operator's other projects")?;
    let (mut all, here) = (Project::all(&engine.config), Project::of(&engine.config));
    let known = all.iter().position(|it| it.store == here.store).map(|index| all.remove(index));
    all.insert(0, known.unwrap_or(here));
    Ok(all)
}

fn open(engine: &Engine, project: &Project) -> Arc<Engine> {
    let config = Config::new(
        engine.config.env.clone(),
        project.folder.clone(),
        Some(project.store.as_str()),
    );
    Engine::new(config, engine.runtime.handle().clone())
}

/// By its name, its folder or its store.
pub fn sibling(engine: &Arc<Engine>, caller: &Caller, given: &str) -> Result<Arc<Engine>> {
    let (all, path) = (list(engine, caller)?, engine.config.env.expand(given.trim()));
    let is_meant =
        |it: &&Project| key(&it.name) == key(given) || it.folder == path || it.store == path;
    match Vec::from_iter(all.iter().filter(is_meant))[..] {
        [only] if only.store == all[0].store => Ok(engine.clone()),
        [only] => Ok(open(engine, only)),
        [] => Err(Error::NotFound {
            noun: "Project",
            given: text::one_line(given, 80),
            hint: match text::near_names(given, all.iter().map(|it| it.name.as_str())).first() {
                Some(near) => format!("Did you mean {near}?"),
                None => "projects_list has those in which roundtable has been used.".into(),
            },
        }),
        [one, other, ..] => Err(Error::Invalid(format!(
            "Several projects have that name. Give its store, such as {} or {}.",
            one.store, other.store
        ))),
    }
}

/// A store in the user's data folder. Its mission is its first memory.
pub fn create_workspace(
    engine: &Engine,
    caller: &Caller,
    name: &str,
    mission: &str,
) -> Result<Project> {
    let (all, name) = (
        list(engine, caller)?,
        text::one_line(&engine.config.secrets.scrub(name), limits::NAME.max),
    );
    limits::TOPIC.check("The name", name.len())?;
    limits::NOTE.check("The mission", mission.len())?;
    let mission = engine.config.secrets.scrub(mission.trim());
    if mission.is_empty() {
        return Err(Error::Invalid("The mission is empty. Say what the workspace is for.".into()));
    }
    if !name.starts_with(char::is_alphanumeric)
        || !name.chars().all(|c| c.is_alphanumeric() || " -_".contains(c))
    {
        return Err(Error::Invalid(
            "A workspace's name has letters, digits, spaces, `-` and `_`. Choose another.".into(),
        ));
    }
    let data = engine
        .config
        .env
        .data_folder()
        .ok_or_else(|| Error::Setup("A workspace needs a home folder. Set HOME.".into()))?;
    let folder = data.join("workspaces").join(key(&name));
    let project = Project {
        store: folder.join(STORE_FOLDERS[0]),
        folder,
        mission: Some(mission.clone()),
        name,
    };
    if project.store.exists() || all.iter().any(|it| key(&it.name) == key(&project.name)) {
        return Err(Error::Conflict(format!(
            "There is a project called {} already. Choose another name.",
            project.name
        )));
    }
    project.register(&engine.config)?;
    let memory =
        NewMemory { content: mission, kind: Some("mission".into()), ..NewMemory::default() };
    open(engine, &project).inboxes.add_memory(caller, memory)?;
    caller.notify(format!("To work in it, start roundtable with --store {}", project.store));
    Ok(project)
}
