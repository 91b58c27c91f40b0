//! Personas and saved prompts, as MCP prompts.

use rmcp::model::{GetPromptResult, Prompt, PromptMessage, Role};

use crate::engine::{Caller, Engine, Result};
use crate::persona::documents::DocumentKind;
use crate::report::workspace;

/// Goes before the name of a saved prompt that a persona has too.
const PREFIX: &str = "prompt:";

pub fn list(engine: &Engine, caller: &Caller) -> Vec<Prompt> {
    let mut all = engine.workspace.list_personas(caller).personas;
    for (name, prompt) in engine.workspace.documents(caller, DocumentKind::Prompts) {
        let is_taken = engine.workspace.persona(caller, &name).is_ok();
        all.push((if is_taken { format!("{PREFIX}{name}") } else { name }, prompt));
    }
    all.iter().map(|(name, it)| Prompt::new(name, workspace::description(it), None)).collect()
}

pub fn get(engine: &Engine, caller: &Caller, name: &str) -> Result<GetPromptResult> {
    let saved = |missing| {
        engine
            .workspace
            .document(DocumentKind::Prompts, name.trim_start_matches(PREFIX))
            .map(|(_, prompt)| prompt)
            .map_err(|_| missing)
    };
    let found = engine.workspace.persona(caller, name).or_else(saved)?;
    let mut result =
        GetPromptResult::new(vec![PromptMessage::new_text(Role::User, found.prompt())]);
    result.description = workspace::description(&found);
    Ok(result)
}
