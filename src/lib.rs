//! An MCP server and command line where personas meet on any model, with every turn kept in a
//! JSONL log.
//!
//! The library reads stores ([`Store`]) and runs the command ([`run_cli`]). `docs/architecture.md`
//! is the map of the rest.

#![forbid(unsafe_code)]

mod api;
mod approval;
mod base;
mod child;
mod cli;
mod collection;
mod command;
mod database;
mod engine;
mod eval;
#[cfg(all(unix, any(test, fuzzing)))]
pub mod fuzzing;
mod layout;
mod log;
mod mcp;
mod model;
mod os;
mod persona;
mod projection;
mod projects;
mod provider;
mod report;
mod session;
mod setup;
#[cfg(test)]
mod simulation;
mod table;
mod token;
mod toolbox;
mod trigger;
mod web;
mod workspace;

pub use api::{Error, Store};
pub use cli::run_cli;
