//! Removes the reasoning that some models write inline, between `<think>` tags.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// A tag in backticks is being talked about, and stays.
fn find_tag(text: &str, tag: &str) -> Option<usize> {
    text.match_indices(tag).map(|(at, _)| at).find(|at| !text[..*at].ends_with('`'))
}

/// `cut_short` says that the token cap ended the reply, perhaps in mid-thought.
pub fn strip(mut text: &str, cut_short: bool) -> String {
    // The chat template may have supplied the opening tag.
    if let Some(close) =
        find_tag(text, CLOSE).filter(|close| find_tag(&text[..*close], OPEN).is_none())
    {
        text = &text[close + CLOSE.len()..];
    }
    let mut kept = String::new();
    while let Some(open) = find_tag(text, OPEN) {
        kept.push_str(&text[..open]);
        text = match text[open..].split_once(CLOSE) {
            Some((_, after)) => after,
            None if cut_short || kept.trim().is_empty() => "",
            None => return (kept + &text[open..]).trim().to_owned(),
        };
    }
    (kept + text).trim().to_owned()
}

/// Finds where the answer starts in a text that is still arriving, in time linear in its length.
#[derive(Debug, Default)]
pub struct AnswerStart {
    searched: usize,
    found: Option<usize>,
}

impl AnswerStart {
    pub fn find(&mut self, text: &str) -> Option<usize> {
        if self.found.is_none() {
            let opening = text.trim_start();
            if opening.starts_with(OPEN) {
                let from = text.floor_char_boundary(self.searched.saturating_sub(CLOSE.len()));
                self.found = text[from..].find(CLOSE).map(|at| from + at + CLOSE.len());
                self.searched = text.len();
            } else if !OPEN.starts_with(opening) {
                self.found = Some(0);
            }
        }
        self.found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_only_the_answer() {
        for (text, cut_short, answer) in [
            ("<think>a</think>\n\nYes.", false, "Yes."),
            ("One <think>a</think>two<think>b</think>.", false, "One two."),
            ("template opened it</think>Yes.", false, "Yes."),
            ("<think>never closed", false, ""),
            ("Yes. <think>but", true, "Yes."),
            ("Models write <think> first.", false, "Models write <think> first."),
            ("Strip `<think>` and `</think>`.", false, "Strip `<think>` and `</think>`."),
        ] {
            assert_eq!(strip(text, cut_short), answer);
        }
    }

    #[test]
    fn finds_the_answer_when_tags_arrive_in_pieces() {
        let text = " <think>é</think>Yes";
        let mut start = AnswerStart::default();
        let ends = (0..=text.len()).filter(|end| text.is_char_boundary(*end));
        let shown: Vec<_> =
            ends.filter_map(|end| Some(&text[start.find(&text[..end])?..end])).collect();
        assert_eq!(shown, ["", "Y", "Ye", "Yes"]);
    }
}
