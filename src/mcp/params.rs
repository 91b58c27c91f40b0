//! The arguments that several tools share.

use super::args::{Param, Shape};

pub const PROVIDER: Param = Param::optional("provider", Shape::Provider, "");
pub const EFFORT: Param = Param::optional("effort", Shape::Text, "none to max");
pub const TEMPERATURE: Param = Param::optional("temperature", Shape::Number, "");
pub const MAX_TOKENS: Param = Param::optional("max_tokens", Shape::Number, "");
pub const MODEL: Param = Param::optional("model", Shape::Text, "Model id, or opus/sonnet");
pub const BASE_URL: Param =
    Param::optional("base_url", Shape::Text, "For openai_compatible, with /v1");
pub const CONTEXT: Param = Param::optional("context", Shape::Text, "");
pub const FILES: Param = Param::optional("files", Shape::List, "Paths, globs or path:10-80");
pub const SCOPE: Param = Param::optional("scope", Shape::OneOf(&["shared", "personal"]), "");
pub const BACKGROUND: Param = Param::optional("background", Shape::Flag, "Return at once");
pub const SEATS: Param =
    Param::optional("seats", Shape::List, "Seats to move, each name=provider[:model]");
pub const BUDGET: Param = Param::optional("budget_usd", Shape::Number, "0 for none");
pub const ORIGIN: Param = Param::optional("origin", Shape::Text, "Link to the task");
pub const TICKET: Param =
    Param::optional("ticket_id", Shape::Text, "Context; gets the summary").listed_with("workspace");
pub const CREATE_TICKETS: Param =
    Param::optional("create_tickets", Shape::Flag, "From the summary").listed_with("workspace");
pub const TITLE: Param = Param::optional("title", Shape::Text, "");
pub const SEAT_TOOLS: Param = Param::optional("tools", Shape::List, "read: seats search the code");
pub const DETAIL: Param = Param::optional("detail", Shape::OneOf(&["summary", "full"]), "");
pub const FROM: Param = Param::optional("from", Shape::Number, "Page offset");
pub const REQUEST_SUMMARY: Param =
    Param::optional("request_summary", Shape::Flag, "Costs one model call");

pub const NOTIFY: Param = Param::optional("notify", Shape::List, "Agents to send a summary");
pub const WAIT: Param = Param::optional("timeout_seconds", Shape::Number, "Default 45");
