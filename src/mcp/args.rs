//! A tool's arguments: declared once, and read as leniently as models write them.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::params::DETAIL;
use crate::base::json::check_values;
use crate::base::{limits, text};
use crate::engine::{Error, Result};
use crate::model::Provider;
use crate::session::Names;

/// The type of an argument, for its schema and for reading it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Text,
    OneOf(&'static [&'static str]),
    /// A built-in provider, or an endpoint or alias of the user's own.
    Provider,
    Number,
    Flag,
    List,
    ChatMessages,
    Objects,
}

/// One argument of a tool.
#[derive(Debug, Clone, Copy)]
pub struct Param {
    pub name: &'static str,
    pub shape: Shape,
    pub required: bool,
    pub about: &'static str,
    /// Another argument that makes this one needless.
    unless: &'static str,
    /// The text `null` is a value like any other.
    is_verbatim: bool,
    takes_camel_case: bool,
    /// It is always taken, but listed only with this toolset.
    pub toolset: Option<&'static str>,
}

impl Param {
    pub const fn required(name: &'static str, shape: Shape, about: &'static str) -> Self {
        Self {
            name,
            shape,
            required: true,
            about,
            unless: "",
            is_verbatim: true,
            takes_camel_case: false,
            toolset: None,
        }
    }

    pub const fn optional(name: &'static str, shape: Shape, about: &'static str) -> Self {
        Self {
            name,
            shape,
            required: false,
            about,
            unless: "",
            is_verbatim: false,
            takes_camel_case: false,
            toolset: None,
        }
    }

    pub const fn unless(self, other: &'static str) -> Self {
        Self { unless: other, ..self }
    }

    /// For the tools that other products have too.
    pub const fn or_camel_case(self) -> Self {
        Self { takes_camel_case: true, ..self }
    }

    pub const fn verbatim(self) -> Self {
        Self { is_verbatim: true, ..self }
    }

    /// A second name that is understood, but costs no room in the list.
    pub const fn unlisted(self) -> Self {
        self.listed_with("")
    }

    pub const fn listed_with(self, toolset: &'static str) -> Self {
        Self { toolset: Some(toolset), ..self }
    }

    /// Flat and inline: some hosts drop every tool of a server over one `$ref` or `true`.
    fn schema(&self, providers: &[&str]) -> Value {
        let mut schema = match self.shape {
            Shape::Text => json!({"type": "string"}),
            Shape::OneOf(values) => json!({"type": "string", "enum": values}),
            Shape::Provider => json!({"type": "string", "enum": providers}),
            Shape::Number => json!({"type": "number"}),
            Shape::Flag => json!({"type": "boolean"}),
            Shape::List => json!({"type": "array", "items": {"type": "string"}}),
            Shape::Objects => json!({"type": "array", "items": {"type": "object"}}),
            Shape::ChatMessages => json!({"type": "array", "items": {
                "type": "object",
                "properties": {
                    "role": {"type": "string", "enum": ["system", "user", "assistant"]},
                    "content": {"type": "string"},
                },
                "required": ["role", "content"],
            }}),
        };
        if !self.about.is_empty() {
            schema["description"] = self.about.into();
        }
        schema
    }
}

/// The same arguments, for a tool whose sibling explains them. `N` is their number.
pub const fn undescribed<const N: usize>(params: &[Param]) -> [Param; N] {
    let (mut changed, mut at) = ([params[0]; N], 0);
    while at < N {
        changed[at] = Param { about: "", ..params[at] };
        at += 1;
    }
    changed
}

/// The same arguments, of which only some take room in the list. `N` is their number.
pub const fn listing_only<const N: usize>(params: &[Param], mut listed: &[&str]) -> [Param; N] {
    let (mut changed, mut at) = ([params[0]; N], 0);
    while at < N {
        changed[at] = params[at].unlisted();
        if let [name, later @ ..] = listed
            && name.eq_ignore_ascii_case(params[at].name)
        {
            (changed[at], listed) = (params[at], later);
        }
        at += 1;
    }
    assert!(listed.is_empty(), "a name is unknown, or out of order");
    changed
}

pub fn schema(params: &[Param], names: &Names) -> Map<String, Value> {
    let providers: Vec<&str> = Provider::NAMES.into_iter().chain(names.own()).collect();
    let properties: Map<_, _> =
        params.iter().map(|param| (param.name.into(), param.schema(&providers))).collect();
    let required: Vec<_> =
        params.iter().filter(|param| param.required).map(|param| param.name).collect();
    let mut schema = Map::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), properties.into()),
    ]);
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    }
    schema
}

/// Unknown arguments are ignored, and null counts as absent, also as the text of an optional one.
#[derive(Clone)]
pub struct Args {
    values: Arc<Map<String, Value>>,
    params: &'static [Param],
}

impl Args {
    pub fn new(mut values: Map<String, Value>, params: &'static [Param]) -> Result<Self> {
        for param in params.iter().filter(|param| param.takes_camel_case) {
            let given = values.keys().find(|key| text::is_spelt_alike(key, param.name)).cloned();
            if let Some(value) = given.and_then(|key| values.remove(&key)) {
                values.insert(param.name.into(), value);
            }
        }
        for param in params.iter().filter(|param| !param.is_verbatim) {
            if let Some(value) = values.get_mut(param.name).filter(|value| **value == "null") {
                *value = Value::Null;
            }
        }
        let args = Self { values: values.into(), params };
        // Numbers and flags are checked now, so that no mistake is found after something has been started.
        for &Param { name, shape, required, unless, .. } in params {
            match shape {
                _ if required && args.get(name).or(args.get(unless)).is_none() => {
                    let hint =
                        args.ignored().into_iter().find(|it| it.ends_with(&format!("`{name}`?")));
                    return Err(hint.map_or(missing(name), |hint| {
                        Error::Invalid(format!("{} {hint}", missing(name)))
                    }));
                }
                Shape::Number => _ = args.number(name)?,
                Shape::Flag => _ = args.flag(name)?,
                Shape::OneOf(_) if name == DETAIL.name && args.filled(name).is_some() => {
                    _ = args.choice(name)?
                }
                Shape::Text
                | Shape::OneOf(_)
                | Shape::Provider
                | Shape::List
                | Shape::ChatMessages
                | Shape::Objects => {}
            }
        }
        Ok(args)
    }

    /// A notice for each argument that the tool does not have.
    pub fn ignored(&self) -> Vec<String> {
        const MOST: usize = 5;
        let is_unknown = |name: &str| self.params.iter().all(|param| param.name != name);
        let unknown =
            self.values.iter().filter(|(name, value)| !value.is_null() && is_unknown(name));
        let unset = || self.params.iter().map(|param| param.name).filter(|name| !self.has(name));
        let notice = |(name, _): (&String, _)| {
            let name = text::one_line(name, 60);
            let advice = match nearest(&name, unset()) {
                Some(near) => format!("Did you mean `{near}`?"),
                None if self.params.is_empty() => "It takes none.".into(),
                None => "Its schema lists those that it has.".into(),
            };
            format!("The argument `{name}` was ignored: this tool has none of that name. {advice}")
        };
        unknown.take(MOST).map(notice).collect()
    }

    /// As [`Self::list`], but a text stays whole, since a file's name or a glob may have a comma.
    pub fn paths(&self, name: &str) -> Result<Vec<String>> {
        match self.filled(name) {
            Some(Value::String(text)) if !text.trim_start().starts_with('[') => {
                Ok(vec![text.clone()])
            }
            _ => self.list(name),
        }
    }

    /// Only declared arguments exist, so that tools can share the code that reads them.
    fn get(&self, name: &str) -> Option<&Value> {
        self.values
            .get(name)
            .filter(|value| !value.is_null() && self.params.iter().any(|param| param.name == name))
    }

    /// For all but text, a blank string is how a model says "nothing".
    fn filled(&self, name: &str) -> Option<&Value> {
        self.get(name).filter(|value| value.as_str().is_none_or(|text| !text.trim().is_empty()))
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// For an argument that only some actions need.
    pub fn needed(&self, name: &str) -> Result<String> {
        self.word(name)?.ok_or_else(|| missing(name))
    }

    /// Empty if absent.
    pub fn text(&self, name: &str) -> Result<String> {
        self.get(name).map_or(Ok(String::new()), |value| {
            as_text(value).ok_or_else(|| wrong(name, "text", value))
        })
    }

    pub fn word(&self, name: &str) -> Result<Option<String>> {
        Ok(Some(self.text(name)?.trim().to_owned()).filter(|word| !word.is_empty()))
    }

    /// For an argument whose null means something, and so must not be left out.
    pub fn text_or_null(&self, name: &str) -> Result<Option<String>> {
        if self.values.contains_key(name) { self.optional_text(name) } else { Err(missing(name)) }
    }

    /// Unlike [`Self::word`], it tells an empty text from none.
    pub fn optional_text(&self, name: &str) -> Result<Option<String>> {
        if self.has(name) { self.text(name).map(Some) } else { Ok(None) }
    }

    /// One of the values that the argument is declared with, as the type that is stored under it.
    pub fn variant<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_value(self.choice(name)?.into())
            .map_err(|error| Error::Internal(error.to_string()))
    }

    /// Text that may have been sent as a list.
    pub fn words(&self, name: &str) -> Result<Option<String>> {
        Ok(Some(self.list(name)?.join(", ")).filter(|words| !words.is_empty()))
    }

    pub fn parsed<T: std::str::FromStr<Err: std::fmt::Display>>(
        &self,
        name: &str,
    ) -> Result<Option<T>> {
        self.word(name)?
            .map(|word| word.parse().map_err(|error: T::Err| Error::Invalid(error.to_string())))
            .transpose()
    }

    /// One of the values that the argument is declared with.
    pub fn choice(&self, name: &str) -> Result<&'static str> {
        let given = self.text(name)?;
        let values = self.params.iter().find_map(|param| match param.shape {
            Shape::OneOf(values) if param.name == name => Some(values),
            _ => None,
        });
        let values = values.unwrap_or_default();
        let found = values.iter().find(|value| value.eq_ignore_ascii_case(given.trim())).copied();
        found.ok_or_else(|| wrong(name, &format!("one of {}", values.join(", ")), &given.into()))
    }

    pub fn number(&self, name: &str) -> Result<Option<f64>> {
        let read = |value: &Value| {
            let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
            number
                .filter(|number| number.is_finite() && *number >= 0.0)
                .ok_or_else(|| wrong(name, "a number, zero or more", value))
        };
        self.filled(name).map(read).transpose()
    }

    /// A number too large to hold saturates, so that the limit it breaks is the one named.
    pub fn count(&self, name: &str) -> Result<Option<u32>> {
        match self.number(name)? {
            Some(number) if number.fract() != 0.0 => {
                Err(wrong(name, "a whole number", &number.into()))
            }
            number => Ok(number.map(|number| number as u32)),
        }
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.optional_flag(name)?.unwrap_or(false))
    }

    pub fn optional_flag(&self, name: &str) -> Result<Option<bool>> {
        let read = |value: &Value| match as_text(value)
            .unwrap_or_default()
            .trim()
            .to_ascii_lowercase()
            .as_str()
        {
            "true" | "1" | "yes" => Ok(true),
            "false" | "0" | "no" => Ok(false),
            _ => Err(wrong(name, "true or false", value)),
        };
        self.filled(name).map(read).transpose()
    }

    /// An array, JSON text of one, a comma list, or an object as `key=value` items.
    pub fn list(&self, name: &str) -> Result<Vec<String>> {
        let Some(value) = self.json(name)? else { return Ok(Vec::new()) };
        let items: Option<Vec<String>> = match &*value {
            Value::Array(items) => items.iter().map(as_text).collect(),
            Value::Object(pairs) => pairs
                .iter()
                .map(|(key, value)| Some(format!("{key}={}", as_text(value)?)))
                .collect(),
            Value::String(text) => {
                limits::REQUEST_VALUES.check(&format!("`{name}`"), text.split(',').count())?;
                Some(text.split(',').map(Into::into).collect())
            }
            other => as_text(other).map(|text| vec![text]),
        };
        let items = items.ok_or_else(|| wrong(name, "a list of strings", &value))?;
        Ok(items
            .iter()
            .map(|item| item.trim().to_owned())
            .filter(|item| !item.is_empty())
            .collect())
    }

    /// The value, decoded once more if it is an array or object that was sent as text.
    pub fn json(&self, name: &str) -> Result<Option<Cow<'_, Value>>> {
        let Some(value) = self.filled(name) else { return Ok(None) };
        let Some(text) = value.as_str().filter(|it| it.trim_start().starts_with(['[', '{'])) else {
            return Ok(Some(Cow::Borrowed(value)));
        };
        check_values(&format!("`{name}`"), text.as_bytes())?;
        Ok(Some(serde_json::from_str(text).map_or(Cow::Borrowed(value), Cow::Owned)))
    }
}

/// By spelling, or else by a word that they share, as `turns` and `max_turns` do.
fn nearest<'a>(given: &str, known: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let shares_word = |name: &&str| {
        let shared =
            |word: &str| word != "max" && word != "id" && name.split('_').any(|it| it == word);
        given.split(['_', '-']).any(shared)
    };
    let mut alike = known.clone().filter(|name| text::is_spelt_alike(name, given));
    let is_id = |name: &&str| name.ends_with("_id") && (given == "id" || given.ends_with("_id"));
    (alike.next().or(text::near_names(given, known.clone()).first().copied()))
        .or(known.clone().find(shares_word))
        .or(known.clone().find(is_id))
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn missing(name: &str) -> Error {
    Error::Invalid(format!("The argument `{name}` is missing. Pass it and call again."))
}

pub fn wrong(name: &str, expected: &str, got: &Value) -> Error {
    let got = match got {
        Value::Array(_) => "this array".into(),
        Value::Object(_) => "an object".into(),
        // Long text is not repeated: cutting it could leave part of a key that scrubbing misses.
        Value::String(text) if text.len() > 40 => "this text".into(),
        other => other.to_string(),
    };
    Error::Invalid(format!(
        "The argument `{name}` must be {expected}, not {got}. Correct it and call again."
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arg(value: Value) -> Args {
        const PARAMS: &[Param] = &[Param::optional("x", Shape::Text, "")];
        Args::new([("x".to_owned(), value)].into_iter().collect(), PARAMS).unwrap()
    }

    #[test]
    fn counts_come_in_many_spellings() {
        for value in [json!(3), json!(3.0), json!("3"), json!(" 3.0 ")] {
            assert_eq!(arg(value).count("x").unwrap(), Some(3));
        }
        for value in [json!(null), json!("")] {
            assert_eq!(arg(value).count("x").unwrap(), None);
        }
        for value in [json!(2.5), json!(-1), json!("many"), json!("NaN"), json!([3]), json!(true)] {
            assert!(arg(value).count("x").unwrap_err().to_string().contains("`x`"));
        }
    }

    #[test]
    fn lists_come_in_many_spellings() {
        for value in [
            json!(["a=1", " b=2"]),
            json!("a=1, b=2,"),
            json!("[\"a=1\",\"b=2\"]"),
            json!({"a": 1, "b": "2"}),
        ] {
            assert_eq!(arg(value).list("x").unwrap(), ["a=1", "b=2"]);
        }
        assert!(arg(json!([{"name": "a"}])).list("x").is_err());
    }
}
