//! A shell makes several words of `--files src/*.rs`, and a question may follow them.

use std::ffi::OsString;
use std::path::Path;

use clap::{CommandFactory, FromArgMatches};

use super::args::{Cli, Command};
use super::tables::Given;
use crate::engine::Lines;

const FLAG: &str = "--files";

pub fn parse(words: Vec<OsString>) -> Cli {
    // How hosts start a server, where building the parser would be a tenth of the start-up.
    match &words[..] {
        [_] => return Cli::default(),
        [_, only] if only == "serve" => {
            return Cli {
                command: Some(Command::Serve { http: None, project: None }),
                ..Cli::default()
            };
        }
        _ => {}
    }
    let (flagged, text_follows) = flag_each(&words, |path| Path::new(path).exists());
    let read = |words: Vec<OsString>| {
        let matches = Cli::command().try_get_matches_from(words)?;
        Ok::<_, clap::Error>(Cli {
            to_save: Given::to_save(&matches),
            ..Cli::from_arg_matches(&matches)?
        })
    };
    // In `chat --files a.md team/cfo.md "Agenda"`, the second file is the seat.
    read(flagged)
        .or_else(|error| if text_follows { read(words).map_err(|_| error) } else { Err(error) })
        .unwrap_or_else(|error| error.exit())
}

/// Gives each further file after `--files` a flag of its own. Also says whether a word that is
/// neither a file nor a flag came after them.
fn flag_each(words: &[OsString], exists: impl Fn(&str) -> bool) -> (Vec<OsString>, bool) {
    let is_file = |word: &str| {
        let path = Lines::split(word).map_or(word, |(path, _)| path);
        let has_extension = path.rsplit_once('.').is_some_and(|(_, end)| {
            (1..=4).contains(&end.len()) && end.bytes().all(|byte| byte.is_ascii_lowercase())
        });
        // A file that is mistyped must not be paid for as the question.
        let is_like_a_path = has_extension || (word.contains(['/', '*']) && !word.ends_with('?'));
        exists(word) || exists(path) || (is_like_a_path && !word.contains(char::is_whitespace))
    };
    let (mut flagged, mut text_follows, mut is_in_files) = (Vec::new(), false, false);
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let text = word.to_str().unwrap_or_default();
        let is_more = is_in_files && !text.starts_with('-') && is_file(text);
        text_follows |= is_in_files && !is_more && !text.starts_with('-');
        flagged.extend(is_more.then(|| FLAG.into()));
        flagged.push(word.clone());
        is_in_files = is_more || text == FLAG || text.starts_with("--files=");
        match text {
            FLAG => flagged.extend(words.next().cloned()),
            "--" => flagged.extend(words.by_ref().cloned()),
            _ => {}
        }
    }
    (flagged, text_follows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_are_flagged() {
        for (given, meant) in [
            (
                "ask --files a.rs src b.rs:1-9 Why?",
                "ask --files a.rs --files src --files b.rs:1-9 Why?",
            ),
            ("ask --files=a.rs typo.rs --json src", "ask --files=a.rs --files typo.rs --json src"),
            (
                "ask --files a.rs docs/* src/Makefil and/or?",
                "ask --files a.rs --files docs/* --files src/Makefil and/or?",
            ),
            ("ask --files a.rs Review. src", "ask --files a.rs Review. src"),
            ("ask --files a.rs -- --files a src", "ask --files a.rs -- --files a src"),
        ] {
            let words: Vec<OsString> = given.split(' ').map(Into::into).collect();
            let flagged = flag_each(&words, |path| ["a.rs", "b.rs", "src"].contains(&path)).0;
            assert_eq!(flagged.join(" ".as_ref()), meant);
        }
    }
}
