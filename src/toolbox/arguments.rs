//! The arguments of a call, as models really write them.

use serde_json::{Map, Value};

use crate::base::{limits, text};

/// What other agents' tools call them.
const SYNONYMS: [(&str, &str); 4] =
    [("file_path", "path"), ("file", "path"), ("directory", "path"), ("query", "pattern")];

pub struct Arguments(Map<String, Value>);

impl Arguments {
    pub fn new(given: Map<String, Value>) -> Self {
        let usual = |name: String| {
            SYNONYMS.iter().find(|(other, _)| *other == name).map_or(name, |(_, own)| (*own).into())
        };
        let given = given.into_iter().filter(|(_, value)| !value.is_null() && value != "");
        Self(given.map(|(name, value)| (usual(name), value)).collect())
    }

    pub fn check(&self, schema: &Value) -> Result<(), String> {
        let known = schema["properties"].as_object().into_iter().flat_map(Map::keys);
        let names = Vec::from_iter(known.map(String::as_str)).join(", ");
        for (name, value) in &self.0 {
            let (is_right, kind) = match schema["properties"][name]["type"].as_str() {
                None => {
                    return Err(format!(
                        "It has no argument `{}`. It takes: {names}.",
                        text::one_line(name, 40)
                    ));
                }
                Some("integer") => {
                    (self.number(name).is_some(), "a whole number that is not negative")
                }
                Some(_) => (
                    value.as_str().is_some_and(|it| it.len() <= limits::NAME.max),
                    "one short string",
                ),
            };
            if !is_right {
                return Err(format!("`{name}` must be {kind}."));
            }
        }
        let mut required =
            schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        required
            .find(|name| !self.0.contains_key(*name))
            .map_or(Ok(()), |name| Err(format!("It needs `{name}`.")))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        let value = self.0.get(name)?;
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
        (number >= 0.0 && number.fract() == 0.0).then_some(number as usize)
    }

    pub fn path(&self) -> &str {
        self.text("path").unwrap_or(".")
    }

    pub fn offset(&self) -> usize {
        self.number("offset").unwrap_or(0)
    }

    /// The first and the last line that are asked for, counted from 1.
    pub fn lines(&self) -> (usize, usize) {
        let first = self.number("start_line").unwrap_or(1).max(1);
        (first, self.number("end_line").filter(|last| *last > 0).unwrap_or(usize::MAX).max(first))
    }

    /// All of them, with spaces between.
    pub fn values(&self) -> String {
        let values = self
            .0
            .values()
            .map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into));
        Vec::from_iter(values).join(" ")
    }
}
