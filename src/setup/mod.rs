//! How roundtable is set up on this machine: its configuration, its entry in each host, its manual.

pub mod config;
pub mod hosts;
pub mod manual;
pub mod projects;
pub mod trace;
