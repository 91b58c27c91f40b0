//! Sizes up JSON from outside before anything is built of it.

use super::limits::{OverLimit, REQUEST_VALUES};

/// Refuses JSON of too many values. It need not be valid: a parser builds much before it fails.
pub fn check_values(what: &str, json: &[u8]) -> Result<(), OverLimit> {
    // Each value takes a byte at least.
    REQUEST_VALUES.check(what, json.len()).or_else(|_| REQUEST_VALUES.check(what, count(json)))
}

/// The items of its arrays and objects, where an empty one counts as holding one.
fn count(mut json: &[u8]) -> usize {
    let mut values = 0;
    while let [byte, rest @ ..] = json {
        values += usize::from(matches!(byte, b'[' | b'{' | b','));
        json = if *byte == b'"' { after_string(rest) } else { rest };
    }
    values
}

fn after_string(mut json: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', json) {
        if json[at] == b'"' {
            return &json[at + 1..];
        }
        json = json.get(at + 2..).unwrap_or_default();
    }
    &[]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_in_a_string_is_no_value() {
        assert_eq!(count(br#"{"a,[": [1, "\",{", "\\"], "b": 2}"#), 5);
        assert_eq!(count(br#"[1, "a,\"#), 2);
    }
}
