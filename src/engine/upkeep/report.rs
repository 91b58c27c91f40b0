//! A report of a fault in this program, for the user to read and file. Nothing is sent.

use camino::Utf8PathBuf;

use super::Upkeep;
use crate::base::{limits, text};
use crate::engine::admit::Admit;
use crate::engine::{Caller, Result};
use crate::layout;
use crate::model::Provider;
use crate::os::disk::Durability;
use crate::toolbox;

impl Upkeep {
    /// Without keys, URLs, addresses of mail, and the paths that name this user and this project.
    fn redacted(&self, report: &str) -> String {
        let places = &self.config.places;
        let (env_file, config_file) = (self.config.env.find_file(), self.config.file_path());
        let folders = [
            (env_file.as_ref(), "<.env>"),
            (config_file.as_ref(), "<config.toml>"),
            (Some(&places.store), "<store>"),
            (Some(&places.project), "<project>"),
            (Some(&self.config.agents_folder), "<personas>"),
            (places.home.as_ref(), "~"),
        ];
        let mut report = toolbox::without_secrets(&self.config, report);
        for (folder, label) in folders
            .into_iter()
            .filter_map(|(it, label)| Some((it.filter(|it| it.parent().is_some())?, label)))
        {
            report = report.replace(folder.as_str(), label);
        }
        let addresses = regex::Regex::new(
            r"[a-zA-Z][a-zA-Z0-9+]*://[^ \t\r\n`)]+|[a-zA-Z0-9._+-]+@[a-zA-Z0-9-]+\.[a-zA-Z.]+[a-zA-Z]",
        );
        addresses.expect("it is a fixed pattern").replace_all(&report, "<address>").into()
    }

    /// Returns its file, which git ignores, and its text.
    pub fn write_report(
        &self,
        caller: &Caller,
        title: &str,
        description: &str,
        toolsets: &[&str],
    ) -> Result<(Utf8PathBuf, String)> {
        caller.require_local("read the hub's diagnostics")?;
        let title = text::one_line(
            &self.config.admit_message(
                "The title",
                &self.config.admit("The title", title, limits::NAME)?,
            )?,
            limits::NAME.max,
        );
        let description = self.config.admit("The description", description.trim(), limits::NOTE)?;
        let usable = Provider::ALL
            .into_iter()
            .filter(|it| self.why_unusable(*it).is_none())
            .map(Provider::name);
        let mut facts = vec![
            format!("roundtable {}, store format {}", env!("CARGO_PKG_VERSION"), layout::FORMAT),
            format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH),
            format!("toolsets: {}", toolsets.join(", ")),
            format!("providers that are set up: {}", Vec::from_iter(usable).join(", ")),
        ];
        let checks =
            [self.check_store(caller), self.check_files(caller)].concat().into_iter().take(20);
        facts.extend(checks.map(|it| {
            format!(
                "{} ({:?}): {}",
                it.area,
                it.health,
                text::one_line(&self.redacted(&it.detail), 500)
            )
        }));
        let report = self.redacted(&format!(
            "# {title}\n\n{description}\n\n## Diagnostics\n\n- {}\n",
            facts.join("\n- ")
        ));
        self.logs.prepare_store()?;
        let file =
            self.logs.store().local(&format!("reports/{}.md", self.logs.new_id()).to_lowercase());
        file.replace(report.as_bytes(), Durability::Synced)?;
        Ok((file.shown().into(), report))
    }
}
