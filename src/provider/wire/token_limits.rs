//! Reads a token limit out of a refusal. Vendors' sentences differ and change, so this goes by the
//! arithmetic of their figures, one of which is the cap that we sent.

use crate::provider::complaint::{CAP_NAMES, Complaint};

/// A smaller figure is a prompt's size or the start of a range, and no limit.
const SMALLEST_LIMIT: u32 = 256;

#[derive(Debug, PartialEq, Eq)]
pub enum Limit {
    /// The prompt and the cap together were over it.
    Window { window: u32, prompt: u32 },
    /// The same, from a server that does not count the prompt.
    WindowAlone(u32),
    /// The cap alone was over it.
    Output(u32),
}

pub fn read(complaint: &Complaint, cap: u32) -> Option<Limit> {
    let mut figures = figures(&complaint.message);
    // vLLM gives as the total the least that is too much.
    let window = figures.iter().copied().filter(|it| figures.contains(&it.saturating_add(1))).max();
    if complaint.has(&["total of at least"])
        && let Some(window) = window
    {
        return Some(Limit::WindowAlone(window));
    }
    let names_cap =
        figures.iter().position(|figure| *figure == cap).map(|at| figures.remove(at)).is_some();
    // The window may be as large as the cap, but a sentence may also repeat the cap.
    let total = figures.iter().copied().filter(|figure| *figure > cap).find(|total| {
        figures.contains(&(total - cap))
            || (!names_cap && complaint.has(&["requested", "output tokens"]))
    });
    let below = |bound: u32| figures.iter().copied().filter(|figure| *figure < bound).max();
    if complaint.is_overflow() {
        let total = total.and_then(|_| figures.iter().copied().max()).filter(|total| *total > cap);
        if let Some(total) = total {
            let prompt = total - cap;
            let window = figures
                .iter()
                .copied()
                .filter(|it| *it < total && *it != prompt)
                .max()
                .or(names_cap.then_some(cap))?;
            return Some(Limit::Window { window, prompt });
        }
        let window = figures.iter().copied().filter(|figure| *figure != cap).max()?;
        match below(window).filter(|prompt| *prompt != cap).or_else(|| below(window.min(cap))) {
            Some(prompt) if names_cap && prompt.saturating_add(cap) > window => {
                return Some(Limit::Window { window, prompt });
            }
            None if complaint.has(CAP_NAMES) => {}
            _ => return None,
        }
    }
    let most = below(cap).filter(|most| *most >= SMALLEST_LIMIT)?;
    Some(Limit::Output(most - u32::from(complaint.has(&["exclusive"]))))
}

/// Whole numbers that stand alone, unlike those in a model's name.
fn figures(text: &str) -> Vec<u32> {
    let words = text.split(|c: char| c.is_whitespace() || "()[]=<>:`'\"".contains(c));
    words
        .filter_map(|word| word.trim_end_matches(['.', ',', ';']).replace(',', "").parse().ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_limit_by_its_arithmetic() {
        let window = |window, prompt| Some(Limit::Window { window, prompt });
        for (cap, message, expected) in [
            (
                8192,
                "This model's maximum context length is 8192 tokens. However, you requested 8197 tokens (5 in the messages, 8192 in the completion).",
                window(8192, 5),
            ),
            (
                32_000,
                "This model's maximum context length is 8,192 tokens. However, you requested 32005 tokens (5 in the messages, 32000 in the completion).",
                window(8192, 5),
            ),
            (
                8192,
                "input length and `max_tokens` exceed context limit: 8202 + 8192 > 16384, decrease input length",
                window(16_384, 8202),
            ),
            (
                64_000,
                "input length and `max_tokens` exceed context limit: 70 + 64000 > 16384, decrease input length",
                window(16_384, 70),
            ),
            (
                8192,
                "`inputs` tokens + `max_new_tokens` must be <= 16384. Given: 8202 `inputs` tokens and 8192 `max_new_tokens`",
                window(16_384, 8202),
            ),
            (
                8192,
                "Request too large for model `m-70` on tokens per minute (TPM): Limit 8000, Requested 8197, please reduce your message size",
                window(8000, 5),
            ),
            (
                32_000,
                "'max_tokens' is too large: 32000. This model's maximum context length is 8192 tokens and your request has 25 input tokens (32000 > 8192 - 25).",
                window(8192, 25),
            ),
            (
                32_000,
                "max_tokens is too large: 32000. This model supports at most 16384 completion tokens, whereas you provided 32000.",
                Some(Limit::Output(16_384)),
            ),
            (
                32_000,
                "`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is less than the `context_window`",
                Some(Limit::Output(8192)),
            ),
            (
                32_000,
                "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
                Some(Limit::Output(8192)),
            ),
            (
                32_000,
                "maxOutputTokens is 32000 but the supported range is from 1 (inclusive) to 8193 (exclusive)",
                Some(Limit::Output(8192)),
            ),
            (
                8192,
                "The input token count (17353) exceeds the maximum number of tokens allowed (16384).",
                None,
            ),
            (
                32_000,
                "The maximum context length is 32768 tokens. However, you requested 32000 output tokens and your prompt contains at least 769 input tokens, for a total of at least 32769 tokens.",
                Some(Limit::WindowAlone(32_768)),
            ),
            (
                32_000,
                "The estimated number of input and maximum output tokens (32071) exceeded this model context window limit (8192).",
                window(8192, 71),
            ),
            (
                32_000,
                "Requested output length 32000 exceeds the limit of 4096 tokens",
                Some(Limit::Output(4096)),
            ),
            (32_000, "prompt is too long: 17353 tokens > 16384 maximum", None),
            (32_000, "Context size has been exceeded.", None),
        ] {
            assert_eq!(read(&Complaint::read(message.as_bytes()), cap), expected, "{message}");
        }
    }
}
