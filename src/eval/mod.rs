//! The rules of an evaluation, as pure functions: its cases, its scores and what they show.

pub mod bugs;
pub mod cases;
pub mod report;
pub mod score;
pub mod stats;
