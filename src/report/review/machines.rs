//! A review as GitHub's annotations, as reviewdog's rdjsonl and as SARIF.

use serde_json::{Value, json};

use super::{FindingRow, ReviewResult};
use crate::base::text::{clip, inert_in_ci, one_line, printable};
use crate::session::format::review::events::Severity;

const NAME: &str = "roundtable";
/// GitHub's limit for an annotation, and well within reviewdog's for a line.
const MESSAGE_CHARS: usize = 4000;

impl FindingRow {
    /// Of three words, the worst first.
    fn level(&self, [error, warning, note]: [&'static str; 3]) -> &'static str {
        match self.severity {
            Severity::Critical | Severity::High => error,
            Severity::Medium => warning,
            Severity::Low => note,
        }
    }

    fn last_line(&self) -> usize {
        self.end_line.unwrap_or(self.line)
    }

    fn clipped_message(&self) -> String {
        clip(&printable(&self.message()), MESSAGE_CHARS).into()
    }
}

pub fn github(result: &ReviewResult) -> String {
    let data = |text: &str| {
        inert_in_ci(text).replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
    };
    let property = |text: &str| data(&one_line(text, 1024)).replace(':', "%3A").replace(',', "%2C");
    let annotation = |it: &FindingRow| {
        let (level, file, title) =
            (it.level(["error", "warning", "notice"]), property(&it.path), property(&it.title));
        format!(
            "::{level} file={file},line={},endLine={},title={title}::{}\n",
            it.line,
            it.last_line(),
            data(&it.clipped_message())
        )
    };
    let level = if result.complete { "notice" } else { "error" };
    let closing =
        Vec::from_iter([result.closing_line()].into_iter().chain(result.closed_lines())).join("\n");
    format!(
        "{}::{level} title={NAME}::{}\n",
        String::from_iter(result.findings.iter().map(annotation)),
        data(&closing)
    )
}

/// One object for each line.
pub fn rdjsonl(result: &ReviewResult) -> Vec<Value> {
    let diagnostic = |it: &FindingRow| {
        json!({
            "message": it.clipped_message(),
            "location": {"path": it.path, "range": {"start": {"line": it.line}, "end": {"line": it.last_line()}}},
            "severity": it.level(["ERROR", "WARNING", "INFO"]),
            "source": {"name": NAME},
            "code": {"value": it.id},
        })
    };
    result.findings.iter().map(diagnostic).collect()
}

pub fn sarif(result: &ReviewResult) -> Value {
    let rules = Severity::ALL.map(|severity| {
        let about = json!({"text": format!("A finding of {} severity in a review by models", severity.name())});
        let help = json!({"text": "Fix it, or dismiss it with `roundtable review dismiss ID --reason TEXT`."});
        json!({"id": severity.name(), "shortDescription": about, "fullDescription": about, "help": help})
    });
    let found = |it: &FindingRow| {
        let uri =
            Vec::from_iter(it.path.split('/').map(|part| {
                url::form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>()
            }));
        let region = json!({"startLine": it.line, "startColumn": 1, "endLine": it.last_line(), "snippet": {"text": it.quote}});
        // In a message, these make a link or a placeholder.
        let text = it
            .clipped_message()
            .replace('[', "\\[")
            .replace(']', "\\]")
            .replace('{', "{{")
            .replace('}', "}}");
        json!({
            "ruleId": it.severity.name(),
            "level": it.level(["error", "warning", "note"]),
            "message": {"text": text},
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri.join("/").replace('+', "%20")}, "region": region}}],
            "partialFingerprints": {"roundtableFinding/v1": it.id},
        })
    };
    let closing = json!({"level": if result.complete { "note" } else { "error" }, "message": {"text": result.closing_line()}});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": NAME, "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": result.complete, "toolExecutionNotifications": [closing]}],
            "results": Value::from_iter(result.findings.iter().map(found)),
        }],
    })
}
