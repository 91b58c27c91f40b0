//! Text from outside: decoding it, and showing it safely.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("line {0} is not {1} text. Save the file as UTF-8")]
    Malformed(usize, &'static str),

    #[error("it holds NUL bytes, so it is binary or in an unknown encoding. Use UTF-8 text")]
    Binary,
}

/// Text, and the encoding that it was read in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decoded {
    pub text: String,
    encoding: &'static Encoding,
    /// Some bytes meant nothing in it, and became U+FFFD.
    is_lossy: bool,
}

impl Decoded {
    /// What its reader should know, if it was not plain UTF-8.
    pub fn caveat(&self) -> Option<String> {
        match (self.encoding.name(), self.is_lossy) {
            (name, true) => Some(format!("has bytes that are not {name}, which were replaced")),
            _ if self.encoding == UTF_8 => None,
            (name, false) => Some(format!("is not UTF-8, and was read as {name}")),
        }
    }
}

/// Decodes a file in which a wrong guess would change a name or a key: UTF-8 or UTF-16 only.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    let Decoded { text, encoding, is_lossy } = decode_as(UTF_8, bytes)?;
    match text.split_once(char::REPLACEMENT_CHARACTER).filter(|_| is_lossy) {
        Some((valid, _)) => Err(DecodeError::Malformed(valid.split('\n').count(), encoding.name())),
        None => Ok(text),
    }
}

/// Decodes what a model is to read, in whatever encoding it seems to have.
pub fn decode_any(bytes: &[u8]) -> Result<Decoded, DecodeError> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    decode_as(detector.guess(None, Utf8Detection::Allow), bytes)
}

/// A byte order mark wins over `assumed`. Any line ends will do.
fn decode_as(assumed: &'static Encoding, bytes: &[u8]) -> Result<Decoded, DecodeError> {
    // The library knows UTF-16 only by its mark, and files without one must keep loading.
    let assumed = match bytes {
        [1..=0x7F, 0, 1..=0x7F, 0, ..] => UTF_16LE,
        [0, 1..=0x7F, 0, 1..=0x7F, ..] => UTF_16BE,
        _ => assumed,
    };
    let (text, encoding, is_lossy) = assumed.decode(bytes);
    if text.contains('\0') {
        return Err(DecodeError::Binary);
    }
    // 0x1A is the end-of-file mark that `copy` appends on Windows.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
    Ok(Decoded { text: unix_newlines(text).into_owned(), encoding, is_lossy })
}

fn unix_newlines(text: &str) -> Cow<'_, str> {
    if text.contains('\r') {
        text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}

/// Makes text safe for a terminal or a diff: only `\n` ends a line, and nothing moves the
/// cursor, changes colour or reverses the reading order.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    if is_plain || !text.contains(is_active) {
        return text.into();
    }
    let replace = |c| match c {
        '\u{85}' | '\u{2028}' | '\u{2029}' => '\n',
        c if is_active(c) => char::REPLACEMENT_CHARACTER,
        c => c,
    };
    unix_newlines(text).chars().map(replace).collect::<String>().into()
}

/// One printable line of at most `max_chars`, with an ellipsis where it was cut.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let mut line = String::new();
    for word in text.split_whitespace() {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(head(word, max_chars + 1));
        if line.len() > 4 * max_chars {
            break;
        }
    }
    printable(&clip(&line, max_chars)).into_owned()
}

/// At most `max_chars` of the text, with an ellipsis where it was cut.
pub fn clip(text: &str, max_chars: usize) -> Cow<'_, str> {
    if head(text, max_chars).len() == text.len() {
        text.into()
    } else {
        format!("{}…", head(text, max_chars.saturating_sub(1)).trim_end()).into()
    }
}

fn head(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// Up to three candidates that `wanted` may be a misspelling of, the closest first.
pub fn near_names<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let wanted = wanted.to_lowercase();
    let tolerance = (wanted.chars().count() / 3).max(1);
    let mut near: Vec<(usize, &str)> = candidates
        .into_iter()
        .map(|name| (strsim::osa_distance(&wanted, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= tolerance)
        .collect();
    near.sort_unstable();
    near.dedup();
    near.into_iter().take(3).map(|(_, name)| name).collect()
}

/// Whether two names differ only in case, blanks and punctuation.
pub fn is_spelt_alike(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    letters(one).next().is_some() && letters(one).eq(letters(other))
}

/// Why a file that does not parse fails at `line`, if that comes of pasting it from a page or a chat.
pub fn pasting_mistake(file: &str, line: usize) -> Option<&'static str> {
    // A parser may notice it only on the next line.
    let mut around = file.lines().take(line).skip(line.saturating_sub(2));
    around.find_map(|text| match text {
        _ if text.starts_with("```") => {
            Some("it has a Markdown fence, so delete the lines with ```")
        }
        _ if text.contains('\u{a0}') => Some("it has a no-break space, so type its spaces again"),
        _ => None,
    })
}

/// Such as `1 turn` or `3 turns`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// Escapes the characters that JSON allows in strings but that Node and Python readers take
/// for line ends.
pub fn single_line_json(json: String) -> String {
    const LINE_ENDS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];
    if json.is_ascii() || !json.contains(LINE_ENDS) {
        return json;
    }
    LINE_ENDS.iter().fold(json, |json, &c| json.replace(c, &format!("\\u{:04x}", u32::from(c))))
}

/// Parses JSON from another program. JavaScript writes half an emoji as a lone surrogate escape,
/// which strict parsers reject; that, like a byte that is not UTF-8, becomes U+FFFD.
pub fn parse_json(bytes: &[u8]) -> serde_json::Result<serde_json::Value> {
    serde_json::from_slice(bytes).or_else(|_| {
        let text = String::from_utf8_lossy(bytes);
        serde_json::from_str(&mend_surrogates(text.trim_start_matches('\u{feff}')))
    })
}

fn mend_surrogates(mut json: &str) -> String {
    let unit = |at: Option<&str>| u16::from_str_radix(at?.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(json.len());
    while let Some(at) = json.find('\\') {
        let (before, escape) = json.split_at(at);
        mended.push_str(before);
        let (kept, len) = match (unit(Some(escape)), unit(escape.get(6..))) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (&escape[..12], 12),
            (Some(0xD800..=0xDFFF), _) => ("\u{fffd}", 6),
            _ => (head(escape, 2), head(escape, 2).len()),
        };
        mended.push_str(kept);
        json = &escape[len..];
    }
    mended + json
}

/// A Markdown parser holds some 100 bytes for each mark, so it is not given a text of this many.
pub fn is_dense_markup(text: &str) -> bool {
    const MOST_MARKS: usize = 250_000;
    let is_mark = |byte: &u8| {
        matches!(byte, b'*' | b'_' | b'~' | b'`' | b'[' | b']' | b'<' | b'>' | b'&' | b'\\')
            || matches!(byte, b'!' | b'|' | b'+' | b'-' | b'.' | b')' | b'\n' | b'\r')
    };
    text.len() > MOST_MARKS && text.bytes().filter(is_mark).nth(MOST_MARKS).is_some()
}

/// Editors leave blanks at the ends of lines and of files, which a model would be paid to read.
pub fn without_trailing_blanks(text: &str) -> String {
    text.trim_end().lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// A CI runner obeys `##[` anywhere in a line of output, and `::` at its start.
pub fn inert_in_ci(text: &str) -> String {
    let text = text.replace("##[", "## [");
    let lines = text.split_inclusive('\n');
    lines
        .flat_map(|line| [if line.trim_start().starts_with("::") { "> " } else { "" }, line])
        .collect()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_what_editors_save() {
        let utf16 = |bom: &str, unit: fn(u16) -> [u8; 2]| -> Vec<u8> {
            format!("{bom}café\r\nbar").encode_utf16().flat_map(unit).collect()
        };
        for bytes in [
            "café\nbar".into(),
            "\u{feff}café\r\nbar\u{1a}".into(),
            "café\rbar".into(),
            utf16("\u{feff}", u16::to_le_bytes),
            utf16("\u{feff}", u16::to_be_bytes),
            utf16("", u16::to_le_bytes),
            utf16("", u16::to_be_bytes),
        ] {
            assert_eq!(decode(&bytes).as_deref(), Ok("café\nbar"));
            assert_eq!(decode_any(&bytes).unwrap().text, "café\nbar");
        }
    }

    #[test]
    fn other_encodings_are_guessed_only_for_a_model() {
        let guessed = decode_any(b"/* caf\xe9 au lait */").unwrap();
        assert_eq!(guessed.text, "/* café au lait */");
        assert_eq!(guessed.caveat().unwrap(), "is not UTF-8, and was read as windows-1252");
        assert_eq!(decode(b"one\ncaf\xe9"), Err(DecodeError::Malformed(2, "UTF-8")));
        assert_eq!(decode(b"\x89PNG\0\0"), Err(DecodeError::Binary));
        assert_eq!(decode(b"\xff\xfea\0b"), Err(DecodeError::Malformed(1, "UTF-16LE")));
    }

    #[test]
    fn printable_text_cannot_drive_a_terminal() {
        assert_eq!(printable("a\x1b[2J\u{9b}b\rc\u{2028}d\te"), "a\u{fffd}[2J\u{fffd}b\nc\nd\te");
    }

    #[test]
    fn shortens_at_character_boundaries() {
        assert_eq!(one_line(" é\n\né  é ", 5), "é é é");
        assert_eq!(one_line("ééééééé", 5), "éééé…");
    }

    #[test]
    fn half_an_emoji_does_not_spoil_a_message() {
        let parsed = parse_json(br#""\ud83d \ud83d\ude00 \ude00 \\ud83d""#).unwrap();
        assert_eq!(parsed, "\u{fffd} 😀 \u{fffd} \\ud83d");
    }

    #[test]
    fn suggests_only_close_names() {
        assert_eq!(near_names("Colom", ["cfo", "colon"]), ["colon"]);
    }
}
