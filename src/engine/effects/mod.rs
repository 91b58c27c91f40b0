//! What follows from a session in other logs.

pub mod handoff;
pub mod work;
