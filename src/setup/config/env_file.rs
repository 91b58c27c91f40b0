//! `.env` files as people write them.
//!
//! Nothing is expanded, because keys contain `$`. That rules out the dotenv crates, which
//! silently turn `ab$cd` into `ab`.

/// The variables, and one `<line>: <problem>` for each line that was skipped. Problems never
/// quote the line, which may hold a key.
pub fn parse(text: &str) -> (Vec<(String, String)>, Vec<String>) {
    let mut values = Vec::new();
    let mut problems = Vec::new();
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        match parse_line(line) {
            Ok((name, value)) => values.push((name.to_owned(), value.to_owned())),
            Err(problem) => problems.push(format!("{number}: {problem}; the line is ignored.")),
        }
    }
    (values, problems)
}

fn parse_line(line: &str) -> Result<(&str, &str), String> {
    let expected = || "expected NAME=value".to_owned();
    let (name, value) = line.split_once('=').ok_or_else(expected)?;
    let name = match name.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["export" | "set", name] => name.strip_prefix("$env:").unwrap_or(name),
        _ => return Err(expected()),
    };
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(expected());
    }
    let closing = match value.trim_start().chars().next() {
        Some(quote @ ('"' | '\'')) => quote,
        Some('“') => '”',
        Some('‘') => '’',
        _ => return Ok((name, without_comment(value).trim())),
    };
    let mut quoted = value.trim_start().chars();
    quoted.next();
    match quoted.as_str().split_once(closing) {
        Some((value, rest)) if rest.is_empty() || rest.trim_start().starts_with('#') => {
            Ok((name, value))
        }
        Some(_) => Err(format!("{name} has text after its closing quote")),
        None => Err(format!("{name} lacks its closing quote")),
    }
}

/// A `#` starts a comment only after a blank; inside a key it is part of the key.
fn without_comment(value: &str) -> &str {
    let start =
        value.match_indices('#').find(|(at, _)| value[..*at].ends_with(char::is_whitespace));
    start.map_or(value, |(at, _)| &value[..at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_lines_as_people_write_them() {
        for (line, value) in [
            ("KEY=plain", "plain"),
            ("export KEY = spaced out  ", "spaced out"),
            ("KEY=ab$cd#ef=", "ab$cd#ef="),
            ("KEY=value # why", "value"),
            ("KEY= # none yet", ""),
            ("KEY=\"a # b\" # why", "a # b"),
            ("KEY='a\"b'", "a\"b"),
            ("$env:KEY = “pasted”", "pasted"),
        ] {
            assert_eq!(parse(line), (vec![("KEY".into(), value.into())], vec![]), "{line}");
        }
    }

    #[test]
    fn names_bad_lines_without_quoting_them() {
        let (values, problems) = parse("# note\nsk-secret\nA=\"sk-secret\nB=1");
        assert_eq!(values, [("B".into(), "1".into())]);
        assert_eq!(
            problems,
            [
                "2: expected NAME=value; the line is ignored.",
                "3: A lacks its closing quote; the line is ignored."
            ]
        );
    }
}
