//! Types and helpers that every other layer uses. Nothing here does I/O or reads a clock.

pub mod credentials;
pub mod event;
pub mod finding;
pub mod identity;
pub mod json;
pub mod limits;
pub mod text;
pub mod time;
pub mod words;
pub mod yaml;
