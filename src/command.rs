//! A saved command's file, and the secrets that its text names.

use crate::base::text;
use crate::base::yaml::{self, Fault};

const UNSURE: &str = "A secret cannot follow `<<`, or `$(` or a backtick within double quotes. Give it to a variable first, as in KEY={{secret:NAME}}; and use \"$KEY\" there.";

#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
pub struct Command {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(rename = "command")]
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Quotes {
    None,
    Single,
    Double,
}

impl Command {
    pub fn parse(yaml: &str) -> Result<Self, Fault> {
        let (mut command, mut line) = (Self::default(), 1);
        for field in yaml::fields(yaml, "command: npm run dev")? {
            let fault = |why: String| Fault { line: field.line, why };
            let [value] = &field.texts().map_err(fault)?[..] else {
                return Err(fault(
                    "It takes one text, not a list. Put quotes around a text that starts with `[`."
                        .into(),
                ));
            };
            match field.name.to_lowercase().as_str() {
                "description" => command.description = value.trim().into(),
                "command" | "run" => (command.text, line) = (value.trim().into(), field.line),
                other => {
                    return Err(fault(format!(
                        "A command has no `{}`. It has `command` and `description`.",
                        text::one_line(other, 60)
                    )));
                }
            }
        }
        for_shell(&command.text).map(|_| command).map_err(|why| Fault { line, why })
    }
}

/// The text with a variable in the place of each `{{secret:NAME}}`, and those variables' names.
pub fn for_shell(command: &str) -> Result<(String, Vec<String>), String> {
    if command.trim().is_empty() {
        return Err("It needs a `command`, the text for the shell.".into());
    }
    let (mut script, mut names, mut quotes, mut rest) =
        (String::new(), Vec::new(), Quotes::None, command);
    // From there on, only a whole shell would know which quotes hold.
    let mut is_unsure = false;
    while let Some(next) = rest.chars().next() {
        if let Some(after) =
            rest.strip_prefix("{{").and_then(|it| it.trim_start().strip_prefix("secret:"))
        {
            if is_unsure {
                return Err(UNSURE.into());
            }
            let is_name = |name: &str| {
                name.starts_with(|c: char| c.is_ascii_alphabetic())
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            };
            let named = after.split_once("}}").map(|(name, after)| (name.trim(), after));
            let (name, after) = named
                .filter(|(name, _)| is_name(name))
                .ok_or("Write a secret as {{secret:NAME}}, with the name of a variable.")?;
            script += &match quotes {
                Quotes::None => format!("\"${{{name}}}\""),
                Quotes::Single => format!("'\"${{{name}}}\"'"),
                Quotes::Double => format!("${{{name}}}"),
            };
            names.push(name.to_owned());
            rest = after;
            continue;
        }
        if next == '#'
            && quotes == Quotes::None
            && script.chars().last().is_none_or(char::is_whitespace)
        {
            let (comment, after) = rest.split_at(rest.find('\n').unwrap_or(rest.len()));
            script += comment;
            rest = after;
            continue;
        }
        is_unsure |= match quotes {
            Quotes::None => rest.starts_with("<<"),
            Quotes::Double => rest.starts_with("$(") || next == '`',
            Quotes::Single => false,
        };
        let is_escape = next == '\\' && quotes != Quotes::Single;
        quotes = match (quotes, next) {
            (Quotes::None, '\'') => Quotes::Single,
            (Quotes::None, '"') => Quotes::Double,
            (Quotes::Single, '\'') | (Quotes::Double, '"') => Quotes::None,
            _ => quotes,
        };
        let taken: usize = rest.chars().take(1 + usize::from(is_escape)).map(char::len_utf8).sum();
        script += &rest[..taken];
        rest = &rest[taken..];
    }
    Ok((script, names))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_becomes_one_word_in_any_quotes() {
        let (script, names) =
            for_shell(r#"a {{secret:A}} "x \" {{secret: B }}" 'y \' 'z{{secret:C}}'"#).unwrap();
        assert_eq!(script, r#"a "${A}" "x \" ${B}" 'y \' 'z'"${C}"''"#);
        assert_eq!(names, ["A", "B", "C"]);
        assert_eq!(for_shell("# it's\na {{ secret:A }}").unwrap().0, "# it's\na \"${A}\"");
        for bad in [
            " ",
            "cat <<E\n{{secret:A}}\nE",
            r#""$(a '{{secret:A}}')""#,
            "{{secret:A",
            "{{secret:A:-$(id)}}",
        ] {
            assert!(for_shell(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_file_has_a_command_and_nothing_unknown() {
        assert_eq!(Command::parse("\r\nCommand: make dev\r\n").unwrap().text, "make dev");
        assert_eq!(Command::parse("command: make\ncwd: web").unwrap_err().line, 2);
        assert!(
            Command::parse("description: Nothing").unwrap_err().why.contains("needs a `command`")
        );
    }
}
