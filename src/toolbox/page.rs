//! Cuts a result to its room, and says how to get the rest.

use crate::base::text;

/// Kept free for the sentence about the rest.
const FOOTER_BYTES: usize = 160;
const LINE_CHARS: usize = 2000;

/// As many of `lines` as fit. `rest` is given how many that was, and says how to go on.
pub fn of(
    lines: impl Iterator<Item: AsRef<str>>,
    room: usize,
    rest: impl FnOnce(usize) -> String,
) -> String {
    let (mut page, room) = (String::new(), room.saturating_sub(FOOTER_BYTES));
    for (shown, line) in lines.enumerate() {
        let line = text::clip(line.as_ref(), LINE_CHARS);
        if page.len() + line.len() >= room && shown > 0 {
            return format!("{page}[{}]", rest(shown));
        }
        page.extend([&line[..line.floor_char_boundary(room)], "\n"]);
    }
    page.pop();
    page
}

/// From the line after `offset` on.
pub fn from_offset(lines: impl Iterator<Item: AsRef<str>>, offset: usize, room: usize) -> String {
    let rest = |shown| {
        format!("There is more. Call again with offset {}, or narrow the call.", offset + shown)
    };
    match of(lines.skip(offset), room, rest) {
        page if page.is_empty() && offset > 0 => format!("There is nothing after offset {offset}."),
        page => page,
    }
}

/// The lines from `first` to `last` of a text, with their numbers.
pub fn numbered(whole: &str, (first, last): (usize, usize), room: usize) -> Result<String, String> {
    let count = whole.lines().count();
    if first > count.max(1) {
        return Err(format!("It has only {}.", text::counted(count, "line")));
    }
    let lines = (1..).zip(whole.lines()).take(last).skip(first - 1);
    let lines = lines.map(|(number, line): (usize, _)| {
        format!(
            "{number}|{}{}",
            if line.is_empty() { "" } else { " " },
            text::clip(line, LINE_CHARS)
        )
    });
    Ok(of(lines, room, |shown| {
        format!("It has {count} lines. For more, call again with start_line {}.", first + shown)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_fit_and_join_to_the_whole() {
        let lines = Vec::from_iter((0..500).map(|number| format!("line é {number}")));
        let mut seen: Vec<String> = Vec::new();
        while seen.len() < lines.len() {
            let page = from_offset(lines.iter(), seen.len(), 1000);
            assert!(page.len() <= 1000);
            seen.extend(page.lines().filter(|line| !line.starts_with('[')).map(Into::into));
            assert!(seen.len() == lines.len() || page.contains(&format!("offset {},", seen.len())));
        }
        assert_eq!(seen, lines);
    }

    #[test]
    fn a_line_that_is_longer_than_the_room_is_cut_and_passed() {
        let page = numbered(&format!("{}\nnext", "é".repeat(5000)), (1, 9), 1000).unwrap();
        assert!(page.len() <= 1000 && page.ends_with("start_line 2.]"), "{page}");
    }
}
