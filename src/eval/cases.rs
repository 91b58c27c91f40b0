//! A file of cases: JSON Lines, JSON or CSV.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::bugs::Bug;
use super::score::{INSTRUCTION, letter};
use crate::base::text;

const INPUTS: [&str; 4] = ["input", "question", "prompt", DIFF];
const TARGETS: [&str; 2] = ["target", "answer"];
const DIFF: &str = "diff";
const END_OF_FILE: &str = "\0";
const MOST_CHOICES: usize = 26;
/// GSM8K gives its working first.
const AFTER_WORKING: &str = "####";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Case {
    pub id: String,
    /// A question, or a diff.
    pub input: String,
    /// Any of them is right.
    pub targets: Vec<String>,
    pub choices: Vec<String>,
    pub files: Vec<String>,
    /// Only a diff has them, and a clean one has none.
    pub bugs: Option<Vec<Bug>>,
    /// How many cases before it have the same input.
    pub repetition: usize,
}

/// The names of fields, where the user has given them.
#[derive(Debug, Clone, Default)]
pub struct Fields {
    pub input: Option<String>,
    pub target: Option<String>,
}

type Row = Map<String, Value>;

fn names<'a>(given: &'a Option<String>, usual: &[&'a str]) -> Vec<&'a str> {
    given.as_deref().map_or(usual.into(), |name| vec![name])
}

fn field<'a>(row: &'a Row, names: &[&str]) -> Option<(&'a String, &'a Value)> {
    names.iter().find_map(|name| row.iter().find(|(key, _)| text::is_spelt_alike(key, name)))
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        // A chat message, or a part of one.
        Value::Object(parts) => {
            field(parts, &["content", "text"]).map(|(_, it)| texts(it)).unwrap_or_default()
        }
        Value::String(text) => {
            Vec::from_iter(Some(text.replace("\r\n", "\n")).filter(|it| !it.trim().is_empty()))
        }
        other => vec![other.to_string()],
    }
}

/// A cell has a list as JSON, or with `|` between its items.
fn list(value: Option<(&String, &Value)>) -> Vec<String> {
    items(value.map_or(&Value::Null, |it| it.1)).into_iter().filter(|it| !it.is_empty()).collect()
}

/// With its blanks, which hold a choice's place.
fn items(value: &Value) -> Vec<String> {
    let each = |item: &Value| texts(item).concat().trim().to_owned();
    match value {
        Value::String(cell) => match serde_json::from_str(cell) {
            Ok(list @ Value::Array(_)) => items(&list),
            _ => cell.split('|').map(|it| each(&it.into())).collect(),
        },
        Value::Array(list) => list.iter().map(each).collect(),
        Value::Object(parts) => {
            field(parts, &["text"]).map_or_else(|| lettered(parts), |(_, list)| items(list))
        }
        other => vec![each(other)],
    }
}

/// The fields `A`, `B` and so on.
fn lettered(row: &Row) -> Vec<String> {
    (0..MOST_CHOICES)
        .map_while(|index| {
            Some(texts(field(row, &[&letter(index).to_string()])?.1).concat().trim().into())
        })
        .collect()
}

/// The targets tell columns `A` and `B` that are choices from others.
fn choices(row: &Row, targets: &[String]) -> Result<Vec<String>, String> {
    let is_letter = |it: &String| matches!(it.trim_matches(['(', ')']).as_bytes(), [one] if one.is_ascii_alphabetic());
    let mut all = match field(row, &["choices", "options"]) {
        Some((_, given)) => items(given),
        None if targets.iter().all(is_letter) => lettered(row),
        None => Vec::new(),
    };
    while all.pop_if(|it| it.is_empty()).is_some() {}
    match all.len() {
        _ if all.iter().any(String::is_empty) => {
            Err("one of its choices is blank. Fill it in.".into())
        }
        1 => {
            Err("it has only one choice. Write them as a JSON list, or with | between them.".into())
        }
        ..=MOST_CHOICES => Ok(all),
        _ => Err(format!("it has over {MOST_CHOICES} choices. Give fewer.")),
    }
}

/// Each with its line.
fn json_rows(text: &str) -> Result<Vec<(usize, Row)>, String> {
    let (mut values, mut rows, mut line, mut counted) =
        (serde_json::Deserializer::from_str(text).into_iter::<Value>(), Vec::new(), 1, 0);
    while let Some(value) = values.next() {
        let value = value
            .map_err(|error| format!("It is not JSON: {error}. Write one object on each line."))?;
        line += text[counted..values.byte_offset()].matches('\n').count();
        counted = values.byte_offset();
        let items = match value {
            Value::Array(items) => items,
            // As BIG-Bench Hard has them.
            mut file if file["examples"].is_array() => {
                file["examples"].as_array_mut().map(std::mem::take).unwrap_or_default()
            }
            one => vec![one],
        };
        let has_lines = items.len() == 1;
        for item in items {
            let Value::Object(row) = item else {
                return Err(format!(
                    "What ends on line {line} has a case that is no object. Give each an `input` and a `target`."
                ));
            };
            rows.push((if has_lines { line } else { 0 }, row));
        }
    }
    Ok(rows)
}

/// The header is the first row that names an input, whichever separator that takes.
fn csv_rows(text: &str, inputs: &[&str], targets: &[&str]) -> Result<Vec<(usize, Row)>, String> {
    // A quote that is not closed takes in all that follows it.
    let text = format!("{text}\n{END_OF_FILE}");
    let is_header = |record: &csv::StringRecord| {
        record.iter().any(|cell| inputs.iter().any(|name| text::is_spelt_alike(cell, name)))
            && record.len() > 1
    };
    let from_header = |separator: &u8| {
        let reader = csv::ReaderBuilder::new()
            .delimiter(*separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let mut records = reader.into_records().flatten();
        let header = records.by_ref().take(20).find(is_header)?;
        Some((header, records))
    };
    let (header, records) = b",;\t|".iter().find_map(from_header).ok_or_else(|| {
        format!("It is neither JSON Lines nor CSV with a column `{}`. Name its columns with --input-field and --target-field.", inputs[0])
    })?;
    let row = |record: csv::StringRecord| {
        let line = record.position().map_or(0, |it| it.line() as usize);
        if record.iter().any(|cell| cell.ends_with(END_OF_FILE)) {
            return Err(format!(
                "Line {line} has a quote that is never closed. Close it, and double any quote within the cell."
            ));
        }
        if record.iter().skip(header.len()).any(|cell| !cell.trim().is_empty()) {
            return Err(format!(
                "Line {line} has more cells than the header. Put quotes around a cell that has the separator in it."
            ));
        }
        let cells = record.iter().chain(std::iter::repeat(""));
        let value = |name: &str, cell: &str| {
            let is_target = targets.iter().any(|it| text::is_spelt_alike(name, it));
            serde_json::from_str::<Vec<String>>(cell)
                .ok()
                .filter(|_| is_target)
                .map_or(cell.into(), Value::from)
        };
        Ok((
            line,
            header
                .iter()
                .zip(cells)
                .map(|(name, cell)| (name.trim().into(), value(name, cell)))
                .collect(),
        ))
    };
    records
        .filter(|record| {
            record.iter().any(|cell| !cell.trim().is_empty() && cell != END_OF_FILE)
                && *record != header
        })
        .map(row)
        .collect()
}

fn case(row: &Row, number: usize, fields: &Fields) -> Result<Case, String> {
    let (inputs, targets) = (names(&fields.input, &INPUTS), names(&fields.target, &TARGETS));
    let missing = |names: &[&str], flag: &str| {
        let lack = field(row, names).map_or(format!("it has no `{}`", names[0]), |(name, _)| {
            format!("its `{name}` has no text")
        });
        let has = text::one_line(&Vec::from_iter(row.keys().map(String::as_str)).join(", "), 200);
        format!("{lack}. Fill that in, or name another of its fields ({has}) with {flag}.")
    };
    let (name, input) = field(row, &inputs)
        .map(|(name, it)| (name, texts(it).join("\n\n")))
        .filter(|(_, it)| !it.is_empty())
        .ok_or_else(|| missing(&inputs, "--input-field"))?;
    let target = field(row, &targets);
    let mut case = Case {
        id: field(row, &["id"])
            .and_then(|(_, id)| texts(id).pop())
            .map_or(number.to_string(), |id| text::one_line(&id, 80)),

        files: list(field(row, &["files"])),
        ..Case::default()
    };
    if text::is_spelt_alike(name, DIFF) || input.starts_with("diff --git ") {
        target.ok_or_else(|| missing(&targets, "--target-field"))?;
        return Ok(Case {
            bugs: Some(list(target).iter().map(|it| it.parse()).collect::<Result<_, _>>()?),
            input,
            ..case
        });
    }
    let answers = target.map(|(_, it)| texts(it)).unwrap_or_default();
    case.targets = answers
        .iter()
        .map(|it| it.rsplit(AFTER_WORKING).next().unwrap_or(it).trim().into())
        .filter(|it: &String| !it.is_empty())
        .collect();
    if case.targets.is_empty() {
        return Err(missing(&targets, "--target-field"));
    }
    Ok(Case { input: input.trim().into(), choices: choices(row, &case.targets)?, ..case })
}

pub fn parse(text: &str, fields: &Fields) -> Result<Vec<Case>, String> {
    let rows = match text.trim_start().chars().next() {
        None => Vec::new(),
        Some('{' | '[') => json_rows(text)?,
        _ => csv_rows(text, &names(&fields.input, &INPUTS), &names(&fields.target, &TARGETS))?,
    };
    let (mut cases, mut ids, mut inputs) = (Vec::<Case>::new(), HashSet::new(), HashMap::new());
    for (number, (line, row)) in (1..).zip(rows) {
        let place = if line == 0 { format!("Case {number}") } else { format!("Line {line}") };
        let mut case = case(&row, number, fields).map_err(|why| format!("{place}: {why}"))?;
        if !ids.insert(case.id.clone()) {
            return Err(format!("{place}: the id `{}` is taken. Give each case its own.", case.id));
        }
        if cases.first().is_some_and(|first| first.bugs.is_some() != case.bugs.is_some()) {
            return Err(format!(
                "{place}: questions and diffs are mixed. Give each kind a file of its own."
            ));
        }
        case.repetition =
            *inputs.entry(Sha256::digest(&case.input)).and_modify(|count| *count += 1).or_insert(0);
        cases.push(case);
    }
    if cases.is_empty() {
        Err("It has no cases. Give each an `input` and a `target`.".into())
    } else {
        Ok(cases)
    }
}

/// In the file's order. A larger sample with the same seed has all of a smaller one.
pub fn sample(cases: Vec<Case>, limit: usize, seed: u64) -> Vec<Case> {
    let mut drawn = Vec::from_iter(cases.into_iter().enumerate());
    drawn.sort_by_cached_key(|(_, case)| {
        Sha256::digest(format!("{seed} {} {}", case.repetition, case.input))
    });
    drawn.truncate(limit);
    drawn.sort_by_key(|(index, _)| *index);
    drawn.into_iter().map(|(_, case)| case).collect()
}

impl Case {
    /// No scorer changes it, so scoring again asks nothing again.
    pub fn prompt(&self) -> String {
        let choices = String::from_iter(
            self.choices
                .iter()
                .enumerate()
                .map(|(index, text)| format!("\n({}) {text}", letter(index))),
        );
        let by_letter = if choices.is_empty() { "" } else { "Answer with the choice's letter. " };
        format!("{}{choices}\n\n{by_letter}{INSTRUCTION}", self.input)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<(String, String, Vec<String>)>, String> {
        Ok(parse(text, &Fields::default())?
            .into_iter()
            .map(|it| (it.id, it.input, it.targets))
            .collect())
    }

    #[test]
    fn each_form_gives_the_same_cases() {
        let meant = [
            ("1".into(), "Sum 1, 2".into(), vec!["3".into()]),
            ("2".into(), "Two\nlines".into(), vec!["b".into()]),
        ];
        for text in [
            "{\"input\": \"Sum 1, 2\", \"target\": 3}\r\n\r\n{\"Input\": [{\"role\": \"user\", \"content\": \"Two\\nlines\"}], \"target\": [\"b\"]}",
            r#"{"question": "Sum 1, 2", "answer": "1 + 2\n#### 3"} {"question": "Two\nlines", "answer": "b"}"#,
            r#"{"canary": "x", "examples": [{"input": "Sum 1, 2", "target": "3"}, {"input": "Two\nlines", "target": "b"}]}"#,
            "input,target\n\"Sum 1, 2\",3\n,\n\"Two\r\nlines\", b \n",
            "My cases\n\n TARGET ;Input;\n3;Sum 1, 2;\nb;\"Two\nlines\"",
        ] {
            assert_eq!(read(text).unwrap(), meant, "{text}");
        }
    }

    #[test]
    fn choices_and_several_targets_are_found_in_each_shape() {
        for text in [
            r#"{"input": "x", "target": ["B", "(B)"], "choices": {"B": "two", "A": "one"}}"#,
            r#"{"input": "x", "target": ["B", "(B)"], "choices": {"label": ["A", "B"], "text": ["one", "two"]}}"#,
            r#"{"input": "x", "target": ["B", "(B)"], "options": ["one", "two"]}"#,
            "input,A,B,C,target\nx,one,two,,\"[\"\"B\"\", \"\"(B)\"\"]\"",
        ] {
            let case = parse(text, &Fields::default()).unwrap().remove(0);
            assert_eq!([case.choices, case.targets], [["one", "two"], ["B", "(B)"]], "{text}");
        }
    }

    #[test]
    fn a_fault_is_named_with_its_place() {
        for (text, said) in [
            ("input,target\nSum 1, 2,3", "Line 2 has more cells"),
            (
                "{\"input\": \"a\", \"target\": 1}\n\n{\"input\": \"b\", \"gold\": 2}",
                "Line 3: it has no `target`",
            ),
            ("id,input,target\n7,a,1\n7,b,2", "Line 3: the id `7` is taken"),
            ("{\"input\": \"a\",", "line 1"),
            ("q,a\n1,2", "--input-field"),
            ("target,input\n1,\"open\n2,two\n", "Line 2 has a quote"),
            ("input,target,choices\nx,A,\"['a', 'b']\"", "only one choice"),
            ("input,target,choices\nx,C,a||c", "is blank"),
            ("{\"diff\": \"x\", \"target\": \"a.rs\"}", "path:line"),
            (" \n", "no cases"),
        ] {
            assert!(read(text).unwrap_err().contains(said), "{text}: {:?}", read(text));
        }
    }

    #[test]
    fn a_sample_is_repeatable_and_grows() {
        let all = Vec::from_iter(
            (0..50).map(|number| Case { input: number.to_string(), ..Case::default() }),
        );
        let drawn = |limit, seed| sample(all.clone(), limit, seed);
        assert!(
            drawn(5, 1).iter().all(|case| drawn(9, 1).contains(case))
                && drawn(5, 1) != drawn(5, 2)
                && drawn(99, 1) == all
        );
    }
}
