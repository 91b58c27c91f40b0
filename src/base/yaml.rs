//! A file of `key: value` lines, as people write it.

use yaml_serde::Value;

use super::text;

/// The YAML scanner's time grows with the square of the nesting.
const MOST_BRACKETS: usize = 2000;

#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub line: usize,
    pub why: String,
}

/// Unquoted, `{{name}}` is a mapping whose only key is another.
pub fn scalar(value: &Value) -> Option<String> {
    fn only_key(value: &Value) -> Option<&Value> {
        let mapping = value.as_mapping().filter(|it| it.len() == 1)?;
        mapping.iter().find(|(_, value)| value.is_null()).map(|it| it.0)
    }
    match value {
        Value::Null => Some(String::new()),
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Number(number) => Some(number.to_string()),
        Value::String(text) => Some(text.clone()),
        other => Some(format!("{{{{{}}}}}", only_key(only_key(other)?)?.as_str()?)),
    }
}

fn line_of(yaml: &str, name: &str) -> usize {
    let has_it = |line: &str| {
        line.split_once(':').is_some_and(|(key, _)| key.trim().trim_matches(['"', '\'']) == name)
    };
    let lines = yaml.lines().zip(1..).filter(|(line, _)| has_it(line));
    lines.min_by_key(|(line, _)| line.len() - line.trim_start().len()).map_or(1, |it| it.1)
}

fn unreadable(yaml: &str, error: &yaml_serde::Error) -> Fault {
    let (said, line) = (error.to_string(), error.location().map_or(1, |it| it.line()));
    let repeated =
        said.split_once("duplicate entry with key \"").and_then(|(_, rest)| rest.split('"').next());
    match (repeated, text::pasting_mistake(yaml, line)) {
        (None, Some(why)) => Fault { line, why: format!("This is not YAML: {why}.") },
        (Some(name), _) => {
            Fault { line: line_of(yaml, name), why: format!("`{name}` is given twice. Keep one.") }
        }
        (None, None) => Fault {
            line,
            why: format!(
                "This is not YAML: {}. Indent with spaces, and put quotes around a text that has `: ` in it or starts with `{{{{` or `*`.",
                text::one_line(&said, 200)
            ),
        },
    }
}

/// One key of a file.
pub struct Field {
    pub name: String,
    pub line: usize,
    pub value: Value,
}

impl Field {
    /// One text, or a list of them.
    pub fn texts(&self) -> Result<Vec<String>, String> {
        let texts = match self.value.as_sequence() {
            Some(items) => items.iter().map(scalar).collect(),
            None => scalar(&self.value).map(|it| vec![it]),
        };
        texts.ok_or_else(|| {
            format!(
                "`{}` has keys of its own. Put quotes around a text that has `: ` in it.",
                text::one_line(&self.name, 60)
            )
        })
    }
}

/// `example` is a line that such a file could have.
pub fn fields(yaml: &str, example: &str) -> Result<Vec<Field>, Fault> {
    let whole = |why| Fault { line: 1, why };
    if yaml.matches(['[', '{']).count() > MOST_BRACKETS {
        return Err(whole(format!(
            "It has over {MOST_BRACKETS} brackets. Put long texts in files of their own."
        )));
    }
    let Value::Mapping(fields) =
        yaml_serde::from_str(yaml).map_err(|error| unreadable(yaml, &error))?
    else {
        return Err(whole(format!("Write it as lines of `key: value`, such as `{example}`.")));
    };
    let field = |(name, value)| {
        let name = scalar(&name).unwrap_or_default();
        Field { line: line_of(yaml, &name), name, value }
    };
    Ok(fields.into_iter().map(field).collect())
}
