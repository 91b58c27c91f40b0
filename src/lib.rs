//! An MCP server and command line where personas meet on any model, with every turn kept in a
//! JSONL log.
//!
//! The library reads stores ([`Store`]) and runs the command ([`run_cli`]). `docs/architecture.md`
//! is the map of the rest.

#![forbid(unsafe_code)]

mod access;
mod api;
mod chat;
mod child;
mod cli;
mod collection;
mod config;
mod cost;
mod disk;
mod engine;
mod event;
#[cfg(all(unix, any(test, fuzzing)))]
pub mod fuzzing;
mod hosts;
mod identity;
mod limits;
mod lock;
mod log;
#[cfg_attr(test, path = "simulation/machine.rs")]
mod machine;
mod manual;
mod mcp;
mod persona;
mod projection;
mod provider;
mod report;
mod session;
#[cfg(test)]
mod simulation;
mod store;
mod text;
mod time;
mod usage;
mod watch;
mod web;
mod workspace;

pub use api::{Error, Store};
pub use cli::run_cli;
