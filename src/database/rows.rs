//! As much of a result as may be shown.

use serde::Serialize;

use crate::base::{credentials, text};
use crate::setup::config::Secrets;

const VALUE_CHARS: usize = 4000;
/// For the JSON around the rows.
const FRAME_BYTES: usize = 200;

#[derive(Serialize)]
pub struct Rows {
    pub columns: Vec<String>,
    /// As text, so that no decimal loses digits.
    pub rows: Vec<Vec<Option<String>>>,
    /// There were more.
    pub truncated: bool,
    #[serde(skip)]
    pub has_wide_rights: bool,
    #[serde(skip)]
    pub(super) most: usize,
    #[serde(skip)]
    room: usize,
    #[serde(skip)]
    secrets: Secrets,
}

impl Rows {
    pub(super) fn new(secrets: &Secrets, most: usize, room: usize) -> Self {
        let (secrets, room) = (secrets.clone(), room.saturating_sub(FRAME_BYTES));
        Self {
            columns: Vec::new(),
            rows: Vec::new(),
            truncated: false,
            has_wide_rights: false,
            most,
            room,
            secrets,
        }
    }

    fn take_room(&mut self, part: &impl Serialize) -> bool {
        let size = serde_json::to_vec(part).map_or(usize::MAX, |json| json.len() + 1);
        self.room.checked_sub(size).map(|left| self.room = left).is_some()
    }

    /// A statement that returns nothing is run only for its effect.
    pub(super) fn set_columns(
        &mut self,
        names: impl Iterator<Item: Into<String>>,
    ) -> Result<(), super::Trouble> {
        let columns = Vec::from_iter(names.map(|name| text::clip(&name.into(), 200).into_owned()));
        if columns.is_empty() {
            return Err(super::Trouble::NoColumns);
        }
        if !self.take_room(&columns) {
            return Err(super::Trouble::Refused(
                "its columns' names alone do not fit a result. Select fewer.".into(),
            ));
        }
        self.columns = columns;
        Ok(())
    }

    /// Returns whether to go on.
    pub(super) fn push(&mut self, row: impl Iterator<Item = Option<impl AsRef<[u8]>>>) -> bool {
        let shown = |bytes: &[u8]| match str::from_utf8(bytes) {
            Ok(value) => text::clip(&credentials::mask(&self.secrets.scrub(value)).0, VALUE_CHARS)
                .into_owned(),
            Err(_) => format!(
                "\\x{}",
                text::clip(&text::hex(&bytes[..bytes.len().min(VALUE_CHARS)]), VALUE_CHARS)
            ),
        };
        let row = Vec::from_iter(row.map(|value| value.map(|it| shown(it.as_ref()))));
        self.truncated = self.rows.len() == self.most || !self.take_room(&row);
        if !self.truncated {
            self.rows.push(row);
        }
        !self.truncated
    }

    /// Without indents, which would give each value a line.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}
