//! A saved table, as it is listed.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::text;
use crate::engine::SavedTable;

#[derive(Serialize)]
pub struct TableRow<'a> {
    pub name: &'a str,
    pub source: &'a str,
    pub format: &'a str,
    pub description: String,
    /// Each with its default, or null if it must be given.
    parameters: BTreeMap<&'a str, Option<&'a str>>,
}

impl<'a> TableRow<'a> {
    pub fn of(SavedTable { name, source, table, .. }: &'a SavedTable) -> Self {
        let description = table.text("description").or(table.text("topic")).unwrap_or("");
        Self {
            name,
            source,
            format: table.format(),
            description: text::one_line(description, 200),
            parameters: table.parameters(),
        }
    }
}
