//! gemini reads the file or folder behind each `@path` in a prompt, and heeds no ignore file of ours.

use super::hidden::{self, Hidden};

/// Puts a backslash before each `@` that could reach something hidden. The model sees the
/// backslash, so the others are left as they are.
pub fn escape(prompt: String, hidden: &Hidden) -> String {
    let mut escaped = String::with_capacity(prompt.len());
    for (at, c) in prompt.char_indices() {
        if c == '@' && !escaped.ends_with('\\') && could_reach(&prompt[at + 1..], hidden) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

fn could_reach(after: &str, hidden: &Hidden) -> bool {
    // A second `@` is judged by itself, as in a diff's `@@`.
    let after = after.trim_start_matches('@');
    let word = after.split(|c| " \t\n\r,;!?()[]{}\"'`".contains(c)).next().unwrap_or("");
    if word.is_empty() {
        return after.starts_with('"');
    }
    // gemini has many ways to read anything else as a path.
    if word.contains("..") || !word.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c)) {
        return true;
    }
    let path = hidden::real(&hidden.root.join(word.trim_end_matches('.')));
    hidden.paths_and_links().any(|it| it.starts_with(&path) || path.starts_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_mention_that_could_reach_something_hidden_is_escaped() {
        let paths = vec!["/p/store".into(), "/p/web/.env".into()];
        let hidden = Hidden { root: "/p".into(), paths, links: Vec::new() };
        let harmless = r"@Override pat@example.com @types/node @web/a.rs, @@ -1 +1 @@ \@store";
        assert_eq!(escape(harmless.into(), &hidden), harmless);
        for path in
            ["store/a", "web", "web/.env.", "./", "/p", "a/../store", "%73tore", "\"store\""]
        {
            assert_eq!(escape(format!("See @{path}"), &hidden), format!(r"See \@{path}"));
        }
    }
}
