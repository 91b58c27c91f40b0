//! Memories, signals and mail, and who is there to get them.

pub mod collections;
pub mod mail;
pub mod presence;
pub mod signals;
