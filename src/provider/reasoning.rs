//! Removes the reasoning that some models write inline. Between `<think>` tags it may stand
//! anywhere; under any other marker it opens the reply.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::base::text::is_dense_markup;
use crate::provider::Reply;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";
/// Each costs a pass over the rest of the text.
const MOST_THOUGHTS: usize = 32;

/// Markers that are no pair of plain tags, each with what ends its reasoning.
const MARKERS: &[(&str, &str)] = &[
    ("<|channel|>", HARMONY_ANSWER),
    ("<|start|>", HARMONY_ANSWER),
    ("analysis<|message|>", HARMONY_ANSWER),
    ("<|think|>", "<|/think|>"),
    ("<|thinking|>", "<|/thinking|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<unused94>", "<unused95>"),
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
    ("<details type=\"reasoning\"", "</details>"),
    ("<|channel>", "<channel|>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
];
const HARMONY_ANSWER: &str = "<|channel|>final<|message|>";
/// What such models put around the answer itself.
const ANSWER_MARKS: &[&str] = &[
    "<|return|>",
    "<|end|>",
    "<|begin_of_solution|>",
    "<|end_of_solution|>",
    "<|START_RESPONSE|>",
    "<|END_RESPONSE|>",
    "[END FINAL RESPONSE]",
    "<answer>",
    "</answer>",
];
/// A tag whose name has one of these holds reasoning.
const TAG_WORDS: [&str; 4] = ["think", "thought", "reasoning", "scratchpad"];
/// A persona may also ask for an answer in these, so they count only before plain text.
const DOUBTFUL_TAGS: [&str; 3] = ["reason", "analysis", "reflection"];
/// Those whose first half a chat template may have written.
const UNOPENED: &[(&str, &str)] = &[
    (OPEN, CLOSE),
    ("<thought>", "</thought>"),
    ("<thinking>", "</thinking>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
];
const LONGEST_TAG: usize = 24;

/// How a reply begins.
enum Opening {
    Answer,
    /// With the text that ends it.
    Reasoning(String),
    /// More text will tell.
    Unclear,
}

fn opening(text: &str) -> Opening {
    let text = text.trim_start();
    if let Some((_, close)) = MARKERS.iter().find(|(open, _)| text.starts_with(open)) {
        return Opening::Reasoning((*close).into());
    }
    if MARKERS.iter().any(|(open, _)| open.starts_with(text)) {
        return Opening::Unclear;
    }
    let Some(tag) = text.strip_prefix('<') else { return Opening::Answer };
    let length = tag
        .bytes()
        .take(LONGEST_TAG)
        .take_while(|c| c.is_ascii_alphabetic() || b"_:-".contains(c))
        .count();
    let (name, rest) = tag.split_at(length);
    if rest.is_empty() {
        Opening::Unclear
    } else if rest.starts_with('>')
        && TAG_WORDS.iter().any(|word| name.to_lowercase().contains(word))
    {
        Opening::Reasoning(format!("</{name}>"))
    } else {
        Opening::Answer
    }
}

fn without_opening_reasoning(mut text: &str) -> &str {
    // gpt-oss, on a server that drops special tokens.
    if text.starts_with("analysis")
        && let Some((_, answer)) = text.split_once("assistantfinal")
    {
        return answer;
    }
    for _ in 0..MOST_THOUGHTS {
        let after = match opening(text) {
            Opening::Reasoning(close) if close == HARMONY_ANSWER => harmony_answer(text),
            // A tag that is never closed, and that a sentence goes on from, is its first word.
            Opening::Reasoning(close) if !text.contains(&close) && is_first_word(text) => break,
            Opening::Reasoning(close) => text.split_once(&close).map_or("", |(_, after)| after),
            _ if let Some(after) = after_doubtful_tag(text) => after,
            _ => break,
        };
        text = without_marks(after);
    }
    text
}

fn is_first_word(text: &str) -> bool {
    let after = text.split_once('>').and_then(|(_, after)| after.strip_prefix(' '));
    after.is_some_and(|after| after.starts_with(char::is_lowercase))
}

fn without_marks(text: &str) -> &str {
    let mut text = text.trim();
    for mark in ANSWER_MARKS {
        text = text.trim_start_matches(mark).trim_end_matches(mark).trim();
    }
    text
}

/// The header of the last message may have more in it than its channel, or be left out.
fn harmony_answer(text: &str) -> &str {
    match text.split_once("<|channel|>final") {
        Some((_, header)) => header.split_once("<|message|>").map_or("", |(_, answer)| answer),
        None => text.rsplit_once("<|end|>").map_or("", |(_, after)| after),
    }
}

fn after_doubtful_tag(text: &str) -> Option<&str> {
    let opens = |name: &&&str| text.trim_start().starts_with(&format!("<{name}>"));
    let (_, after) = text.split_once(&format!("</{}>", DOUBTFUL_TAGS.iter().find(opens)?))?;
    without_marks(after).starts_with(|first| first != '<').then_some(after)
}

/// A tag in code is being talked about, and stays.
fn find_tag(text: &str, tag: &str) -> Option<usize> {
    let first = text.find(tag)?;
    if is_dense_markup(text) {
        return Some(first);
    }
    let is_code = |event: &Event| {
        matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))))
    };
    let events = Parser::new(text).into_offset_iter();
    let code: Vec<Range<usize>> =
        events.filter_map(|(event, place)| is_code(&event).then_some(place)).collect();
    text.match_indices(tag).map(|(at, _)| at).find(|at| {
        let before = code.partition_point(|place| place.start <= *at);
        !code[..before].last().is_some_and(|place| place.contains(at))
    })
}

/// Where reasoning ends whose opening tag the chat template supplied. A tag in the middle of a
/// sentence is a word of it.
fn end_of_unopened(text: &str, (open, tag): &(&str, &str)) -> Option<usize> {
    let close = find_tag(text, tag).filter(|close| find_tag(&text[..*close], open).is_none())?;
    let end = close + tag.len();
    let is_mentioned =
        text[..close].ends_with([' ', '"', '\'', '(']) && !text[end..].starts_with('\n');
    (!is_mentioned).then_some(end)
}

/// A reply that the token cap ended may stop in mid-thought.
pub fn strip(Reply { text, truncated, .. }: &Reply) -> String {
    let start = UNOPENED.iter().find_map(|pair| end_of_unopened(text, pair)).unwrap_or(0);
    let mut text = without_opening_reasoning(&text[start..]);
    let mut kept = String::new();
    for _ in 0..MOST_THOUGHTS {
        let Some(open) = find_tag(text, OPEN) else { break };
        let is_mentioned =
            text[..open].ends_with(' ') && text[open + OPEN.len()..].starts_with(' ');
        let is_first = kept.trim().is_empty() && text[..open].trim().is_empty();
        let after = match text[open..].split_once(CLOSE) {
            _ if is_mentioned && !is_first => break,
            Some((_, after)) => after,
            None if *truncated || is_first => "",
            None => break,
        };
        kept.push_str(&text[..open]);
        text = after;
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
            match opening(text) {
                Opening::Reasoning(close) => {
                    let from = text.floor_char_boundary(self.searched.saturating_sub(close.len()));
                    self.found = text[from..].find(&close).map(|at| from + at + close.len());
                    self.searched = text.len();
                }
                Opening::Answer => self.found = Some(0),
                Opening::Unclear => {}
            }
        }
        self.found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::Reply;

    #[test]
    fn keeps_only_the_answer() {
        for (text, cut_short, answer) in [
            ("<think>a</think>\n\nYes.", false, "Yes."),
            ("One <think>a</think>two<think>b</think>.", false, "One two."),
            ("template opened it</think>Yes.", false, "Yes."),
            ("<think>never closed", false, ""),
            ("<thought>Hm.</thought>Raise.", false, "Raise."),
            (" <seed:think>Hm.</seed:think>\nRaise.", false, "Raise."),
            ("[THINK]Hm.[/THINK]Raise.", false, "Raise."),
            ("<Reasoning>Hm, and", true, ""),
            (
                "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Raise.<|return|>",
                false,
                "Raise.",
            ),
            ("<|channel|>analysis<|message|>Hm, and", true, ""),
            ("analysisHm.assistantfinalRaise.", false, "Raise."),
            ("Hm.</thought>Raise.", false, "Raise."),
            ("<thoughts> is a poor name.", false, "<thoughts> is a poor name."),
            ("Hm.[/THINK]Raise.", false, "Raise."),
            ("<|inner_prefix|>Hm.<|inner_suffix|>Raise.", false, "Raise."),
            ("<think>Hm.</think><answer>Raise.</answer>", false, "Raise."),
            (
                "analysis<|message|>Hm<|end|><|channel|>final <|constrain|>text<|message|>Raise.",
                false,
                "Raise.",
            ),
            ("<|channel|>analysis<|message|>Hm<|end|>Raise.", false, "Raise."),
            ("<reflection>Hm.</reflection>Raise.", false, "Raise."),
            ("<analysis>All of it.</analysis>", false, "<analysis>All of it.</analysis>"),
            ("<reason>A</reason> <vote>B</vote>", false, "<reason>A</reason> <vote>B</vote>"),
            ("<table>Keep</table>", false, "<table>Keep</table>"),
            ("Use a <thought>tag</thought>.", false, "Use a <thought>tag</thought>."),
            ("so use `x`</think>Yes.", false, "Yes."),
            ("It ends at </think> and goes on.", false, "It ends at </think> and goes on."),
            ("Drop <think> up to </think>.", false, "Drop <think> up to </think>."),
            ("So:\n```\n<think>a</think>\n```", false, "So:\n```\n<think>a</think>\n```"),
            ("Yes. <think>but", true, "Yes."),
            ("Models write <think> first.", false, "Models write <think> first."),
            ("Strip `<think>` and `</think>`.", false, "Strip `<think>` and `</think>`."),
        ] {
            let reply = Reply { text: text.into(), truncated: cut_short, ..Reply::default() };
            assert_eq!(strip(&reply), answer);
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
