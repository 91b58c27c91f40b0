//! A Llama-shaped model with ChatML prompts, on candle.

use std::error::Error;

use camino::Utf8Path;
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::generation::{LogitsProcessor, Sampling};
use candle_transformers::models::llama::{Cache, Config, Llama, LlamaConfig};
use candle_transformers::utils::apply_repeat_penalty;
use tokenizers::Tokenizer;

use crate::model::cost::Usage;
use crate::model::{FailureKind, ModelRequest, Reply};
use crate::provider::Failure;

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// The prompt is read in pieces, so that a stop does not wait for all of it.
const PROMPT_PIECE_TOKENS: usize = 128;
/// A model this small rambles, and is slow. After this many tokens its reply ends with the
/// paragraph, after twice as many with the sentence, and after three times as many wherever it is.
const ENOUGH_TOKENS: usize = 60;
/// It may not end its turn before this many tokens, or a bare "Yes." would pass for an answer.
const FEWEST_TOKENS: usize = 24;
const TEMPERATURE: f64 = 0.3;
const TOP_P: f64 = 0.9;
/// It keeps a speaker from copying the one before, as well as itself.
const REPEAT_PENALTY: f32 = 1.12;
const PENALISED_TOKENS: usize = 256;

pub struct Model {
    llama: Llama,
    config: Config,
    tokenizer: Tokenizer,
    turn_start: u32,
    turn_end: u32,
}

impl Model {
    pub fn load(folder: &Utf8Path) -> Fallible<Self> {
        let config =
            serde_json::from_slice::<LlamaConfig>(&std::fs::read(folder.join("config.json"))?)?
                .into_config(false);
        let mut tokenizer = Tokenizer::from_file(folder.join("tokenizer.json"))?;
        // So that no text can end its own turn and start another's.
        tokenizer.set_encode_special_tokens(true);
        let marker = |name| tokenizer.token_to_id(name).ok_or("it does not take ChatML prompts");
        let (turn_start, turn_end) = (marker("<|im_start|>")?, marker("<|im_end|>")?);
        let weights = VarBuilder::from_buffered_safetensors(
            std::fs::read(folder.join("model.safetensors"))?,
            DType::F32,
            &Device::Cpu,
        )?;
        Ok(Self { llama: Llama::load(weights, &config)?, config, tokenizer, turn_start, turn_end })
    }

    /// `write` gets the text as it comes, and returns false once nobody wants it.
    pub fn reply(
        &self,
        request: &ModelRequest,
        write: impl Fn(&str) -> bool,
    ) -> Result<Reply, Failure> {
        let failed = |error| {
            Failure::rejected(format!("The embedded model failed: {error}. Use another model."))
        };
        let prompt = self.prompt(request).map_err(failed)?;
        let window = self.config.max_position_embeddings;
        if prompt.len() + ENOUGH_TOKENS.min(request.max_tokens as usize) > window {
            let message = format!(
                "The prompt has {} tokens, and the embedded model's context window is {window}. \
                 Send less context, or use another provider.",
                prompt.len()
            );
            return Err(Failure::new(FailureKind::ContextFull, message));
        }
        self.generate(prompt, request, write).map_err(failed)
    }

    fn prompt(&self, request: &ModelRequest) -> Fallible<Vec<u32>> {
        let (mut tokens, plain) = (Vec::new(), |text: &str| {
            Fallible::Ok(self.tokenizer.encode(text, false)?.get_ids().to_vec())
        });
        for message in &request.messages {
            tokens.extend(
                [
                    vec![self.turn_start],
                    plain(&format!("{}\n{}", message.role.name(), message.text()))?,
                    vec![self.turn_end],
                    plain("\n")?,
                ]
                .concat(),
            );
        }
        Ok([tokens, vec![self.turn_start], plain("assistant\n")?].concat())
    }

    fn generate(
        &self,
        mut tokens: Vec<u32>,
        request: &ModelRequest,
        write: impl Fn(&str) -> bool,
    ) -> Fallible<Reply> {
        let (prompt_len, mut read, mut text) = (tokens.len(), 0, String::new());
        let most = (request.max_tokens as usize)
            .min(3 * ENOUGH_TOKENS)
            .min(self.config.max_position_embeddings - prompt_len);
        let temperature = request.target.tuning.temperature.unwrap_or(TEMPERATURE);
        let sampling = if temperature > 0.0 {
            Sampling::TopP { p: TOP_P, temperature }
        } else {
            Sampling::ArgMax
        };
        let mut sampler =
            LogitsProcessor::from_sampling(crate::os::machine::random() as u64, sampling);
        let mut cache = Cache::new(true, DType::F32, &self.config, &Device::Cpu)?;
        let mut is_whole = false;
        while !is_whole && tokens.len() - prompt_len < most && write("") {
            let piece = &tokens[read..tokens.len().min(read + PROMPT_PIECE_TOKENS)];
            let logits = self
                .llama
                .forward(&Tensor::new(piece, &Device::Cpu)?.unsqueeze(0)?, read, &mut cache)?
                .squeeze(0)?;
            read += piece.len();
            if read < tokens.len() {
                continue;
            }
            let recent: Vec<u32> = tokens
                .iter()
                .rev()
                .take(PENALISED_TOKENS)
                .copied()
                .filter(|token| *token != self.turn_end)
                .collect();
            let mut logits = apply_repeat_penalty(&logits, REPEAT_PENALTY, &recent)?;
            if tokens.len() - prompt_len < FEWEST_TOKENS {
                logits = forbid(&logits, self.turn_end)?;
            }
            let token = sampler.sample(&logits)?;
            tokens.push(token);
            let decoded = self.tokenizer.decode(&tokens[prompt_len..], true)?;
            // A token may end inside a character.
            let new = decoded
                .trim_start()
                .trim_end_matches(char::REPLACEMENT_CHARACTER)
                .strip_prefix(&text)
                .unwrap_or("");
            is_whole =
                token == self.turn_end || has_said_enough(&text, new, tokens.len() - prompt_len);
            if !is_whole {
                write(new);
                text += new;
            }
        }
        let usage = Usage {
            input_tokens: prompt_len as u64,
            output_tokens: (tokens.len() - prompt_len) as u64,
            ..Usage::default()
        };
        Ok(Reply {
            text,
            stop_reason: Some(if is_whole { "stop" } else { "length" }.into()),
            truncated: !is_whole,
            usage: Some(usage),
            ..Reply::default()
        })
    }
}

fn forbid(logits: &Tensor, token: u32) -> Fallible<Tensor> {
    let mut scores = logits.to_vec1::<f32>()?;
    *scores.get_mut(token as usize).ok_or("its tokenizer does not match its weights")? =
        f32::NEG_INFINITY;
    Ok(Tensor::new(scores, logits.device())?)
}

/// Whether to end before `next`.
fn has_said_enough(text: &str, next: &str, tokens: usize) -> bool {
    let ends_a_sentence = text
        .strip_suffix(['.', '?', '!'])
        .is_some_and(|rest| !rest.ends_with(|c: char| c.is_ascii_digit()));
    ends_a_sentence
        && ((tokens >= ENOUGH_TOKENS && next.starts_with('\n'))
            || (tokens >= 2 * ENOUGH_TOKENS && next.starts_with(' ')))
}
