//! The header of an agent file, which is often not valid YAML.
//!
//! A bare value runs to the end of its line, because YAML rejects `Call me. Example: x` and,
//! worse, silently reads `ticket #12` as `ticket`. Quoted, block and list values go to YAML.

use std::collections::BTreeMap;
use std::ops::Range;

use yaml_serde::Value;

use crate::base::text;
use crate::model::Tuning;
use crate::model::tuning::BadTuning;

const FENCE: &str = "---";
/// The keys that change what a seat does, or how it is found.
const KEYS: [&str; 12] = [
    "name",
    "description",
    "provider",
    "model",
    "effort",
    "temperature",
    "max_tokens",
    "skills",
    "tools",
    "roster",
    "users",
    "shared_only",
];
/// Other hosts' keys, which only look like ours misspelt.
const FOREIGN_KEYS: [&str; 1] = ["mode"];
/// How far into a body a line may be a header that was not recognised.
const HEADER_LINES: usize = 12;

/// The fields at the head of a Markdown file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Frontmatter {
    fields: BTreeMap<String, String>,
    /// The keys whose values YAML would have rejected or misread.
    pub repaired: Vec<String>,
    /// It has no closing `---`, and was taken to end with its last field.
    is_unclosed: bool,
}

impl Frontmatter {
    pub fn of(text: &crate::session::event::PersonaText) -> Self {
        parse(&text.frontmatter).0
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.fields.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn has(&self, key: &str) -> bool {
        self.fields.contains_key(key)
    }

    pub fn list(&self, key: &str) -> impl Iterator<Item = &str> {
        self.word(key).unwrap_or("").split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    /// A value that is a name, so that a `#` after it can only start a comment.
    pub fn word(&self, key: &str) -> Option<&str> {
        let word = self.get(key)?.split(" #").next()?.trim();
        Some(word).filter(|word| !word.starts_with('#'))
    }

    /// What its author may have meant otherwise. `body` is the text after it.
    pub fn doubts(&self, body: &str) -> Vec<String> {
        let unset = || KEYS.into_iter().filter(|key| !self.has(key));
        let misspelt = self.fields.keys().filter_map(|key| {
            let is_known = KEYS.contains(&key.as_str()) || FOREIGN_KEYS.contains(&key.as_str());
            let near = *text::near_names(key, unset()).first().filter(|_| !is_known)?;
            Some(format!("`{key}` is ignored. Did you mean `{near}`?"))
        });
        let stray = body.lines().take(HEADER_LINES).filter_map(|line| {
            let (key, value) = line.split_once([':', '=', '：'])?;
            let key = usual_spelling(key.trim().trim_matches('"'));
            let is_choice = ["provider", "model"].contains(&key.as_str()) && !self.has(&key);
            (is_choice && value.split_whitespace().count() == 1).then(|| {
                format!(
                    "the line with `{key}` is prompt text, and chooses nothing. Write it as \
                     `{key}: VALUE`, between two `---` lines at the top."
                )
            })
        });
        let unclosed = self.is_unclosed.then(|| {
            "there is no closing `---`, so it is taken to end with its last field.".to_owned()
        });
        misspelt.chain(stray).chain(unclosed).collect()
    }
}

/// The header's fields, and the offset at which the body starts. A block with no `key: value`
/// line is a pair of horizontal rules, and part of the body.
pub fn parse(text: &str) -> (Frontmatter, usize) {
    let mut offset = 0;
    let mut lines = text.split_inclusive('\n').map(|line| {
        offset += line.len();
        (line.trim_end(), offset)
    });
    let (mut is_commented, mut is_in_comment) = (false, false);
    let opening = lines.find(|(line, _)| {
        let is_comment = is_in_comment || line.starts_with('#') || line.starts_with("<!--");
        is_in_comment = (is_in_comment || line.starts_with("<!--")) && !line.ends_with("-->");
        is_commented |= is_comment;
        !is_comment && !line.is_empty()
    });
    if opening.is_none_or(|(line, _)| line.trim_start() != FENCE) {
        return (Frontmatter::default(), 0);
    }
    let (mut block, mut ends, mut closing) = (Vec::new(), Vec::new(), None);
    let fence = opening.map_or(FENCE, |(line, _)| line);
    for (line, end) in lines {
        if line == fence || line == FENCE {
            closing = Some(end);
            break;
        }
        block.push(line);
        ends.push(end);
    }
    unindent(&mut block);
    if closing.is_none() {
        let is_field = |line: &&&str| key_and_value(line).is_some() || line.starts_with([' ', '-']);
        block.truncate(block.iter().take_while(is_field).count());
    }
    let frontmatter = Frontmatter { is_unclosed: closing.is_none(), ..interpret(entries(&block)) };
    // Out of its usual place, only a key of ours tells a header from prose.
    let is_header = if is_commented || closing.is_none() {
        KEYS.iter().any(|key| frontmatter.has(key))
    } else {
        !frontmatter.fields.is_empty()
    };
    match closing.or(ends[..block.len()].last().copied()) {
        Some(body_start) if is_header => (frontmatter, body_start),
        _ => (Frontmatter::default(), 0),
    }
}

/// YAML allows a whole mapping to be indented.
fn unindent(lines: &mut [&str]) {
    let first = lines.iter().find(|line| !line.is_empty() && !line.trim_start().starts_with('#'));
    let indent = first.map_or("", |line| &line[..line.len() - line.trim_start().len()]);
    for line in lines {
        *line = line.strip_prefix(indent).unwrap_or(line);
    }
}

/// `max_tokens` for `Max-Tokens` and `maxTokens`. Any other key only loses its case.
fn usual_spelling(key: &str) -> String {
    let known = KEYS.into_iter().find(|known| text::is_spelt_alike(known, key));
    known.map_or_else(|| key.to_ascii_lowercase(), Into::into)
}

/// One field as it was written, before YAML reads it.
struct Entry<'a> {
    key: &'a str,
    raw: String,
    lines: Range<usize>,
}

fn entries<'a>(header: &[&'a str]) -> Vec<Entry<'a>> {
    // An example that is never closed must not swallow the fields after it.
    let last_close = header.iter().rposition(|line| line.contains("</example>"));
    let mut entries: Vec<Entry> = Vec::new();
    for (index, line) in header.iter().enumerate() {
        let is_quoted = Some(index) <= last_close
            && entries.last().is_some_and(|entry| is_inside_example(&entry.raw));
        let starts_entry = if is_quoted { None } else { key_and_value(line) };
        match (starts_entry, entries.last_mut()) {
            (Some((key, value)), _) => {
                entries.push(Entry { key, raw: value.into(), lines: index..index + 1 })
            }
            (None, Some(entry)) if is_quoted || !line.starts_with('#') => {
                entry.raw += &format!("\n{line}");
                entry.lines.end = index + 1;
            }
            (None, _) => {}
        }
    }
    entries
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim_end();
    let is_key = key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    // Without a blank it is more often a URL, unless the key is one of ours.
    let is_value = || {
        value.is_empty()
            || value.starts_with(char::is_whitespace)
            || KEYS.contains(&usual_spelling(key).as_str())
    };
    (is_key && is_value()).then_some((key, value))
}

/// Claude Code writes sample dialogues, `user: ...` lines and all, into descriptions.
fn is_inside_example(value: &str) -> bool {
    value.lines().last().is_some_and(|line| line.ends_with("<example>"))
        || (value.len() < 8192
            && value.rfind("<example>") > value.rfind("</example>")
            && value.contains('\n'))
}

fn interpret(entries: Vec<Entry>) -> Frontmatter {
    let mut frontmatter = Frontmatter::default();
    for Entry { key, raw, .. } in entries {
        let key = usual_spelling(key);
        if frontmatter.fields.contains_key(&key) {
            continue;
        }
        let as_yaml = read_yaml(&raw);
        let is_bare = !raw.trim_start().starts_with(['"', '\'', '|', '>', '[', '{', '-']);
        let literal = || raw.lines().map(str::trim).collect::<Vec<_>>().join(" ").trim().to_owned();
        let value = match &as_yaml {
            Some(value) if !is_bare => value.clone(),
            _ => literal(),
        };
        let is_nested = raw.starts_with('\n');
        if as_yaml.as_ref() != Some(&value) && !is_nested {
            frontmatter.repaired.push(key.clone());
        }
        frontmatter.fields.insert(key, value);
    }
    frontmatter
}

/// Lists come back as comma strings, the other way in which people write them.
fn read_yaml(raw: &str) -> Option<String> {
    fn flatten(value: &Value) -> Option<String> {
        match value {
            Value::Null => Some(String::new()),
            Value::Bool(flag) => Some(flag.to_string()),
            Value::Number(number) => Some(number.to_string()),
            Value::String(text) => Some(text.trim().to_owned()),
            Value::Sequence(items) => {
                Some(items.iter().map(flatten).collect::<Option<Vec<_>>>()?.join(", "))
            }
            Value::Mapping(_) | Value::Tagged(_) => None,
        }
    }
    // Starting the parser takes longer than all else in a reload, which each turn does.
    let line = raw.trim_matches(' ');
    let is_word = ["true", "false", "null"].iter().any(|word| word.eq_ignore_ascii_case(line));
    if !is_word
        && line.starts_with(|c: char| c.is_ascii_alphabetic())
        && line.chars().all(|c| c.is_ascii_alphanumeric() || " ,.-_'".contains(c))
    {
        return Some(line.into());
    }
    // The YAML scanner's time grows with the square of the nesting.
    if raw.matches(['[', '{']).count() > 256 {
        return None;
    }
    flatten(yaml_serde::from_str::<Value>(&format!("key:{raw}")).ok()?.get("key")?)
}

/// A header with `key` set to `value`, and all else as it was.
pub fn with_field(header: &str, key: &str, value: &str) -> String {
    let mut lines: Vec<&str> = header
        .trim()
        .lines()
        .map(str::trim_end)
        .skip_while(|line| line.trim() != FENCE)
        .filter(|line| line.trim() != FENCE)
        .collect();
    unindent(&mut lines);
    let replaced = entries(&lines).into_iter().find(|entry| entry.key.eq_ignore_ascii_case(key));
    let replaced = replaced.map_or(lines.len()..lines.len(), |entry| entry.lines);
    let is_plain = value.starts_with(char::is_alphanumeric) && !value.contains([':', '#', '\n']);
    let field = format!(
        "{key}: {}",
        if is_plain { value.into() } else { serde_json::Value::from(value).to_string() }
    );
    lines.splice(replaced, [field.as_str()]);
    format!("---\n{}\n---\n", lines.join("\n"))
}

impl Frontmatter {
    /// With each value that could not be read.
    pub fn tuning(&self) -> (Tuning, Vec<BadTuning>) {
        let (mut tuning, mut problems) = (Tuning::default(), Vec::new());
        for key in Tuning::KEYS {
            if let Some(Err(bad)) = self.word(key).map(|given| tuning.set(key, given)) {
                problems.push(bad);
            }
        }
        (tuning, problems)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_values_as_their_author_meant() {
        for (field, value, repaired) in [
            ("x: plain words", "plain words", false),
            ("x: Call me. Example: a tier", "Call me. Example: a tier", true),
            ("x: ticket #12", "ticket #12", true),
            ("x: \"quoted: \\\"so\\\"\"", "quoted: \"so\"", false),
            ("x: \"Quoted\" and then bare", "\"Quoted\" and then bare", true),
            ("x: >-\n  folded\n  lines", "folded lines", false),
            ("x: wrapped\n  line", "wrapped line", false),
            ("x: [Read, Glob]", "Read, Glob", false),
            ("x:\n  - Read\n  - Glob", "Read, Glob", false),
            (
                "x: Asks.<example>\nuser: hi\nmodel: no\n</example>",
                "Asks.<example> user: hi model: no </example>",
                true,
            ),
        ] {
            let (frontmatter, _) = parse(&format!("---\n{field}\n---\nBody"));
            assert_eq!(frontmatter.get("x"), Some(value), "{field}");
            assert_eq!(!frontmatter.repaired.is_empty(), repaired, "{field}");
        }
    }

    #[test]
    fn a_comment_after_a_name_is_a_comment() {
        assert_eq!(parse("---\nmodel: opus # best\n---\n").0.word("model"), Some("opus"));
    }

    #[test]
    fn a_header_that_is_nearly_right_is_read() {
        for header in [
            "---\n  name: x\n  provider: ollama\n---\n",
            "  ---\n  provider: ollama\n  ---\n",
            "---\nprovider:ollama\n---\n",
            "---\nname: x\nprovider: ollama\n",
            "# A comment\n---\nprovider: ollama\n---\n",
            "<!-- Two\nlines -->\n\n---\nprovider: ollama\n---\n",
        ] {
            let (frontmatter, body_start) = parse(&format!("{header}Body. Note: this."));
            assert_eq!((frontmatter.word("provider"), body_start), (Some("ollama"), header.len()));
            assert_eq!(parse(header).0, frontmatter, "a log holds the header alone");
            let edited = parse(&with_field(header, "provider", "openai")).0;
            assert_eq!(edited.word("provider"), Some("openai"), "{header}");
        }
        assert_eq!(parse("---\nmaxTokens: 9\n---\n").0.word("max_tokens"), Some("9"));
    }

    #[test]
    fn what_cannot_be_read_is_doubted() {
        for (text, doubt) in [
            ("---\nprovder: ollama\n---\nBody", Some("Did you mean `provider`?")),
            ("+++\nmodel = \"opus\"\n+++\nBody", Some("`model` is prompt text")),
            ("provider: ollama\nBody", Some("`provider` is prompt text")),
            ("---\nname: x\n\nBody", Some("no closing")),
            ("---\nmode: subagent\ntools: Read\n---\nModel: the cash flows first.", None),
        ] {
            let (frontmatter, body_start) = parse(text);
            let doubts = frontmatter.doubts(&text[body_start..]);
            assert_eq!(doubts.len(), doubt.iter().count(), "{text}: {doubts:?}");
            assert!(doubt.is_none_or(|doubt| doubts[0].contains(doubt)), "{doubts:?}");
        }
    }

    #[test]
    fn a_block_without_fields_is_body() {
        for text in [
            "---\nNote: x\nBody",
            "---\nJust a rule.\n---\nBody",
            "Body\n---\na: b\n---\n",
            "# Title\n---\nNote: b\n---\n",
        ] {
            assert_eq!(parse(text), (Frontmatter::default(), 0), "{text}");
        }
    }
}
