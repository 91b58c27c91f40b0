//! What is derived from logs. All of it can be deleted, and comes back the same.

pub mod catalog;
pub mod compare;
mod fold;
pub mod html;
pub mod markdown;
pub mod search;
pub mod transcript;
mod words;

pub use fold::{Folded, History, decode, meta};

/// Told, during a long job, what is being done and how many of how many are finished.
pub type Meter<'a> = &'a dyn Fn(&str, usize, usize);
