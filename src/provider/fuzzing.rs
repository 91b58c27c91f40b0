//! What must hold of the readers of a provider's answer, whatever it sends.

use std::sync::LazyLock;

use super::complaint::{self, Complaint};
use super::{Endpoint, cli, reasoning};
use crate::model::{ModelRequest, Provider, Resumption, Target};
use crate::provider::wire::stream::{ReadDocument, Reader};
use crate::provider::wire::{anthropic, chat_completions, gemini, ollama, responses};
use crate::setup::config::Config;

const KEY: &str = "sk-123456";

static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    Config::new([("OPENAI_API_KEY", KEY)].into_iter().collect(), "/".into(), Some("/nowhere"))
});

/// Where the network cuts the bytes makes no difference, and no key gets out.
pub fn stream(body: &[u8]) {
    let endpoint = Endpoint::resolve(&CONFIG, Provider::OPENAI, None).expect("it has its key");
    for fold in
        [chat_completions::fold, anthropic::fold, ollama::fold, responses::fold, gemini::fold]
            as [ReadDocument; 5]
    {
        let read = |chunk_size| {
            let (mut reader, mut shown) = (Reader::new(&endpoint, fold), String::new());
            for chunk in body.chunks(chunk_size) {
                reader.push(chunk)?;
                shown.extend(reader.take_new_text());
            }
            assert!(!shown.contains(KEY));
            reader.finish().map(|answer| answer.reply)
        };
        let whole = read(usize::MAX);
        assert_eq!(whole.as_ref().ok(), read(1 + body.len() % 23).as_ref().ok());
        if let Ok(reply) = whole {
            assert!(reasoning::strip(&reply).len() <= reply.text.len());
        }
    }
}

/// The body of a provider's refusal.
pub fn complaint(body: &[u8]) {
    let text = String::from_utf8_lossy(body);
    drop((Complaint::read(body), complaint::duration(&text)));
}

/// A NUL parts standard output from standard error.
pub fn cli_output(bytes: &[u8]) {
    use std::os::unix::process::ExitStatusExt;

    let mut parts = bytes.splitn(2, |byte| *byte == 0);
    let (stdout, stderr) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let capture = |bytes: &[u8]| crate::child::Capture { bytes: bytes.into(), overflowed: false };
    for (provider, code) in Provider::CLIS.into_iter().flat_map(|cli| [(cli, 0), (cli, 1)]) {
        let status = std::process::ExitStatus::from_raw(code << 8);
        let finished = crate::child::Finished {
            status,
            is_late: false,
            stdout: capture(stdout),
            stderr: capture(stderr),
        };
        let resume =
            Some(Resumption { conversation: "x".into(), totals: Some(Default::default()) });
        let request =
            ModelRequest { resume, ..ModelRequest::new(Target::new(provider, "m"), Vec::new(), 1) };
        let run = match cli::interpret(
            &CONFIG,
            provider.cli().expect("it is a CLI"),
            &request,
            &finished,
        ) {
            Ok(answer) => {
                assert_eq!(code, 0);
                answer.reply.cli
            }
            Err(failure) => failure.cli,
        };
        assert!(run.is_some_and(|run| run.exit_code == Some(code) && !run.stderr.contains(KEY)));
    }
}
