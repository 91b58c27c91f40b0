//! The rules of a collection, as pure functions. It is a log that never ends, and holds memories,
//! signals that point at them, and mail.

pub mod decide;
pub mod event;
pub mod mail;
mod name;
mod state;
#[cfg(test)]
mod tests;
pub mod wake;

pub use decide::Refusal;
pub use name::{IdKind, Name};
pub use state::{Collection, Memory, Signal};
