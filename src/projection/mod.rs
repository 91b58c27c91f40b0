//! What is derived from logs. All of it can be deleted, and comes back the same.

pub mod backlog;
pub mod bills;
pub mod cache;
pub mod catalog;
pub mod compare;
mod fold;
pub mod html;
pub mod markdown;
mod merged;
pub mod search;
pub mod transcript;
pub mod transcript_file;

pub use fold::{Folded, History, decode, meta};
pub use merged::{Merged, Need, read_merged};

/// Told, during a long job, what is being done and how many of how many are finished.
pub type OnProgress<'a> = &'a dyn Fn(&str, usize, usize);
