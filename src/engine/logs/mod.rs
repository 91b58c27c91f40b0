//! Reads and appends to the store's logs.

pub mod append;
pub mod journal;
pub mod ledger;
pub mod partials;
