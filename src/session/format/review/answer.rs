//! Reads findings and verdicts from what a model wrote: bare JSON, in a fence, or among prose.

use serde_json::{Value, json};

use super::events::{Claim, Severity, Verdict};
use crate::base::{limits, text};

/// Each try may read to the end of the text.
const MOST_TRIES: usize = 64;
const TITLE_CHARS: usize = 200;
const PROSE_CHARS: usize = 4000;
const QUOTE: [&str; 3] = ["quote", "code", "snippet"];

pub fn findings_schema() -> Value {
    let text = json!({"type": "string"});
    let finding = closed(json!({
        "path": text,
        "line": {"type": "integer"},
        "severity": {"type": "string", "enum": Severity::ALL.map(Severity::name)},
        "title": text,
        "quote": text,
        "why": text,
        "fix": text,
    }));
    closed(json!({"findings": {"type": "array", "items": finding}}))
}

pub fn verdict_schema() -> Value {
    let verdicts = [Verdict::Confirmed, Verdict::Refuted, Verdict::Unverified].map(Verdict::name);
    closed(json!({"why": {"type": "string"}, "verdict": {"type": "string", "enum": verdicts}}))
}

/// The only kind of object that every vendor enforces.
fn closed(properties: Value) -> Value {
    let required =
        Vec::from_iter(properties.as_object().into_iter().flat_map(|it| it.keys().cloned()));
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// Each outermost object, or list of objects, that is JSON, and whether any other was begun.
fn documents(said: &str, key: &str) -> (Vec<Value>, bool) {
    let (mut found, mut is_broken, mut rest) = (Vec::new(), false, said);
    for _ in 0..MOST_TRIES {
        let starts = |(at, bracket): &(usize, &str)| {
            rest[at + 1..].trim_start().starts_with(if *bracket == "{" { '"' } else { '{' })
        };
        let Some((at, _)) = rest.match_indices(['{', '[']).find(starts) else { break };
        let mut stream = serde_json::Deserializer::from_str(&rest[at..]).into_iter::<Value>();
        match stream.next() {
            Some(Ok(value)) => {
                found.push(value);
                rest = &rest[at + stream.byte_offset()..];
            }
            _ => {
                rest = &rest[at + 1..];
                is_broken |= rest.trim_start().trim_start_matches('"').starts_with(key);
            }
        }
    }
    (found, is_broken)
}

/// `None` if the answer is unreadable. It must never pass for one with no findings.
pub fn findings(said: &str) -> Option<Vec<Claim>> {
    let (documents, is_broken) = documents(said, "findings");
    let lists = documents.iter().filter_map(|it| match it {
        Value::Array(items) => {
            (!is_broken && items.iter().all(|it| it["quote"].is_string())).then_some(items)
        }
        object => field(object, &["findings"]).as_array(),
    });
    let lists: Vec<&Vec<Value>> = lists.collect();
    let mut claims: Vec<Claim> =
        lists.iter().copied().flatten().map(claim).collect::<Option<_>>()?;
    let has_quotes = lists.iter().copied().flatten().any(|item| field(item, &QUOTE).is_string());
    if lists.is_empty() || if claims.is_empty() { is_broken } else { !has_quotes } {
        return None;
    }
    claims.sort_by_key(|claim| std::cmp::Reverse(claim.severity));
    claims.truncate(limits::FINDINGS.max);
    Some(claims)
}

fn field<'a>(object: &'a Value, names: &[&str]) -> &'a Value {
    let mut fields = object.as_object().into_iter().flatten();
    fields
        .find(|(key, _)| names.iter().any(|name| key.eq_ignore_ascii_case(name)))
        .map_or(&Value::Null, |(_, value)| value)
}

fn prose(object: &Value, names: &[&str]) -> String {
    text::clip(field(object, names).as_str().unwrap_or("").trim_matches(['\n', '\r']), PROSE_CHARS)
        .into()
}

fn claim(item: &Value) -> Option<Claim> {
    let (title, why) =
        (prose(item, &["title", "summary"]), prose(item, &["why", "description", "reason"]));
    let line = match field(item, &["line", "start_line"]) {
        Value::String(written) => {
            written.split(|c: char| !c.is_ascii_digit()).find_map(|it| it.parse().ok())
        }
        number => number.as_f64().map(|it| it as usize),
    };
    Some(Claim {
        path: text::one_line(&prose(item, &["path", "file"]), limits::NAME.max),
        line: line.unwrap_or(0),
        severity: severity(&prose(item, &["severity"])),
        title: text::one_line(
            [&title, &why].into_iter().find(|it| !it.trim().is_empty())?,
            TITLE_CHARS,
        ),
        quote: prose(item, &QUOTE),
        fix: prose(item, &["fix", "suggestion"]).trim().into(),
        why: why.trim().into(),
    })
}

fn severity(written: &str) -> Severity {
    let mut words = written.split(|c: char| !c.is_alphanumeric());
    match words.find(|word| !word.is_empty()).unwrap_or("").to_lowercase().as_str() {
        "critical" | "blocker" | "p0" => Severity::Critical,
        "high" | "major" | "error" | "important" | "p1" => Severity::High,
        "low" | "minor" | "nit" | "info" | "note" | "p3" => Severity::Low,
        _ => Severity::Medium,
    }
}

pub fn verdict(said: &str) -> Option<(Verdict, String)> {
    let read = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphabetic());
        [Verdict::Confirmed, Verdict::Refuted, Verdict::Unverified]
            .into_iter()
            .find(|it| word.eq_ignore_ascii_case(it.name()))
    };
    let of = |object: &Value| {
        Some((
            read(field(object, &["verdict", "status"]).as_str()?)?,
            prose(object, &["why", "reason"]),
        ))
    };
    documents(said, "verdict")
        .0
        .iter()
        .rev()
        .find_map(of)
        .or_else(|| Some((read(said)?, String::new())))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: &str = r#"{"findings": [{"File": "a.rs", "line": "L7-9", "severity": "[P1] severity", "title": "T", "quote": "if x { y }"}]}"#;

    #[test]
    fn findings_are_read_wherever_they_stand() {
        for said in [
            ONE.into(),
            format!("I saw `f({{\"a\": 1}})` and {{ x }}.\n```json\n{ONE}\n```\nDone."),
            format!("{ONE}\nWith none I would say {{\"findings\": []}}."),
            ONE[13..ONE.len() - 1].into(),
        ] {
            let found = findings(&said).unwrap();
            assert_eq!(
                (found.len(), &*found[0].path, found[0].line, found[0].severity),
                (1, "a.rs", 7, Severity::High),
                "{said}"
            );
        }
        assert_eq!(findings(&format!("{ONE}\nAnd also:\n{ONE}")).unwrap().len(), 2);
        assert_eq!(findings("Fine.\n{\n \"findings\": [] }"), Some(Vec::new()));
    }

    #[test]
    fn what_is_unreadable_is_no_pass() {
        let cut = &ONE[..ONE.len() - 1];
        for said in [
            "Looks good.",
            "[]",
            cut,
            &format!("{{\"findings\": []}} No, wait: {cut}"),
            r#"{"findings": ["Bad"]}"#,
            r#"{"findings": null}"#,
            r#"{"findings": [{"title": "No quote"}]}"#,
        ] {
            assert_eq!(findings(said), None, "{said}");
        }
    }

    #[test]
    fn a_verdict_is_json_or_one_word() {
        assert_eq!(
            verdict("So: {\"verdict\": \"Refuted\", \"why\": \"No.\"}"),
            Some((Verdict::Refuted, "No.".into()))
        );
        assert_eq!(verdict("**Confirmed.**").unwrap().0, Verdict::Confirmed);
        assert_eq!(verdict("It cannot be refuted."), None);
    }
}
