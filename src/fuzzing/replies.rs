//! A change that is under review, and what models say of it and of other things.

use crate::eval::cases::Case;
use crate::eval::score::{Scorer, marked_answer};
use crate::session::format::review::events::{ChangeTaken, Hunk};
use crate::session::format::review::locate::Code;
use crate::session::format::review::{answer, patch};
use crate::session::format::team;

const CHANGE: &str = "--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@\n def first(xs):\n-    return xs[0]\n+    return xs[1]\n";
const FILE: &str = "def first(xs):\n    return xs[1]\n";

pub fn diff(bytes: &[u8]) {
    let numbered = |hunks: &[Hunk]| {
        Vec::from_iter(hunks.iter().flat_map(Hunk::lines).map(|it| format!("{it:?}")))
    };
    for patch in patch::parse(&String::from_utf8_lossy(bytes)) {
        for hunk in &patch.hunks {
            assert!(hunk.text.split_terminator('\n').all(|line| line.starts_with([' ', '+', '-'])));
            let whole = numbered(std::slice::from_ref(hunk));
            assert_eq!(numbered(&hunk.split(40)), whole, "splitting moved a line");
        }
    }
}

/// As a review's findings and verdict, a team's flags, and an evaluation's answer.
pub fn reply(bytes: &[u8]) {
    let said = String::from_utf8_lossy(bytes);
    let patch = patch::parse(CHANGE).remove(0);
    let change =
        ChangeTaken { files: vec![patch.file], hunks: patch.hunks, ..ChangeTaken::default() };
    let code = Code::new(&change, "a.py", Some(FILE));
    for finding in answer::findings(&said).iter().flatten().filter_map(|claim| code.locate(claim)) {
        assert!(
            1 <= finding.claim.line
                && finding.claim.line <= finding.end_line
                && finding.end_line <= 2
        );
    }
    drop(answer::verdict(&said));
    assert!(team::flags_in(&said).keys().all(|name| !name.is_empty() && !name.contains('\n')));
    let Some(answer) = marked_answer(&said) else { return };
    let case = Case {
        targets: vec!["1".into()],
        choices: vec!["1".into(), "two".into()],
        ..Case::default()
    };
    for scorer in <Scorer as clap::ValueEnum>::value_variants() {
        assert!(!scorer.accepts(&answer, &case) || scorer.read(&answer, &case).is_some());
    }
}
