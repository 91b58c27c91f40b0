//! The kinds of file that hold secrets, and so must not reach a log that people commit.

use camino::Utf8Path;

/// A `*` may stand at one end.
const NAMES: [&str; 9] = [
    "*.env",
    ".env.*",
    ".envrc",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".credentials.json",
    "*.pem",
    "*.key",
];
const TEMPLATES: [&str; 3] = ["*.example", "*.sample", "*.template"];
const FOLDERS: [&str; 3] = [".git", ".ssh", ".aws"];

pub fn includes(relative: &Utf8Path) -> bool {
    let name = relative.file_name().unwrap_or("").to_ascii_lowercase();
    let fits = |pattern: &&str| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(ending), _) => name.ends_with(ending),
        (_, Some(start)) => name.starts_with(start),
        _ => name == *pattern,
    };
    (NAMES.iter().any(fits) && !TEMPLATES.iter().any(fits))
        || relative.iter().any(|part| FOLDERS.contains(&part))
}

/// The same files, as the lines of a `.gitignore`.
pub fn patterns() -> impl Iterator<Item = String> {
    let templates = TEMPLATES.map(|template| format!("!{template}"));
    let folders = FOLDERS.map(|folder| format!("**/{folder}/**"));
    NAMES.map(String::from).into_iter().chain(templates).chain(folders)
}

#[cfg(test)]
mod tests {
    #[test]
    fn secrets_are_told_from_their_templates_and_namesakes() {
        for (path, is_secret) in [
            (".env", true),
            ("api/prod.env", true),
            ("api/.env.local", true),
            ("certs/TLS.PEM", true),
            ("deploy/.aws/config.example", true),
            (".env.example", false),
            (".env.local.sample", false),
            ("src/env.rs", false),
            (".gitignore", false),
        ] {
            assert_eq!(super::includes(path.into()), is_secret, "{path}");
        }
    }
}
