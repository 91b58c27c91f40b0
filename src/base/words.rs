//! Words as search sees them: without case or accents. Scripts that are written without spaces
//! count each character as a word, and are matched as phrases.

use std::ops::Range;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

const SNIPPET_WORDS_BEFORE: usize = 8;
const SNIPPET_WORDS: usize = 28;
const SNIPPET_CHARS: usize = 300;
/// A shorter word would match too much as the start of others.
const SHORTEST_PREFIX: usize = 3;

fn stands_alone(c: char) -> bool {
    matches!(c,
        '\u{0e00}'..='\u{0eff}' // Thai and Lao
        | '\u{3040}'..='\u{30ff}' | '\u{ff66}'..='\u{ff9d}' // kana
        | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' // Han
        | '\u{ac00}'..='\u{d7af}' // Hangul
    )
}

fn fold_into(word: &mut String, c: char) {
    decompose_compatible(c, |part| {
        for lower in part.to_lowercase().filter(|c| c.is_alphanumeric() && !is_combining_mark(*c)) {
            // Letters whose stroke or ligature Unicode does not take apart.
            match lower {
                'ß' => word.push_str("ss"),
                'æ' => word.push_str("ae"),
                'œ' => word.push_str("oe"),
                'ø' => word.push('o'),
                'ł' => word.push('l'),
                'đ' => word.push('d'),
                'ı' => word.push('i'),
                'ς' => word.push('σ'),
                other => word.push(other),
            }
        }
    });
}

/// Calls `each` with every word, folded, and its place in `text`.
fn for_each(text: &str, mut each: impl FnMut(&str, Range<usize>)) {
    let (mut word, mut start) = (String::new(), 0);
    let mut is_closed = false;
    for (at, c) in text.char_indices().chain([(text.len(), ' ')]) {
        if !c.is_ascii() && is_combining_mark(c) {
            continue;
        }
        if !word.is_empty() && (is_closed || !c.is_alphanumeric() || stands_alone(c)) {
            each(&word, start..at);
            word.clear();
        }
        if word.is_empty() {
            start = at;
        }
        is_closed = stands_alone(c);
        if c.is_ascii_alphanumeric() {
            word.push(c.to_ascii_lowercase());
        } else if c.is_alphanumeric() {
            fold_into(&mut word, c);
        }
    }
}

/// Appends the folded words of `text`, each followed by a space.
pub fn fold(text: &str, into: &mut String) {
    for_each(text, |word, _| into.extend([word, " "]));
}

/// Words that must stand together.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Phrase {
    pub words: Vec<String>,
    /// The last word may be only the start of one.
    pub is_open: bool,
}

impl Phrase {
    fn starts(&self, words: &[(String, Range<usize>)]) -> bool {
        words.len() >= self.words.len()
            && self.words.iter().zip(words).enumerate().all(|(index, (wanted, (word, _)))| {
                word == wanted
                    || (self.is_open && index + 1 == self.words.len() && word.starts_with(wanted))
            })
    }
}

/// Text in double quotes is one exact phrase. Nothing else in a query has any meaning.
pub fn parse_query(query: &str) -> Vec<Phrase> {
    let pieces = query.split(['"', '“', '”']).enumerate().flat_map(|(index, piece)| {
        let is_quoted = index % 2 == 1;
        piece
            .split(move |c: char| !is_quoted && (c.is_whitespace() || ",;、，。".contains(c)))
            .map(move |text| (text, is_quoted))
    });
    let phrase = |(text, is_quoted): (&str, bool)| {
        let mut words = Vec::new();
        for_each(text, |word, _| words.push(word.to_owned()));
        let is_open = !is_quoted
            && words.last()?.chars().count() >= SHORTEST_PREFIX
            && !text.ends_with(stands_alone);
        Some(Phrase { words, is_open }).filter(|phrase| !phrase.words.is_empty())
    };
    pieces.filter_map(phrase).collect()
}

/// How well each text fits a query, by BM25. Zero if it has none of the phrases.
pub fn scores(texts: &[Hits]) -> Vec<f64> {
    let total = texts.len() as f64;
    let mean_length = (texts.iter().map(|text| text.words).sum::<f64>() / total).max(1.0);
    let rarity = |phrase: usize| {
        let having = texts.iter().filter(|text| text.by_phrase[phrase] > 0.0).count() as f64;
        (1.0 + (total - having + 0.5) / (having + 0.5)).ln()
    };
    let rarities: Vec<f64> =
        (0..texts.first().map_or(0, |text| text.by_phrase.len())).map(rarity).collect();
    let score = |Hits { by_phrase: hits, words: length }: &Hits| {
        let damping = 0.3 + 0.9 * length / mean_length;
        hits.iter().zip(&rarities).map(|(hits, rarity)| rarity * hits / (hits + damping)).sum()
    };
    texts.iter().map(score).collect()
}

/// How often a text has each phrase of one query.
#[derive(Default)]
pub struct Hits {
    by_phrase: Vec<f64>,
    words: f64,
}

impl Hits {
    pub fn in_text(text: &str, query: &[Phrase]) -> Self {
        let words = placed_words(text);
        let hits = |phrase: &Phrase| {
            (0..words.len()).filter(|at| phrase.starts(&words[*at..])).count() as f64
        };
        Self { by_phrase: query.iter().map(hits).collect(), words: words.len() as f64 }
    }
}

fn placed_words(text: &str) -> Vec<(String, Range<usize>)> {
    let mut words = Vec::new();
    for_each(text, |word, place| words.push((word.to_owned(), place)));
    words
}

/// A line of text, and the places in it that matched.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Snippet {
    /// Each piece with whether it is a match.
    pub pieces: Vec<(String, bool)>,
    /// How many of the query's phrases the whole text has.
    pub phrases_found: usize,
}

impl Snippet {
    /// The text around the first match, if there is one.
    pub fn find(text: &str, query: &[Phrase]) -> Option<Self> {
        let words = placed_words(text);
        let matches = |phrase: &Phrase| (0..words.len()).find(|at| phrase.starts(&words[*at..]));
        let firsts: Vec<usize> = query.iter().filter_map(matches).collect();
        let first = *firsts.iter().min()?;

        let from = first.saturating_sub(SNIPPET_WORDS_BEFORE);
        let end = (from + SNIPPET_WORDS).min(words.len());
        let mut pieces = vec![(if from > 0 { "…" } else { "" }.to_owned(), false)];
        let mut done = if from > 0 { words[from].1.start } else { 0 };
        let mut push = |place: Range<usize>, is_match| {
            let piece = text[place]
                .split(char::is_whitespace)
                .collect::<Vec<_>>()
                .join(" ")
                .replace("  ", " ");
            pieces.push((crate::base::text::clip(&piece, SNIPPET_CHARS).into_owned(), is_match));
        };
        for at in first..end {
            let length = query
                .iter()
                .filter(|phrase| phrase.starts(&words[at..]))
                .map(|phrase| phrase.words.len())
                .max();
            if let Some(length) = length
                && words[at].1.start >= done
            {
                push(done..words[at].1.start, false);
                done = words[at + length - 1].1.end;
                push(words[at].1.start..done, true);
            }
        }
        push(done..words.get(end).map_or(text.len(), |(_, place)| place.start).max(done), false);
        if end < words.len() {
            pieces.push(("…".to_owned(), false));
        }
        Some(Self { pieces, phrases_found: firsts.len() })
    }

    pub fn text(&self) -> String {
        self.pieces.iter().map(|(piece, _)| piece.as_str()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folds_case_accents_and_widths() {
        let mut folded = String::new();
        fold("Café, cafe\u{301}! STRASSE Straße Łódź ＡＢ1 資金API調達", &mut folded);
        assert_eq!(folded, "cafe cafe strasse strasse lodz ab1 資 金 api 調 達 ");
    }

    #[test]
    fn marks_matches_in_the_original_text() {
        for (text, query, marked) in [
            ("The Cafés\nopen late.", "cafe LATE", Some("The [Cafés] open [late].")),
            ("今は資金調達の時だ", "資金", Some("今は[資金]調達の時だ")),
            ("金の資", "資金", None),
            ("a flat valuation", "\"flat val\"", None),
            (
                "a b c d e f g h i j flat rate",
                "\"flat rate\" NEAR(",
                Some("…c d e f g h i j [flat rate]"),
            ),
        ] {
            let mark = |(piece, is_match): &(String, bool)| {
                if *is_match { format!("[{piece}]") } else { piece.clone() }
            };
            let found = Snippet::find(text, &parse_query(query))
                .map(|snippet| snippet.pieces.iter().map(mark).collect::<String>());
            assert_eq!(found.as_deref(), marked);
        }
    }
}
