//! Reads the answer that a reply has marked, and says whether it is right.

use unicode_normalization::UnicodeNormalization;

use super::cases::Case;

const MARK: &str = "answer";
const MARKUP: &[char] = &['*', '`', '$', '"', ' ', '\t'];
/// A spreadsheet may put these between thousands.
const DIGIT_SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];
/// Up to here a float has every whole number.
const MOST_EXACT: f64 = 1e15;
const SCALES: [(&str, u8); 4] = [("thousand", 3), ("million", 6), ("billion", 9), ("trillion", 12)];
pub const INSTRUCTION: &str = "Whatever else you are asked to write, give your final answer on a line of its own, in this form:\nANSWER: <your answer>";
const BLANK: &str = "your answer";
const AMBIGUOUS: &str = "is one choice's text, and could be another's letter or number: write its letter in brackets, as in (B)";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Scorer {
    Number,
    Choice,
    Exact,
    Contains,
    Regex,
    Judge,
}

/// What is inside the braces of a LaTeX command.
fn inside<'a>(text: &'a str, command: &str) -> Option<&'a str> {
    Some(text.split_once(command)?.1.strip_prefix('{')?.rsplit_once('}')?.0)
}

fn without_markup(line: &str) -> String {
    let line = line.trim_end_matches('.').trim_matches(MARKUP);
    let line = line.strip_prefix('<').and_then(|it| it.strip_suffix('>')).unwrap_or(line);
    let line = ["\\boxed", "\\text"]
        .iter()
        .fold(line, |line, command| inside(line, command).unwrap_or(line));
    inside(line, "frac")
        .map_or(line.into(), |parts| parts.replace("}{", "/"))
        .replace("{,}", ",")
        .replace("**", "")
}

/// What follows the last mark, or else the line after it. One that starts its line goes before one in a sentence.
pub fn marked_answer(reply: &str) -> Option<String> {
    let lower = reply.to_ascii_lowercase();
    let answer_at = |(at, _): (usize, &str)| {
        let rest = reply[at + MARK.len()..].trim_start_matches(MARKUP).strip_prefix([':', '：'])?;
        let line =
            rest.lines().map(|line| line.trim_matches(MARKUP)).find(|line| !line.is_empty())?;
        Some(without_markup(line))
            .filter(|it| it != BLANK && it.contains(|c: char| !".…".contains(c)))
    };
    let starts_line = |(at, _): &(usize, &str)| {
        let before = lower[..*at]
            .trim_end_matches(' ')
            .trim_end_matches("final")
            .trim_end_matches(['*', '#', '-', '`', ' ']);
        before.is_empty() || before.ends_with('\n')
    };
    lower
        .rmatch_indices(MARK)
        .filter(starts_line)
        .chain(lower.rmatch_indices(MARK))
        .find_map(answer_at)
}

fn plain(text: &str) -> String {
    Vec::from_iter(text.trim_matches(MARKUP).trim_end_matches('.').split_whitespace())
        .join(" ")
        .to_lowercase()
        .nfc()
        .collect()
}

/// `1,234.5`, `3/4`, and `3,5` where the comma cannot be for thousands. It stays text, so no digit is lost.
fn number(word: &str) -> Option<String> {
    let value = |word| number(word)?.parse::<f64>().ok();
    if let Some((above, below)) = word.split_once('/') {
        return number(&(value(above)? / value(below)?).to_string());
    }
    let word = word.replace(DIGIT_SPACES, "");
    let groups = Vec::from_iter(word.split('.').next()?.split(','));
    let has_thousands = groups[1..].iter().all(|group| group.len() == 3)
        && groups[0].trim_start_matches('-') != "0";
    let word = word.replace(',', if has_thousands { "" } else { "." });
    let read = word.parse::<f64>().ok().filter(|it| it.is_finite())?;
    let is_whole = word.trim_start_matches('-').bytes().all(|it| it.is_ascii_digit());
    // Adding zero turns -0 into 0.
    Some(if is_whole && read.abs() > MOST_EXACT { word } else { (read + 0.0).to_string() })
}

/// The one number after any `=`. Two would be a hedge.
fn only_number(answer: &str) -> Option<String> {
    let last = answer
        .rsplit('=')
        .next()?
        .replace('−', "-")
        .replace(['$', '€', '£'], "")
        .replace(DIGIT_SPACES, "");
    let words = last
        .split(|c: char| !c.is_ascii_digit() && !"-.,/".contains(c))
        .map(|word| word.trim_end_matches(['.', ',', '-', '/']));
    let mut numbers = words.filter(|word| word.contains(|c: char| c.is_ascii_digit())).map(number);
    let first = numbers.next()?;
    number(last.trim()).or(first.filter(|first| numbers.all(|other| other.as_ref() == Some(first))))
}

/// As [`only_number`], but `3 million` is 3000000.
fn scaled_number(answer: &str) -> Option<String> {
    let (number_read, last) = (only_number(answer)?, plain(answer.rsplit('=').next()?));
    let after = last.rsplit(|c: char| c.is_ascii_digit()).next()?;
    let word = after.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
    match SCALES.iter().find(|(name, _)| Some(*name) == word) {
        Some((_, zeros)) => number(&format!("{number_read}e{zeros}")),
        None => Some(number_read),
    }
}

pub fn letter(index: usize) -> char {
    (b'A' + index as u8) as char
}

/// From `B`, `(B)`, `B) text`, `B - text` or `Option B`.
fn by_letter(answer: &str, choices: &[String]) -> Option<char> {
    let lower = plain(answer);
    let rest = ["option ", "choice ", "("]
        .iter()
        .fold(lower.as_str(), |rest, start| rest.trim_start_matches(start));
    let first = rest.chars().next().filter(char::is_ascii_lowercase)?;
    let is_offered = choices.is_empty() || usize::from(first as u8 - b'a') < choices.len();
    let is_alone =
        rest.len() == 1 || [")", ".", ":", " - "].iter().any(|end| rest[1..].starts_with(end));
    (is_offered && is_alone && !rest.contains(" or (")).then(|| first.to_ascii_uppercase())
}

fn by_text(answer: &str, choices: &[String]) -> Option<char> {
    choices.iter().position(|it| plain(it) == plain(answer)).map(letter)
}

/// Seats are asked for a letter, so a lone one is that before it is a choice's text.
fn choice(answer: &str, choices: &[String]) -> Option<char> {
    let (letter, text) = (by_letter(answer, choices), by_text(answer, choices));
    if plain(answer).len() == 1 { letter.or(text) } else { text.or(letter) }
}

/// It is the text of one choice, and could be the letter or the number of another.
fn is_ambiguous(target: &str, choices: &[String]) -> bool {
    let is_number = target.parse().is_ok_and(|index: usize| index <= choices.len());
    by_text(target, choices).is_some_and(|it| is_number || choice(target, choices) != Some(it))
}

fn pattern(target: &str) -> Result<regex::bytes::Regex, regex::Error> {
    regex::bytes::RegexBuilder::new(target).unicode(false).case_insensitive(true).build()
}

impl Scorer {
    /// The one that its targets call for.
    pub fn suited_to(case: &Case) -> Self {
        let is_bracketed = |target: &String| {
            target.len() == 3 && target.starts_with('(') && choice(target, &[]).is_some()
        };
        let is_number = |target: &String| {
            let digits = SCALES.iter().find_map(|(name, _)| target.strip_suffix(name));
            number(digits.unwrap_or(target).trim_matches(['$', '%', ' '])).is_some()
        };
        match &case.targets {
            targets if !case.choices.is_empty() || targets.iter().all(is_bracketed) => Self::Choice,
            targets if targets.iter().all(is_number) => Self::Number,
            _ => Self::Exact,
        }
    }

    /// Why a target cannot be scored so.
    pub fn check(self, case: &Case) -> Result<(), String> {
        case.targets.iter().try_for_each(|target| {
            let why = match self {
                Self::Regex if pattern(target).is_err() => "is no regular expression",
                Self::Number if only_number(target).is_none() => "is no number",
                Self::Choice if choice(target, &case.choices).is_none() => {
                    "is neither a choice's letter nor its text"
                }
                Self::Choice if is_ambiguous(target, &case.choices) => AMBIGUOUS,
                _ => return Ok(()),
            };
            Err(format!(
                "The target `{}` of case {} {why}. Correct it, or choose another --scorer.",
                crate::base::text::one_line(target, 60),
                case.id
            ))
        })
    }

    /// In the form in which two answers are the same vote. `None` if it is no answer of this kind.
    pub fn read(self, answer: &str, case: &Case) -> Option<String> {
        match self {
            Self::Number => scaled_number(answer),
            Self::Choice => choice(answer, &case.choices).map(Into::into),
            _ => Some(plain(answer)),
        }
    }

    /// For a judge, whether it is right without asking.
    pub fn accepts(self, answer: &str, case: &Case) -> bool {
        let read = self.read(answer, case);
        case.targets.iter().any(|target| match self {
            Self::Contains => plain(answer).contains(&plain(target)),
            Self::Regex => pattern(target).is_ok_and(|it| it.is_match(answer.as_bytes())),
            // The question may have asked how many millions.
            Self::Number if read.is_some() && only_number(answer) == scaled_number(target) => true,
            _ => read.is_some() && read == self.read(target, case),
        })
    }

    /// The readable answer that most have given. A tie goes to the earliest.
    pub fn majority<'a>(self, answers: &[&'a str], case: &Case) -> Option<&'a str> {
        let read = Vec::from_iter(
            answers.iter().filter_map(|answer| Some((*answer, self.read(answer, case)?))),
        );
        let votes = |own: &String| read.iter().filter(|(_, other)| other == own).count();
        read.iter().min_by_key(|(_, own)| std::cmp::Reverse(votes(own))).map(|(answer, _)| *answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn case(target: &str, choices: &[&str]) -> Case {
        Case {
            targets: vec![target.into()],
            choices: choices.iter().map(|it| (*it).into()).collect(),
            ..Case::default()
        }
    }

    #[test]
    fn the_last_marked_answer_counts() {
        for (reply, answer) in [
            ("ANSWER: 3\nNo, wait.\n**Final answer:** 4.", Some("4")),
            ("Answer:\n\n$\\boxed{1/2}$\nPOSITION: x", Some("1/2")),
            ("ANSWER: 18\nTo verify the answer: 9 * 2", Some("18")),
            ("So the answer: <Yes>", Some("Yes")),
            ("ANSWER: $\\boxed{\\frac{1}{70{,}000}}$", Some("1/70,000")),
            ("## Answer: C#", Some("C#")),
            ("It is 4.", None),
            (&format!("ANSWER: 6\n{INSTRUCTION}"), Some("6")),
            ("ANSWER: 5\nAs asked, `ANSWER: …`", Some("5")),
        ] {
            assert_eq!(marked_answer(reply).as_deref(), answer, "{reply}");
        }
    }

    #[test]
    fn an_answer_is_right_wrong_or_unreadable() {
        for (target, choices, answer, verdict) in [
            ("1,234", &[][..], "$1234.00 in all", Some(true)),
            ("-3", &[], "4 - 7 = −3", Some(true)),
            ("0,125", &[], "1/8", Some(true)),
            ("18", &[], "180", Some(false)),
            ("1,100,000", &[], "$1.1 Million", Some(true)),
            ("3 million", &[], "3,000,000", Some(true)),
            ("3 million", &[], "3 billion", Some(false)),
            ("3 million", &[], "3", Some(false)),
            ("3", &[], "3 million people", Some(true)),
            ("12\u{a0}000", &[], "12,000", Some(true)),
            ("Gene\u{300}ve", &[], "GENÈVE", Some(true)),
            ("18", &[], "18 or 19", None),
            ("121932631112635269", &[], "121,932,631,112,635,270", Some(false)),
            ("1e-8", &[], "0.00000001", Some(true)),
            ("(B)", &[], "(B) or (C)", None),
            ("Python", &["Java", "C", "Python"], "C", Some(true)),
            ("(B)", &[], "b) The second", Some(true)),
            ("(A)", &[], "A bird, so (C)", None),
            ("Paris", &["Rome", "Paris"], "Option B", Some(true)),
            ("B", &["Rome", "Paris"], "rome", Some(false)),
            ("B", &["Rome", "Paris"], "C", None),
            ("] )", &[], "]  )", Some(true)),
            ("Valid", &[], "invalid", Some(false)),
        ] {
            let case = case(target, choices);
            let scorer = Scorer::suited_to(&case);
            assert_eq!(
                scorer.read(answer, &case).map(|_| scorer.accepts(answer, &case)),
                verdict,
                "{target} {answer}"
            );
        }
        assert!(
            Scorer::Contains.accepts("It is Paris, France", &case("paris", &[]))
                && Scorer::Regex.accepts("Colour 12", &case(r"^colou?r \d+$", &[]))
        );
    }

    #[test]
    fn the_unreadable_abstain_and_a_tie_goes_to_the_first() {
        let vote = |answers| Scorer::Number.majority(answers, &case("1", &[]));
        assert_eq!(
            [vote(&["2", "1.0", "1"]), vote(&["no", "no", "3", "4"]), vote(&["no"])],
            [Some("1.0"), Some("3"), None]
        );
    }
}
