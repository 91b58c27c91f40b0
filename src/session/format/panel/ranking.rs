//! Panelists' ballots on one another's answers: their order, their reading and their count.

use ulid::Ulid;

use crate::session::Session;
use crate::session::event::Shown;
use crate::session::format::letter;
use crate::session::format::panel::poll::{Poll, SeatOutcome};

const LABEL: &str = "Answer ";

/// An order of its own for each judge, drawn from the question's random id.
pub fn shuffled(mut answers: Vec<Ulid>, question: Ulid, judge: usize) -> Vec<Shown> {
    let mix = |state: u64, value: u64| {
        let mixed = (state ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (mixed ^ (mixed >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93)
    };
    let seed = mix(question.random() as u64, judge as u64);
    answers.sort_by_key(|id| mix(seed, id.random() as u64));
    let label = |index| format!("{LABEL}{}", letter(index));
    answers.into_iter().enumerate().map(|(index, id)| Shown { id, label: label(index) }).collect()
}

/// Indexes into `shown`, the best first. Anything short of every label once is not guessed at.
pub fn read_ballot(text: &str, shown: &[Shown]) -> Option<Vec<usize>> {
    let text = text.to_ascii_uppercase().replace(['*', '`'], "");
    let ranking = text.rsplit_once("RANKING:").map_or(text.as_str(), |(_, ranking)| ranking);
    let mut order = Vec::new();
    for line in ranking.lines().map(without_remarks) {
        let words = line.split(|c: char| !c.is_alphanumeric()).filter(|word| {
            !["", "ANSWER"].contains(word) && !word.chars().all(|c| c.is_ascii_digit())
        });
        for word in words {
            let index = shown.iter().position(|it| it.label.strip_prefix(LABEL) == Some(word))?;
            if order.contains(&index) || line.contains(['=', '<']) {
                return None;
            }
            order.push(index);
        }
        if order.len() == shown.len() {
            return Some(order);
        }
    }
    None
}

/// A line of a ballot without what is said about its answers: in brackets, or after a dash or
/// a colon that follows a label. A dash between labels is no remark.
fn without_remarks(line: &str) -> String {
    let mut pieces = line.split('(');
    let mut line = pieces.next().unwrap_or("").to_owned();
    for (inside, after) in pieces.map(|piece| piece.split_once(')').unwrap_or((piece, ""))) {
        let label = if inside.trim().len() < 2 { inside } else { "" };
        line.extend([" ", label, " ", after]);
    }
    let is_prose = |text: &str| {
        let mut words = text.split(|c: char| !c.is_alphabetic());
        words.any(|word| word.len() > 2 && word != "ANSWER")
    };
    let remark = line.match_indices(['-', '–', '—', ':']).map(|(at, _)| at).find(|at| {
        line[..*at].contains(char::is_alphabetic)
            && is_prose(&line[*at..])
            && !line[*at..].contains('>')
    });
    line.truncate(remark.unwrap_or(line.len()));
    line
}

/// One panelist's order of the others' answers.
pub struct Ballot<'a> {
    pub judge: &'a str,
    /// Whose answers it was shown, in that order.
    pub shown: Vec<&'a str>,
    /// The best first, or why there is no order.
    pub order: Result<Vec<&'a str>, &'a str>,
}

pub fn ballots<'a>(session: &'a Session, poll: &Poll<'a>) -> Vec<Ballot<'a>> {
    let ballot = |outcome: &SeatOutcome<'a>| {
        let asked = outcome.asked();
        let author =
            |it: &Shown| session.message_with(it.id).map_or("?", |said| said.speaker.as_str());
        let shown: Vec<&str> = asked.brief.shows.iter().map(author).collect();
        let order = match outcome {
            SeatOutcome::Failed(failed) => Err(failed.how.error.as_deref().unwrap_or("It failed.")),
            SeatOutcome::Said(said, _) => read_ballot(said.text(), &asked.brief.shows)
                .map(|order| order.into_iter().map(|index| shown[index]).collect())
                .ok_or("Unreadable: it does not list every answer once."),
        };
        Ballot { judge: session.seat_name(asked.seat), shown, order }
    };
    poll.ballots.iter().flatten().map(ballot).collect()
}

/// Each ranked panelist with the places that it was given, by their mean, the best first.
pub fn standings<'a>(ballots: &[Ballot<'a>]) -> Vec<(&'a str, Vec<usize>)> {
    let mut standings: Vec<(&str, Vec<usize>)> = Vec::new();
    for (place, name) in ballots.iter().flat_map(|it| (1..).zip(it.order.iter().flatten())) {
        match standings.iter_mut().find(|(known, _)| known == name) {
            Some((_, places)) => places.push(place),
            None => standings.push((name, vec![place])),
        }
    }
    standings.sort_by(|a, b| mean(&a.1).total_cmp(&mean(&b.1)).then(a.0.cmp(b.0)));
    standings
}

pub fn mean(places: &[usize]) -> f64 {
    (places.iter().sum::<usize>() as f64 / places.len() as f64 * 100.0).round() / 100.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(question: u128, judge: usize) -> Vec<Shown> {
        shuffled([1, 2, 3].map(Ulid::from).into(), Ulid::from(question), judge)
    }

    #[test]
    fn reads_a_ballot_only_if_it_is_whole() {
        for (text, order) in [
            ("A is thin.\nRANKING: B > C > A", Some(vec![1, 2, 0])),
            (
                "**Final ranking:**\n1. Answer C\n2. Answer A\n3. Answer B\nThanks!",
                Some(vec![2, 0, 1]),
            ),
            ("c, b, a.", Some(vec![2, 1, 0])),
            (
                "RANKING:\n1. Answer B - clear, unlike A\n2) Answer A (too thin)\n- C: a wrong one",
                Some(vec![1, 0, 2]),
            ),
            ("RANKING: (B) > A (thin) > C", Some(vec![1, 0, 2])),
            ("RANKING: B - A - C", Some(vec![1, 0, 2])),
            ("RANKING: B > A", None),
            ("RANKING: B > B > A > C", None),
            ("RANKING: A = B > C", None),
            ("RANKING: A > B > C > D", None),
            ("A is worse than B, and C is best.", None),
        ] {
            assert_eq!(read_ballot(text, &shown(0, 0)), order, "{text}");
        }
    }

    #[test]
    fn no_answer_is_favoured_with_the_first_place() {
        let mut firsts = [0; 3];
        for (question, judge) in (0..300).flat_map(|question| [(question, 0), (question, 1)]) {
            firsts[u128::from(shown(question * 7919, judge)[0].id) as usize - 1] += 1;
        }
        assert!(firsts.iter().all(|count| (160..240).contains(count)), "{firsts:?}");
    }
}
