//! Finds text that looks like a credential, whoever's it is.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

pub const REDACTED: &str = "[redacted]";
const KEY_MARK: &str = "PRIVATE KEY";

/// In each, the one group is the secret. They match only ASCII, so never half a character.
const PATTERNS: [&str; 10] = [
    r#"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?:[\s"',+\\-]+[A-Za-z0-9+/=]{20,})+[\s+\\]+[A-Za-z0-9+/=]{2,})[\s"',+\\]*-+END"#,
    r#"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?:[\s"',+\\-]+[A-Za-z0-9+/=]{20,})+)"#,
    r"\b((?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xai-|gsk_|pypi-|AIza)[\w-]{20,})",
    r"\b((?:hf|npm|r8)_[A-Za-z0-9]{30,})",
    r"\b((?:AKIA|ASIA)[A-Z0-9]{16})\b",
    r"\b(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,})",
    r"\bBearer ([\w.~+/=-]{20,})",
    r"://[\w.%+-]*:([\w.%+~!*=-]{6,})@",
    r#"(?i:secret|passw(?:or)?d|token|(?:api|access|secret|private)[_-]?key)["']?[ \t]*(?::=|=>|[:=])[ \t]*["']([!#%&*-;=?-~]{8,})["']"#,
    r"(?m)(?i:secret|passw(?:or)?d|token|(?:api|access|secret|private)[_-]?key)(?:=|: | = )([\w+/=!@#%^*-]{12,})$",
];

static FINDER: LazyLock<Regex> = LazyLock::new(|| {
    let either = PATTERNS.map(|pattern| format!("(?:{pattern})")).join("|");
    RegexBuilder::new(&either).unicode(false).build().expect("the patterns are constants")
});

/// The text with each credential replaced and every line still in its place, and the lines on
/// which they began.
pub fn mask(text: &str) -> (String, Vec<usize>) {
    let (mut masked, mut lines, mut done, mut line) = (String::new(), Vec::new(), 0, 1);
    let found = FINDER.captures_iter(text.as_bytes());
    for secret in found.filter_map(|groups| groups.iter().skip(1).flatten().next()) {
        if !is_random(secret.as_bytes()) {
            continue;
        }
        let (before, hidden) = (&text[done..secret.start()], &text[secret.range()]);
        let breaks = hidden.matches('\n').count();
        line += before.matches('\n').count();
        lines.push(line);
        masked.extend([before, REDACTED, &"\n".repeat(breaks)]);
        (done, line) = (secret.end(), line + breaks);
    }
    masked += &text[done..];
    if text.contains(KEY_MARK) || text.contains("@@ -") {
        masked = mask_key_bodies(&masked, &mut lines);
    }
    (masked, lines)
}

/// For a key whose lines have a prefix, as from `grep -n`, or that has headers, or of which a
/// diff shows only a part.
fn mask_key_bodies(text: &str, found: &mut Vec<usize>) -> String {
    const FULL_LINE: usize = 40;
    const HEADER_LINES: usize = 4;
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let code = |at: usize| {
        let line = lines[at].trim_end_matches([' ', '\r', '\n', '"', '\'', ',']);
        let before =
            line.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "+/=".contains(c));
        before.len()..line.len()
    };
    let is_mark = |at: usize, word| {
        lines.get(at).is_some_and(|it| it.contains(word) && it.contains(KEY_MARK))
    };
    let (mut masked, mut at) = (String::with_capacity(text.len()), 0);
    while at < lines.len() {
        let end = at + (at..lines.len()).take_while(|at| code(*at).len() >= FULL_LINE).count();
        if end == at {
            masked += lines[at];
            at += 1;
            continue;
        }
        let end = end + usize::from(!is_mark(end, "-END") && is_mark(end + 1, "-END"));
        let near = || at.saturating_sub(HEADER_LINES)..at;
        // The widths of PEM and of OpenSSH, with nothing but a hunk's own marks beside them.
        let is_bare = |at: usize| {
            let (code, before) =
                (lines[at][code(at)].trim_start_matches('+'), &lines[at][..code(at).start]);
            (62..=70).contains(&code.len())
                && [char::is_uppercase, char::is_lowercase, char::is_numeric]
                    .iter()
                    .all(|kind| code.contains(kind))
                && (before.trim_matches([' ', '\t', '+', '-']).is_empty()
                    || before.starts_with("@@"))
        };
        let is_labelled =
            near().chain(end..(end + 2).min(lines.len())).any(|at| lines[at].contains("-----"));
        let is_key = is_mark(end, "-END")
            || near().any(|at| is_mark(at, "-BEGIN"))
            || (!is_labelled && (at..end).filter(|at| is_bare(*at)).count() > 1);
        found.extend(is_key.then_some(at + 1));
        for (at, line) in (at..).zip(&lines[at..end]) {
            let code = if is_key { code(at) } else { 0..0 };
            masked.extend([
                &line[..code.start],
                if is_key { REDACTED } else { "" },
                &line[code.end..],
            ]);
        }
        at = end;
    }
    found.sort_unstable();
    masked
}

/// Names in code, placeholders and words are left for the model to read.
fn is_random(secret: &[u8]) -> bool {
    let has = |kind: fn(&u8) -> bool| secret.iter().any(kind);
    let case_changes =
        secret.windows(2).filter(|it| it[0].is_ascii_lowercase() && it[1].is_ascii_uppercase());
    (has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic))
        || case_changes.count() * 5 >= secret.len()
        || secret.starts_with(b"AKIA")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_credentials_and_keeps_their_surroundings() {
        let body = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8";
        for (before, secret, after) in [
            ("let key = \"", format!("sk-ant-api03-{body}"), "\"; // é"),
            ("+GITHUB=", format!("ghp_{body}"), ""),
            ("id: ", format!("AKIA{}", "IOSFODNN7EXAMPLE"), ","),
            ("postgres://app:", "s3cr3t-pw".into(), "@db/main"),
            ("\"password\": \"", "Tr0ub4dor&3".into(), "\","),
            ("AWS_SECRET_ACCESS_KEY=", body.into(), "\nNEXT=1"),
            ("Authorization: Bearer ", body.into(), "'"),
        ] {
            let masked = mask(&format!("one\n{before}{secret}{after}"));
            assert_eq!(masked, (format!("one\n{before}{REDACTED}{after}"), vec![2]));
        }
        let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} RSA PRIVATE KEY-----"));
        let masked = mask(&format!("{begin}\n+{body}\n+{body}\n+Zg==\n{end}\nghp_{body}"));
        assert_eq!(masked, (format!("{begin}{REDACTED}\n\n\n\n{end}\n{REDACTED}"), vec![1, 6]));
    }

    #[test]
    fn masks_a_key_that_is_numbered_encrypted_or_cut() {
        let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} RSA PRIVATE KEY-----"));
        let body = "a1B2c3D4".repeat(8);
        for (text, first_line) in [
            (format!("k:1:{begin}\nk:2:{body}\nk:3:{body}\nk:4:Zg==\nk:5:{end}\n"), 2),
            (
                format!(
                    "{begin}\r\nProc-Type: 4,ENCRYPTED\r\nDEK-Info: DES\r\n\r\n{body}\r\nZg==\r\n{end}"
                ),
                5,
            ),
            (format!("@@ -9 +9 @@ {body}\n {body}\n-{body}\ndiff --git\n"), 1),
            (format!("@@ -9 +9 @@\n {body}\n-{body}\n Zg==\n {end}\n"), 2),
        ] {
            let expected = text.replace(&body, REDACTED).replace("Zg==", REDACTED);
            assert_eq!(mask(&text), (expected, vec![first_line]));
        }
    }

    #[test]
    fn leaves_ordinary_code_alone() {
        for code in [
            "let token = lexer.next_token();",
            "password: process.env.DB_PASSWORD_2,",
            "API_KEY=your_api_key_here",
            "secret = \"${VAULT_SECRET_1}\"",
            "token: CancellationToken",
            "https://user:password@example.com",
            "class=\"task-list-item-checkbox-2-column sk-folding-cube-animation\"",
            "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        ] {
            assert_eq!(mask(code), (code.into(), Vec::new()));
        }
    }
}
