//! Finds the action items in a summary.

use std::collections::HashSet;

use crate::base::text;

/// The later ones count only if there is none of the earlier.
const HEADINGS: [&str; 5] = ["action item", "next step", "actions", "follow-up", "recommendation"];
/// Any other label within the section names a group of items, such as their owner.
const OTHER_SECTIONS: [&str; 8] =
    ["decision", "dissent", "agree", "differ", "question", "risk", "summary", "conclusion"];
const MOST_LABEL_WORDS: usize = 6;
const MARKUP: &[char] = &['#', '*', '_', ' ', '\t'];

struct Line<'a> {
    indent: usize,
    /// Without any list mark.
    text: &'a str,
    is_item: bool,
    /// Zero if it is no Markdown heading.
    level: usize,
}

impl<'a> Line<'a> {
    fn new(line: &'a str) -> Self {
        let bare = line.trim_start();
        let unbolded = bare.trim_start_matches("**");
        let number_end = unbolded.find(|c: char| !c.is_ascii_digit()).filter(|end| *end > 0);
        let marked = bare
            .strip_prefix(['-', '*', '+', '•'])
            .filter(|rest| rest.starts_with(' '))
            .or_else(|| unbolded[number_end?..].strip_prefix(['.', ')']));
        let item = marked
            .and_then(|rest| rest.strip_prefix(' '))
            .map(|rest| rest.trim().trim_start_matches("[ ]").trim());
        Self {
            indent: line.len() - bare.len(),
            text: item.unwrap_or(bare.trim_end()),
            is_item: item.is_some(),
            level: bare.len() - bare.trim_start_matches('#').len(),
        }
    }

    /// A few words that introduce something, and the rest of their line.
    fn label(&self) -> Option<(&'a str, &'a str)> {
        let (label, rest) = self.text.split_once(':').unwrap_or((self.text, ""));
        let label = label.trim_matches(MARKUP);
        (label.split_whitespace().count() <= MOST_LABEL_WORDS && !label.ends_with('.'))
            .then(|| (label, rest.trim_matches(MARKUP)))
    }

    fn is_about(&self, words: &[&str]) -> bool {
        self.label()
            .is_some_and(|(label, _)| words.iter().any(|word| label.to_lowercase().contains(word)))
    }

    fn bare_label(&self) -> Option<&'a str> {
        self.label().filter(|(_, rest)| rest.is_empty()).map(|(label, _)| label)
    }
}

/// Lists, a table or the rest of the line, under the last heading that names them.
pub fn find(summary: &str) -> Vec<String> {
    let lines: Vec<Line> =
        summary.lines().filter(|line| !line.trim().is_empty()).map(Line::new).collect();
    let section = |heading| {
        [false, true].into_iter().find_map(|is_item| {
            lines.iter().rposition(|line| line.is_item == is_item && line.is_about(&[heading]))
        })
    };
    let Some(at) = HEADINGS.into_iter().find_map(section) else { return Vec::new() };
    let heading = &lines[at];
    let is_inside = |line: &&Line| {
        let is_peer = line.is_item == heading.is_item && line.indent <= heading.indent;
        !(line.level > 0 && (heading.level == 0 || line.level <= heading.level))
            && !(is_peer && line.is_about(&OTHER_SECTIONS))
    };
    let mut items = items_in(&lines[at + 1..].iter().take_while(is_inside).collect::<Vec<_>>());
    if items.is_empty() {
        items.extend(
            heading
                .label()
                .into_iter()
                .flat_map(|(_, rest)| rest.split(';'))
                .map(|item| item.trim().to_owned()),
        );
    }
    items.retain(|item| {
        let words = item.trim_matches(MARKUP).trim_end_matches('.').to_lowercase();
        !["", "none", "n/a", "nothing"].contains(&words.as_str())
            && !["none at ", "none for ", "none yet", "no action", "no further"]
                .iter()
                .any(|start| words.starts_with(start))
    });
    items
}

fn items_in(lines: &[&Line]) -> Vec<String> {
    let (mut items, mut group, mut depth) = (Vec::<String>::new(), None::<(&str, usize)>, None);
    for (index, line) in lines.iter().enumerate() {
        let is_detail = depth.is_some_and(|depth| line.indent > depth);
        let has_nested =
            lines.get(index + 1).is_some_and(|next| next.is_item && next.indent > line.indent);
        let is_group =
            !line.is_item || (has_nested && line.text.trim_end_matches(MARKUP).ends_with(':'));
        match (items.last_mut(), line.bare_label()) {
            (Some(last), _) if is_detail => {
                *last += &format!("\n{}{}", if line.is_item { "- " } else { "" }, line.text)
            }
            // The rule under a table's first row shows that row to be its header.
            _ if line.text.starts_with('|') && line.text.chars().all(|c| "|-: ".contains(c)) => {
                drop(items.pop())
            }
            _ if line.text.starts_with('|') => items.push(
                line.text
                    .trim_matches('|')
                    .split('|')
                    .map(str::trim)
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
            (_, Some(label)) if is_group => {
                let is_name = label.split_whitespace().count() <= 3;
                group = is_name.then_some((label, line.indent + usize::from(line.is_item)));
                depth = None;
            }
            _ if line.is_item => {
                let owner = group.filter(|(_, least_indent)| line.indent >= *least_indent);
                items.push(owner.map_or_else(
                    || line.text.into(),
                    |(owner, _)| format!("{owner}: {}", line.text),
                ));
                depth = Some(line.indent);
            }
            _ => {}
        }
    }
    items
}

/// The first of the items that say the same, each with its place among all of them.
pub fn distinct(items: Vec<String>) -> Vec<(usize, String)> {
    let mut seen = HashSet::new();
    let wording = |item: &str| {
        let plain = item.replace(['*', '`'], "").to_lowercase();
        let words = plain.trim_end_matches(['.', ';', '!']).split_whitespace();
        words.map(|word| word.trim_matches('_')).collect::<Vec<_>>().join(" ")
    };
    items.into_iter().enumerate().filter(|(_, item)| seen.insert(wording(item))).collect()
}

pub fn title(item: &str) -> String {
    text::one_line(&item.lines().next().unwrap_or("").replace("**", ""), 200)
}
