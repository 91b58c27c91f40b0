//! Pushes a notification to a person's phone, as ntfy takes it: the text is the body of a POST.

use std::sync::Arc;
use std::time::Duration;

use super::http::Http;
use super::{Failure, Providers, http, urls};
use crate::setup::config::Config;

const VARIABLE: &str = "ROUNDTABLE_NOTIFY_URL";
const TIMEOUT: Duration = Duration::from_secs(5);

/// Reaches the user's own device, and no model.
pub struct Push {
    config: Arc<Config>,
    http: Arc<Http>,
}

impl Providers {
    pub fn push(&self) -> Push {
        Push { config: self.config.clone(), http: self.http.clone() }
    }
}

impl Push {
    /// False if no URL is configured. Errors leave the URL out, since knowing it is what lets one post.
    pub async fn send(&self, sender: &str, text: &str) -> Result<bool, Failure> {
        let Some(url) = self.config.env.get(VARIABLE) else { return Ok(false) };
        let url = urls::parse_url(url, VARIABLE)?;
        let title: String =
            format!("roundtable: {sender}").chars().filter(|c| matches!(c, ' '..='~')).collect();
        let request =
            self.http.client(&url)?.post(url).header("Title", title).body(text.to_owned());
        let problem = match request.timeout(TIMEOUT).send().await {
            Ok(response) if response.status().is_success() => return Ok(true),
            Ok(response) => format!("status {}", response.status()),
            Err(error) => http::root_cause(&error),
        };
        Err(Failure::rejected(format!("The push failed: {problem}. Check {VARIABLE}.")))
    }
}
