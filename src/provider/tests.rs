//! The stream readers against bytes recorded from real servers.

use super::*;
use crate::model::cost::Usage;
use crate::provider::wire::stream::{ReadDocument, Reader};
use crate::provider::wire::{anthropic, chat_completions, ollama};

pub fn config(variables: &[(&str, &str)]) -> Config {
    Config::new(variables.iter().copied().collect(), "/".into(), Some("/nowhere"))
}

pub fn endpoint(provider: Provider) -> Endpoint {
    let config = config(&[("OPENAI_API_KEY", "k"), ("ANTHROPIC_API_KEY", "k")]);
    Endpoint::resolve(&config, provider, None).ok().unwrap()
}

fn read(fold: ReadDocument, body: &[u8], chunk_size: usize) -> Result<Reply, Failure> {
    let endpoint = endpoint(Provider::OPENAI);
    let mut reader = Reader::new(&endpoint, fold);
    body.chunks(chunk_size).try_for_each(|chunk| reader.push(chunk))?;
    reader.finish().map(|answer| answer.reply)
}

fn recorded(server: &str, case: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/llm/{server}.{case}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

/// With the prompt's size and how much of it was cached.
const SERVERS: [(&str, ReadDocument, u64, u64); 5] = [
    ("ollama-native", ollama::fold, 57, 0),
    ("ollama-openai", chat_completions::fold, 57, 0),
    ("ollama-anthropic", anthropic::fold, 57, 0),
    ("llamacpp-openai", chat_completions::fold, 78, 77),
    ("llamacpp-anthropic", anthropic::fold, 78, 77),
];

#[test]
fn reads_real_streams_and_plain_answers() {
    for (server, fold, input_tokens, cache_read_tokens) in SERVERS {
        for chunk_size in [1, 7, usize::MAX] {
            let reply = read(fold, &recorded(server, "ok-stream"), chunk_size).unwrap();
            let usage =
                Usage { input_tokens, output_tokens: 3, cache_read_tokens, cache_write_tokens: 0 };
            assert_eq!((reply.text.as_str(), reply.usage), ("Paris.", Some(usage)), "{server}");
            assert_eq!((reply.model.as_deref(), reply.truncated), (Some("smol"), false));
        }
        assert_eq!(read(fold, &recorded(server, "ok"), 7).unwrap().text, "Paris.", "{server}");
        assert!(
            read(fold, &recorded(server, "max-tokens-stream"), 7).unwrap().truncated,
            "{server}"
        );
    }
}

#[test]
fn a_stream_cut_at_any_byte_is_whole_or_worth_retrying() {
    for (server, fold, ..) in SERVERS {
        let body = recorded(server, "ok-stream");
        for cut in 0..body.len() {
            match read(fold, &body[..cut], usize::MAX) {
                Ok(reply) => {
                    assert!(reply.text == "Paris." && reply.stop_reason.is_some(), "{server} {cut}")
                }
                Err(failure) => assert!(failure.retry.is_some(), "{server} {cut}: {failure}"),
            }
        }
    }
}

#[test]
fn another_kind_of_server_is_named_as_such() {
    for body in ["<html>Welcome</html>", r#"{"status":"ok"}"#] {
        let failure = read(chat_completions::fold, body.as_bytes(), usize::MAX).unwrap_err();
        assert!(failure.message.contains(body) && failure.retry.is_none(), "{failure}");
    }
}
