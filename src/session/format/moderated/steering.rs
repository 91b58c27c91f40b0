//! Reads the `NEXT:` line with which a seat steers a moderated meeting.

use crate::base::text;
use crate::session::event::Steer;

const KEYWORD: &str = "next";
const MARKUP: &[char] = &[
    '*', '`', '_', '"', '\'', '@', '.', '!', '?', ':', '#', '>', '-', '[', ']', '(', ')', '<', ' ',
    '\t',
];

/// What a `NEXT:` line says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Direction {
    pub next: Steer,
    pub to: Vec<String>,
    /// The items that name nobody.
    pub unknown: Vec<String>,
    /// Some item is a name or a keyword, and nothing else.
    is_plain: bool,
}

/// The message without its steering line, that line, and what it says. `seats` has the moderator first.
pub fn split<'a>(text: &'a str, seats: &[&str]) -> Option<(&'a str, &'a str, Direction)> {
    let text = text.trim_end();
    let unfenced = text.strip_suffix("\n```").map(str::trim_end);
    let body = unfenced.unwrap_or(text);
    let line_start = body.rfind('\n').map_or(0, |at| at + 1);
    // In capitals it is meant as steering even at the end of a paragraph.
    let shouted = body[line_start..].rfind("NEXT").map(|at| line_start + at).filter(|at| {
        !body[..*at].ends_with(char::is_alphanumeric) && value_of(&body[*at..]).is_some()
    });
    let start = shouted.unwrap_or(line_start);
    let direction = read(value_of(&body[start..])?, seats);
    let is_prose = direction.unknown.iter().any(|item| item.contains(' ')) && !direction.is_plain;
    if is_prose && shouted.is_none() {
        return None;
    }
    let before = match body[line_start..start].trim_matches(MARKUP) {
        "" => &body[..line_start],
        _ => body[..start].trim_end_matches(['*', '`', '_', '(', '[']),
    }
    .trim_end();
    let message = match (unfenced, before.rsplit_once('\n').unwrap_or(("", before))) {
        (None, _) => before,
        (Some(_), (rest, fence)) if fence.starts_with("```") => rest.trim_end(),
        // It is the last line of some code.
        (Some(_), _) => return None,
    };
    Some((message, text[message.len()..].trim(), direction))
}

/// How much of a text that is still arriving cannot turn out to be a steering line.
pub fn certain_len(text: &str) -> usize {
    let body = text.trim_end();
    let line_start = body.rfind('\n').map_or(0, |at| at + 1);
    let opening: String =
        body[line_start..].trim_start_matches(MARKUP).chars().take(KEYWORD.len()).collect();
    let start = match body[line_start..].find("NEXT") {
        _ if KEYWORD.starts_with(&opening.to_lowercase()) => line_start,
        Some(at) => line_start + at,
        None => return body.len(),
    };
    body[..start].trim_end().len()
}

fn value_of(line: &str) -> Option<&str> {
    let (keyword, rest) = line.trim_start_matches(MARKUP).split_at_checked(KEYWORD.len())?;
    if !keyword.eq_ignore_ascii_case(KEYWORD) {
        return None;
    }
    rest.trim_start_matches(['*', '`', '_', ' ']).strip_prefix([':', '：'])
}

/// What follows `NEXT:`, which may be repeated.
pub fn read(value: &str, seats: &[&str]) -> Direction {
    let value = value_of(value).unwrap_or(value).to_lowercase().replace(" and ", ",");
    let seat = |word: &str| {
        let word = word.trim_matches(MARKUP);
        let named = seats.iter().find(|seat| seat.to_lowercase().trim_matches(MARKUP) == word);
        let mut alike = seats.iter().filter(|seat| text::is_spelt_alike(seat, word));
        let meant = match named.or(alike.next().filter(|_| alike.next().is_none())) {
            None if word == "moderator" => seats.first(),
            named => named,
        };
        meant.map(|seat| (*seat).to_owned())
    };
    let (value, excepted) =
        value.split_once(" except ").or(value.split_once(" but ")).unwrap_or((&value, ""));
    let (mut to, mut unknown, mut keywords, mut is_plain) =
        (Vec::new(), Vec::new(), Vec::new(), false);
    for item in value
        .split([',', ';', '&', '+'])
        .map(|item| item.trim().trim_start_matches("the ").trim_matches(MARKUP))
        .filter(|item| !item.is_empty())
    {
        // A remark may follow, as in `end (we have a decision)`.
        let head = item
            .split(['(', '.', '—', ':'])
            .next()
            .unwrap_or(item)
            .split(" - ")
            .next()
            .unwrap_or(item)
            .trim_matches(MARKUP);
        match (seat(item).or_else(|| seat(head)), head) {
            (Some(name), _) => to.push(name),
            (None, "all" | "everyone" | "everybody") => keywords.push(Steer::All),
            (None, "leave") => keywords.push(Steer::Leave),
            (None, "end" | "end meeting" | "end the meeting") => keywords.push(Steer::End),
            (None, _) => {
                let words: Vec<Option<String>> = item.split_whitespace().map(seat).collect();
                if words.contains(&None) {
                    unknown.push(item.to_owned());
                }
                to.extend(words.into_iter().flatten());
                continue;
            }
        }
        is_plain = true;
    }
    let mut next =
        [Steer::End, Steer::Leave, Steer::All].into_iter().find(|steer| keywords.contains(steer));
    if next == Some(Steer::All) && !excepted.is_empty() {
        let spared: Vec<String> = excepted.split([',', ' ']).filter_map(seat).collect();
        (next, to) = (
            None,
            seats
                .iter()
                .skip(1)
                .map(|seat| (*seat).to_owned())
                .filter(|seat| !spared.contains(seat))
                .collect(),
        );
    }
    let named = seats.iter().filter(|seat| next.is_none() && to.iter().any(|name| name == *seat));
    Direction {
        next: next.unwrap_or(Steer::Seats),
        to: named.map(|seat| (*seat).into()).collect(),
        unknown,
        is_plain,
    }
}

impl Steer {
    /// As it is written after `NEXT:`.
    pub fn spelled(self, to: &[String]) -> String {
        match self {
            Self::Seats => to.join(", "),
            Self::All => "all".into(),
            Self::Leave => "leave".into(),
            Self::End => "end".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str) -> Option<(&str, Steer, String)> {
        split(text, &["chair", "cfo", "Legal", "product-lead"])
            .map(|(message, _, it)| (message, it.next, it.to.join(",")))
    }

    #[test]
    fn the_line_is_read_however_a_model_dresses_it() {
        for line in [
            "NEXT: cfo, legal",
            "next: CFO and Legal.",
            "**NEXT:** `cfo`, @legal",
            "**Next**: legal & cfo",
            "`NEXT: cfo legal`",
            "- NEXT : cfo, bob, legal\n\n",
            "```\nNEXT: cfo, legal\n```",
            "_NEXT: cfo, and legal_",
            "Next: the CFO and the Legal?",
            "next: cfo, Bob Smith, legal",
            "NEXT: all except product-lead",
        ] {
            assert_eq!(
                check(&format!("Well?\n\n{line}")),
                Some(("Well?", Steer::Seats, "cfo,Legal".into())),
                "{line}"
            );
        }
        assert_eq!(
            check("Well? **NEXT: product-lead**"),
            Some(("Well?", Steer::Seats, "product-lead".into()))
        );
        assert_eq!(check("Well?\nNEXT: moderator"), Some(("Well?", Steer::Seats, "chair".into())));
        assert_eq!(check("Well?\nNEXT: bob"), Some(("Well?", Steer::Seats, String::new())));
        for (word, steer) in [
            ("All.", Steer::All),
            ("leave", Steer::Leave),
            ("**END**", Steer::End),
            ("end (we have a decision)", Steer::End),
        ] {
            assert_eq!(check(&format!("NEXT: {word}")), Some(("", steer, String::new())));
        }
    }

    #[test]
    fn prose_and_code_are_left_alone() {
        for text in [
            "Cut costs.\nNext: hire a cfo soon.",
            "NEXT: end\nOr rather not.",
            "```\nlist:\nnext: end\n```",
            "The CONNEXT: end",
            "Né",
            "",
        ] {
            assert_eq!(check(text), None, "{text}");
        }
    }
}
