//! Behaviour through the real binary, in a cleared environment, against loopback servers.

#![cfg(unix)]

mod backlog;
mod claude;
mod clones;
mod collaborations;
mod command_line;
mod compatibility;
mod configuration;
mod costs;
mod crashes;
mod damage;
#[cfg(feature = "embedded")]
mod embedded;
mod endpoints;
mod files;
mod foreign_tools;
mod forks;
mod git;
mod handoffs;
mod hub;
mod layers;
mod live;
mod live_clis;
mod live_tools;
mod long_history;
mod mail;
mod manual;
mod media;
mod meetings;
mod memory;
mod moderated;
mod naming;
mod near_misses;
mod network;
mod own_tools;
mod panels;
mod personas;
mod protocol;
mod providers;
mod refusals;
mod replay;
mod review;
mod search;
mod setup;
mod signals;
mod steps;
mod stress;
mod support;
mod tables;
mod terminal;
mod tracing;
mod upkeep;
mod wires;
mod workspace;
mod worktrees;
