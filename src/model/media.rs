//! Images and PDFs. A log names each by its hash, and the bytes are kept beside it.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::base::text;

/// The kinds that vendors' APIs take.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MediaKind {
    Png,
    Jpeg,
    Gif,
    Webp,
    Pdf,
}

impl MediaKind {
    /// How many of a file's first bytes tell its kind.
    pub const SIGNATURE_BYTES: usize = 12;

    /// By its content, since vendors refuse a picture whose name has misled us.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        Some(match bytes {
            [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Self::Png,
            [0xff, 0xd8, 0xff, ..] => Self::Jpeg,
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Self::Gif,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::Webp,
            [b'%', b'P', b'D', b'F', b'-', ..] => Self::Pdf,
            _ => return None,
        })
    }

    pub fn mime(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Gif => "image/gif",
            Self::Webp => "image/webp",
            Self::Pdf => "application/pdf",
        }
    }

    pub fn noun(self) -> &'static str {
        if self == Self::Pdf { "a PDF" } else { "an image" }
    }
}

/// One image or PDF.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Media {
    /// Its path in the project, or the tool that it came from.
    pub name: String,
    pub kind: MediaKind,
    pub sha256: String,
    pub bytes: usize,
    /// Only on its way into the store, or to a model.
    #[serde(skip)]
    pub data: Option<Arc<[u8]>>,
    /// In a request, if it is settled whether the model is given it.
    #[serde(skip)]
    pub is_shown: Option<bool>,
}

impl Media {
    /// `None` if the bytes are of no kind that a model takes.
    pub fn new(name: &str, data: &[u8]) -> Option<Self> {
        Some(Self {
            name: name.into(),
            kind: MediaKind::of(data)?,
            sha256: hash(data),
            bytes: data.len(),
            data: Some(data.into()),
            is_shown: None,
        })
    }

    /// Its name in the store. Anyone may have written the log, so only hex digits get into it.
    pub fn file_name(&self) -> String {
        let digits: String = self.sha256.chars().filter(char::is_ascii_hexdigit).take(64).collect();
        format!("{digits}.{}", self.kind.mime().rsplit('/').next().unwrap_or_default())
    }

    pub fn is_made_of(&self, data: &[u8]) -> bool {
        hash(data) == self.sha256
    }

    pub fn base64(&self) -> String {
        STANDARD.encode(self.data.as_deref().unwrap_or_default())
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.kind.mime(), self.base64())
    }
}

fn hash(data: &[u8]) -> String {
    text::hex(&Sha256::digest(data))
}

impl PartialEq for Media {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.sha256) == (&other.name, &other.sha256)
    }
}

impl Eq for Media {}

impl std::hash::Hash for Media {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.sha256.hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_logged_hash_names_no_other_folder() {
        let media = Media::new("a", b"%PDF-1.7").unwrap();
        assert_eq!(Media { sha256: "../../ab/c".into(), ..media }.file_name(), "abc.pdf");
    }
}
