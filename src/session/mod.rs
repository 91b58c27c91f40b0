//! The rules of a session, as pure functions: no I/O, no clock, no provider.
//!
//! [`decide`] turns a request into events, [`Session::evolve`] folds events into state, and a
//! [`Format`] says who speaks next.

mod compaction;
pub mod decide;
pub mod digest;
pub mod event;
pub mod fork;
pub mod format;
mod handoff;
mod id;
pub mod live;
mod names;
pub mod outcome;
mod overview;
mod prompt;
mod seat;
mod state;
mod steps;
#[cfg(test)]
pub mod tests;
mod timeline;

pub use format::{Ask, Format, Opening, SUMMARY_CUE};
pub use handoff::Handoff;
pub use id::{Kind, LAST, Scope, SessionId};
pub use names::Names;
pub use overview::{Activity, Overview, Seated, Status, Waiting};
pub use prompt::{Script, Wording};
pub use seat::{
    Choice, SeatError, SeatMove, SeatSpec, is_named_after, name_for_model, short_name, unique_names,
};
pub use state::{ORCHESTRATOR, RECORD, Session};
pub use steps::Step;
pub use timeline::{Asked, Entry, Failed, Message, Origin, Turn};
