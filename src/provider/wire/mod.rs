//! The wire formats of the HTTP APIs, one to a file, and the stream reader that they share.

pub mod anthropic;
pub mod chat_completions;
pub mod framing;
pub mod ollama;
pub mod replicate;
pub mod stream;
