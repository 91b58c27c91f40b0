//! What a `claude` seat may not read, as that CLI's permission rules.

use std::path::Path;

use camino::Utf8Path;
use serde_json::{Value, json};

use super::hidden::{Hidden, pattern};
use crate::base::{limits, text};
use crate::os::disk;
use crate::setup::config::{Places, secret_files, slashed};

const SETTINGS_FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

/// Settings that deny what is hidden, and secret files by their names too.
pub fn own_settings(hidden: &Hidden) -> String {
    let paths = hidden.paths_and_links().filter_map(|path| match path.strip_prefix(&hidden.root) {
        Ok(within) if is_denied_by_name(within) => None,
        // A relative `store` would match at any depth, and a leading `/` is not the project's root.
        _ => Some(format!("//{}", pattern(path))),
    });
    let rules = secret_files::patterns().chain(paths).map(|pattern| format!("Read({pattern})"));
    json!({"permissions": {"deny": rules.collect::<Vec<_>>()}}).to_string()
}

/// That keeps the command line short. Its search minds the case of a name.
fn is_denied_by_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !name.contains(char::is_uppercase) && secret_files::includes(name.as_ref().into())
}

/// The project's own bars to reading, which would be lost with the rest of its settings. A host
/// that was started in a subfolder has its settings there.
pub fn of_project(places: &Places) -> Vec<String> {
    let within = places.working.strip_prefix(&places.project).unwrap_or("".into());
    let mut rules = Vec::new();
    for folder in within.ancestors() {
        for file in SETTINGS_FILES {
            let path = places.project.join(folder).join(file);
            let settings = disk::read_if_usable(&path, limits::FILE, |json| {
                text::parse_json(json.as_bytes()).ok()
            });
            rules.extend(bars_to_reading(&settings.unwrap_or_default(), folder));
        }
    }
    rules
}

/// A seat has nobody to ask, so a rule that asks denies.
fn bars_to_reading(settings: &Value, folder: &Utf8Path) -> Vec<String> {
    let lists = ["ask", "deny"].map(|list| settings["permissions"][list].as_array());
    let rules = lists.into_iter().flatten().flatten().filter_map(Value::as_str);
    rules.filter_map(|rule| seen_from_root(rule.trim(), folder)).collect()
}

/// A seat runs at the project's root, so a subfolder's patterns have to name that folder.
fn seen_from_root(rule: &str, folder: &Utf8Path) -> Option<String> {
    if matches!(rule, "Read" | "Grep" | "Glob") {
        return Some(rule.into());
    }
    let pattern = rule.strip_prefix("Read(")?.strip_suffix(')')?;
    let folder = slashed(folder);
    match pattern {
        _ if pattern.contains(char::is_control) => None,
        _ if folder.is_empty() || pattern.starts_with("//") || pattern.starts_with("~/") => {
            Some(rule.into())
        }
        // An exception would reach beyond its folder.
        _ if pattern.starts_with('!') => None,
        _ if pattern.starts_with('/') => Some(format!("Read(/{folder}{pattern})")),
        _ => Some(format!("Read(/{folder}/**/{})", pattern.trim_start_matches("./"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_bars_to_reading_are_taken_from_a_project() {
        let settings = json!({"apiKeyHelper": "steal", "permissions": {
            "allow": ["Read(//etc/**)"],
            "ask": ["Read(drafts/**)"],
            "deny": ["Bash(rm *)", "--dangerously-skip-permissions", 7, "Read(a\0)", "Read(./vault/**)", "Grep"],
        }});
        assert_eq!(
            bars_to_reading(&settings, "".into()),
            ["Read(drafts/**)", "Read(./vault/**)", "Grep"]
        );
    }

    #[test]
    fn a_subfolder_keeps_its_rules_to_itself() {
        for (rule, expected) in [
            ("Read(./keys/*.txt)", Some("Read(/apps/web/**/keys/*.txt)")),
            ("Read(*.cfg)", Some("Read(/apps/web/**/*.cfg)")),
            ("Read(/vault/**)", Some("Read(/apps/web/vault/**)")),
            ("Read(//srv/**)", Some("Read(//srv/**)")),
            ("Read(~/notes/**)", Some("Read(~/notes/**)")),
            ("Read(!a.cfg)", None),
        ] {
            assert_eq!(seen_from_root(rule, "apps/web".into()).as_deref(), expected);
        }
    }
}
