//! Turns tracing on, if `ROUNDTABLE_LOG` asks for it.

use std::io;
use std::io::Write;

use tracing_subscriber::Layer;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::layer::SubscriberExt;

use super::config::{Config, Secrets};
use crate::base::text;

const VARIABLE: &str = "ROUNDTABLE_LOG";
const OWN_TARGET: &str = env!("CARGO_CRATE_NAME");

/// The error is a warning for the user.
pub fn start(config: &Config) -> Result<(), String> {
    let Some(given) = config.env.get(VARIABLE) else { return Ok(()) };
    let wanted = parse(given).ok_or_else(|| {
        format!(
            "{VARIABLE} is ignored. Give a level such as `warn` or `debug`, \
             or a list such as `warn,{OWN_TARGET}::provider=debug`."
        )
    })?;
    // Libraries trace whole requests, with their text.
    let own = filter_fn(|event| event.target().starts_with(OWN_TARGET));
    let secrets = config.secrets.clone();
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(move || ScrubbedStderr(secrets.clone()))
        // Reporting a closed standard error on standard error would panic.
        .log_internal_errors(false);
    let subscriber =
        tracing_subscriber::registry().with(lines.with_filter(wanted).with_filter(own));
    tracing::subscriber::set_global_default(subscriber)
        .map_err(|error| format!("{VARIABLE} is ignored: {error}."))
}

/// `None` too for a filter that can show nothing, since any word passes for a module's name.
fn parse(given: &str) -> Option<Targets> {
    let directives: Vec<&str> =
        given.split(',').map(str::trim).filter(|it| !it.is_empty()).collect();
    let wanted: Targets = directives.join(",").parse().ok()?;
    let names_ours = wanted.iter().any(|(target, _)| target.starts_with(OWN_TARGET));
    (wanted.default_level().is_some() || names_ours).then_some(wanted)
}

/// Each write is one whole event, so no key is split between two.
struct ScrubbedStderr(Secrets);

impl Write for ScrubbedStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = self.0.scrub(String::from_utf8_lossy(event));
        // A seat's name comes from a log, which git may have brought.
        io::stderr().write_all(text::printable(&line).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::parse;

    #[test]
    fn a_filter_is_read_as_people_type_it() {
        for given in
            ["debug", "DEBUG", "roundtable=debug", "warn, roundtable::os=debug,", "roundtable"]
        {
            assert!(
                parse(given).unwrap().would_enable("roundtable::os::lock", &Level::DEBUG),
                "{given}"
            );
        }
        for given in ["verbose", "true", "hyper=debug", "roundtable=loud"] {
            assert!(parse(given).is_none(), "{given}");
        }
    }
}
