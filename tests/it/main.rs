//! Behaviour through the real binary, in a cleared environment, against loopback servers.

#![cfg(unix)]

mod claude;
mod collaborations;
mod command_line;
mod configuration;
mod crashes;
mod damage;
mod live;
mod meetings;
mod personas;
mod protocol;
mod providers;
mod support;
