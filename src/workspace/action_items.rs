//! Finds the action items in a summary.

use crate::text;

const MOST_ITEMS: usize = 20;
/// The later ones count only if there is none of the earlier.
const HEADINGS: [&str; 5] = ["action item", "next step", "action", "follow-up", "recommendation"];
const MARKUP: &[char] = &['#', '*', '_', ' ', '\t'];

/// The text of a list item, and how far it is indented.
fn item(line: &str) -> Option<(usize, &str)> {
    let bare = line.trim_start();
    let numbered = bare
        .trim_start_matches(|c: char| c.is_ascii_digit())
        .strip_prefix(['.', ')'])
        .filter(|_| bare.starts_with(|c: char| c.is_ascii_digit()));
    let rest = bare.strip_prefix(['-', '*', '+', '•']).or(numbered)?.strip_prefix(' ')?.trim();
    Some((line.len() - bare.len(), rest.strip_prefix("[ ]").unwrap_or(rest).trim()))
}

/// What follows the heading on its own line, if the line is that heading.
fn after_heading<'a>(line: &'a str, heading: &str) -> Option<&'a str> {
    let bare = line.trim_start_matches(MARKUP);
    let (label, rest) =
        item(bare).map_or(bare, |(_, text)| text).split_once(':').unwrap_or((bare, ""));
    let label = label.trim_start_matches(|c: char| !c.is_alphabetic()).to_lowercase();
    let is_it = label.starts_with(heading)
        && label.split_whitespace().count() <= 6
        && !label.trim_end_matches(MARKUP).ends_with('.');
    is_it.then(|| rest.trim_matches(MARKUP))
}

/// A list, a table or the rest of the line, under the last heading that names them.
pub fn find(summary: &str) -> Vec<String> {
    let lines: Vec<&str> = summary.lines().collect();
    let section = |heading| {
        lines
            .iter()
            .enumerate()
            .rev()
            .find_map(|(at, line)| Some((at, after_heading(line, heading)?)))
    };
    let Some((at, inline)) = HEADINGS.into_iter().find_map(section) else { return Vec::new() };
    let (mut items, mut level) = (Vec::<String>::new(), None);
    for line in lines[at + 1..].iter().filter(|line| !line.trim().is_empty()) {
        match (item(line), items.last_mut()) {
            (Some((indent, text)), _) if indent == *level.get_or_insert(indent) => {
                items.push(text.into())
            }
            (_, Some(last)) if line.len() - line.trim_start().len() > level.unwrap_or(0) => {
                *last += &format!("\n{}", line.trim())
            }
            // The rule under a table's first row shows that row to be its header.
            _ if line.starts_with('|') && line.chars().all(|c| "|-: ".contains(c)) => {
                drop(items.pop())
            }
            _ if line.starts_with('|') => items.push(
                line.trim()
                    .trim_matches('|')
                    .split('|')
                    .map(str::trim)
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
            (None, None) if line.trim_end().ends_with(':') && !line.starts_with(['#', '*']) => {}
            _ => break,
        }
    }
    if items.is_empty() {
        items.extend(inline.split(';').map(|it| it.trim().to_owned()));
    }
    let is_nothing = |item: &str| {
        ["", "none", "n/a", "nothing"]
            .contains(&item.trim_matches(MARKUP).trim_end_matches('.').to_lowercase().as_str())
    };
    items.into_iter().filter(|item| !is_nothing(item)).take(MOST_ITEMS).collect()
}

pub fn title(item: &str) -> String {
    text::one_line(&item.lines().next().unwrap_or("").replace("**", ""), 200)
}
