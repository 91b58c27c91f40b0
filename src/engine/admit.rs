//! Checks what a caller gives, and makes it fit for a log that may be committed.

use camino::Utf8Path;

use super::{Error, Result};
use crate::base::limits::Limit;
use crate::base::time::Time;
use crate::base::{limits, text};
use crate::model::{Provider, Target};
use crate::session::{LAST, SessionId};
use crate::setup::config::Config;
use crate::{os, provider};

/// On the configuration, since that knows the keys and the folders.
pub(super) trait Admit {
    /// Text within its limit, and with no key in it.
    fn admit(&self, what: &str, text: &str, limit: Limit) -> Result<String>;
    /// As [`Self::admit`], for text that must not be empty.
    fn admit_message(&self, what: &str, text: &str) -> Result<String>;
    /// On one line, and not to be taken for another way of naming a session.
    fn admit_title(&self, title: &str) -> Result<String>;
    /// As given, except that a log holds no absolute path where a relative one will do.
    fn as_logged(&self, given: &str) -> String;
    fn target(
        &self,
        provider: Provider,
        model: Option<&str>,
        base_url: Option<&str>,
    ) -> Result<Target>;
}

impl Admit for Config {
    fn admit(&self, what: &str, text: &str, limit: Limit) -> Result<String> {
        limit.check(what, text.len())?;
        Ok(self.secrets.scrub(text))
    }

    fn admit_message(&self, what: &str, text: &str) -> Result<String> {
        if text.trim().is_empty() {
            return Err(Error::Invalid(format!("{what} is empty. Give it some text.")));
        }
        self.admit(what, text, limits::MESSAGE)
    }

    fn admit_title(&self, title: &str) -> Result<String> {
        limits::TITLE.check("The title", title.trim().chars().count())?;
        let title = text::one_line(&self.secrets.scrub(title), limits::TITLE.max);
        if title.eq_ignore_ascii_case(LAST) || title.to_lowercase().parse::<SessionId>().is_ok() {
            return Err(Error::Invalid(format!(
                "`{title}` already names a session. Choose another title."
            )));
        }
        Ok(title)
    }

    fn as_logged(&self, given: &str) -> String {
        let path = Utf8Path::new(given);
        if path.is_absolute() { self.places.portable(path) } else { given.to_owned() }
    }

    fn target(
        &self,
        provider: Provider,
        model: Option<&str>,
        base_url: Option<&str>,
    ) -> Result<Target> {
        let mut model = model.map(|model| self.secrets.scrub(model));
        if provider.is_embedded() {
            // Its model may be a folder.
            model = model.map(|model| self.as_logged(&model));
        }
        let base_url = base_url.map(|url| self.secrets.scrub(url));
        Ok(provider::target(self, provider, model.as_deref(), base_url.as_deref())?)
    }
}

pub(super) fn parse_since(text: &str) -> Result<Time> {
    Time::parse_since(text.trim(), os::now()).ok_or_else(|| {
        Error::Invalid(
            "`since` is not a time. Write a date such as 2026-12-01, an ISO time, or a span \
             such as 7d or 12h."
                .into(),
        )
    })
}
