//! What has been spent, and the quota rules that limit it.

pub mod bills;
pub mod quotas;
