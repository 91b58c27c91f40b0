//! What can be done with a session without calling a model.

pub mod fork;
pub mod history;
pub mod lookup;
