//! What is derived from logs. All of it can be deleted, and comes back the same.

pub mod catalog;
mod fold;
pub mod markdown;
pub mod transcript;

pub use fold::Folded;
