//! Splits a response body into JSON documents, whichever way the server chose to send them:
//! server-sent events, one document a line, or a single document.

use crate::base::limits::OverLimit;
use crate::provider::http::check_encoded_size;

/// Cuts a stream of bytes into its events.
#[derive(Debug, Default)]
pub struct Framer {
    style: Option<Style>,
    /// Kept as bytes, because a chunk may end inside a character.
    line: Vec<u8>,
    frame: Vec<u8>,
    /// A line feed that comes next belongs to the line that has just ended.
    is_after_return: bool,
    /// The event is named as an error, whatever its data looks like.
    is_error: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Style {
    Events,
    Lines,
    Document,
}

impl Framer {
    pub fn push(&mut self, chunk: &[u8]) -> Result<Vec<Vec<u8>>, OverLimit> {
        let mut frames = Vec::new();
        for piece in chunk.split_inclusive(|byte| b"\r\n".contains(byte)) {
            let was_after_return =
                std::mem::replace(&mut self.is_after_return, piece.ends_with(b"\r"));
            if was_after_return && piece == b"\n" {
                continue;
            }
            self.line.extend_from_slice(piece);
            if let [.., b'\r' | b'\n'] = piece {
                frames.extend(self.end_line());
            }
        }
        check_encoded_size(self.line.len() + self.frame.len())?;
        Ok(frames)
    }

    /// What is left when the body ends. It may be cut anywhere.
    pub fn finish(&mut self) -> Option<Vec<u8>> {
        self.end_line().or_else(|| self.take_frame())
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let line = std::mem::take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if line.is_empty() {
            return if self.style == Some(Style::Events) { self.take_frame() } else { None };
        }
        let style = *self.style.get_or_insert(match line {
            [b'{', .., b'}'] => Style::Lines,
            [b'{' | b'[', ..] => Style::Document,
            _ => Style::Events,
        });
        let data = match style {
            Style::Lines => return Some(line.to_vec()),
            Style::Document => line,
            Style::Events => {
                let name = line.strip_prefix(b"event:").map(<[u8]>::trim_ascii);
                let error = line.strip_prefix(b"error:");
                self.is_error |= name == Some(b"error") || error.is_some();
                error.or(line.strip_prefix(b"data:"))?.trim_ascii_start()
            }
        };
        if !self.frame.is_empty() {
            self.frame.push(b'\n');
        }
        self.frame.extend_from_slice(data);
        None
    }

    fn take_frame(&mut self) -> Option<Vec<u8>> {
        let (frame, is_error) =
            (std::mem::take(&mut self.frame), std::mem::take(&mut self.is_error));
        if is_error {
            let error =
                serde_json::json!({"type": "error", "message": String::from_utf8_lossy(&frame)});
            return Some(error.to_string().into_bytes());
        }
        Some(frame).filter(|frame| !frame.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_same_frames_wherever_chunks_end() {
        for (body, expected) in [
            (
                ": ping\r\n\r\nevent: a\r\ndata: {\"é\":\r\ndata:1}\r\n\r\ndata: [DONE]",
                &["{\"é\":\n1}", "[DONE]"][..],
            ),
            ("{\"é\":1}\n\n{\"b\":2}", &["{\"é\":1}", "{\"b\":2}"]),
            ("\u{feff}{\n  \"a\": {}\n\n}\n", &["{\n\"a\": {}\n}"]),
            ("data: {}\r\rdata: [DONE]\r\r", &["{}", "[DONE]"]),
            ("[{},\n{}]", &["[{},\n{}]"]),
            ("<html>\n</html>", &[]),
            (
                "event: error\ndata: No\n\nerror: 1\n\n",
                &[r#"{"type":"error","message":"No"}"#, r#"{"type":"error","message":"1"}"#],
            ),
        ] {
            for size in 1..=body.len() {
                let mut framer = Framer::default();
                let mut frames: Vec<_> =
                    body.as_bytes().chunks(size).flat_map(|c| framer.push(c).unwrap()).collect();
                frames.extend(framer.finish());
                assert_eq!(frames, expected.iter().map(|f| f.as_bytes()).collect::<Vec<_>>());
            }
        }
    }
}
