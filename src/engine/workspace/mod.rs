//! Personas, prompts, skills and settings.

pub mod documents;
pub mod roster;
pub mod settings;
