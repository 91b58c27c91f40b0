//! What a persona's `tools` lets its seat have of those that are lent. Files that were written for
//! Claude Code name that host's tools, and mean the nearest of ours.

use super::Frontmatter;
use crate::model::ToolSpec;
use crate::setup::config::READ;

pub fn allows_tool(frontmatter: &Frontmatter, tool: &ToolSpec) -> bool {
    let mut words = frontmatter
        .list("tools")
        .flat_map(|item| item.split('(').next())
        .flat_map(|item| item.split([' ', ';']));
    !frontmatter.has("tools") || words.any(|word| names(word, tool))
}

fn names(word: &str, tool: &ToolSpec) -> bool {
    let (lower, name) = (word.to_lowercase(), tool.name.to_lowercase());
    let bare = lower.trim_start_matches("mcp__").trim_end_matches("__*");
    match (&tool.foreign, bare) {
        (_, "*" | "all") => true,
        _ if bare == name => true,
        (Some(foreign), _) => bare == foreign.server || word == foreign.tool,
        // `read` is all of ours, and `Read` is Claude Code's tool.
        (None, READ) => word == READ || name == "read_file",
        (None, "glob" | "ls") => name == "list_files",
        (None, "git" | "bash") => name.starts_with("git_"),
        (None, _) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ForeignTool;

    #[test]
    fn a_persona_narrows_in_our_words_or_claude_codes() {
        let lent =
            ["read_file", "grep", "list_files", "git_log", "web__open"].map(|name| ToolSpec {
                name: name.into(),
                description: String::new(),
                schema: Default::default(),
                foreign: name
                    .split_once("__")
                    .map(|(server, tool)| ForeignTool { server: server.into(), tool: tool.into() }),
            });
        for (header, meant) in [
            ("name: a", "read_file grep list_files git_log web__open"),
            ("tools: read", "read_file grep list_files git_log"),
            ("tools: Read, Glob, Write", "read_file list_files"),
            ("tools: [GREP, mcp__web__open]", "grep web__open"),
            ("tools:\n  - Bash(git log:*)\n  - web", "git_log web__open"),
            ("tools: grep read_file", "read_file grep"),
            ("tools: []", ""),
            ("tools: none", ""),
        ] {
            let frontmatter = super::super::frontmatter::parse(&format!("---\n{header}\n---\n")).0;
            let allowed = lent.iter().filter(|tool| allows_tool(&frontmatter, tool));
            assert_eq!(
                Vec::from_iter(allowed.map(|it| it.name.as_str())).join(" "),
                meant,
                "{header}"
            );
        }
    }
}
