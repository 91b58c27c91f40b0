//! Everything that may call a model.

pub mod chat;
pub mod model_calls;
pub mod moderated;
pub mod panel;
pub mod resume;
pub mod run;
pub mod start;
pub mod turns;
