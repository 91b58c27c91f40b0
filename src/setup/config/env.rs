//! Variables: the host's environment, overlaid with our own `.env`.

use std::collections::BTreeMap;
use std::str::FromStr;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::limits;
use crate::os::disk;

/// Not `Debug`: it holds keys.
#[derive(Clone, Default)]
pub struct Env {
    values: BTreeMap<String, String>,
    /// For each variable that the file set, what the host's environment had.
    from_file: BTreeMap<String, Option<String>>,
    pub file: Option<Utf8PathBuf>,
}

impl Env {
    pub fn load(warnings: &mut Vec<String>) -> Self {
        let env: Self = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        env.with_file(warnings)
    }

    fn with_file(mut self, warnings: &mut Vec<String>) -> Self {
        if let Some(file) = self.find_file() {
            match disk::read_text(&file, limits::FILE) {
                Ok(text) => {
                    let (values, problems) = super::env_file::parse(&text);
                    self.overlay(values);
                    warnings.extend(problems.iter().map(|problem| format!("{file}:{problem}")));
                    self.file = Some(file);
                }
                Err(error) => warnings.push(format!("{error} Its variables are not set.")),
            }
        }
        self
    }

    /// Never the working directory's: a cloned repository must not be able to redirect keys.
    pub fn find_file(&self) -> Option<Utf8PathBuf> {
        if let Some(file) = self.get("ROUNDTABLE_ENV_FILE") {
            return Some(file.into());
        }
        let checkout = Utf8Path::new(env!("CARGO_MANIFEST_DIR"));
        let runs_from_checkout = std::env::current_exe().is_ok_and(|exe| exe.starts_with(checkout));
        let in_checkout = runs_from_checkout.then(|| checkout.join(".env"));
        let in_config = self.config_folder().map(|folder| folder.join(".env"));
        in_checkout.into_iter().chain(in_config).find(|file| file.is_file())
    }

    /// A template's placeholder does not hide a real key.
    fn overlay(&mut self, values: impl IntoIterator<Item = (String, String)>) {
        for (name, value) in values {
            let name = super::variables::as_read(name);
            let hosts = self
                .from_file
                .get(&name)
                .cloned()
                .unwrap_or_else(|| self.get(&name).map(Into::into));
            let is_unfilled = hosts.is_some() && is_template_text(&name, &value);
            if !value.trim().is_empty() && !is_unfilled {
                self.from_file.insert(name.clone(), hosts);
                self.values.insert(name, value);
            }
        }
    }

    pub fn is_from_file(&self, name: &str) -> bool {
        self.from_file.contains_key(name)
    }

    /// The host's own value, if the file has replaced it.
    pub fn overridden(&self, name: &str) -> Option<&str> {
        self.from_file.get(name)?.as_deref()
    }

    /// What the host's environment has, whatever the file says.
    pub fn of_host(&self, name: &str) -> Option<&str> {
        if self.is_from_file(name) { self.overridden(name) } else { self.get(name) }
    }

    /// With what the file says now. Its problems were reported at start-up.
    pub fn with_file_read_again(&self) -> Self {
        self.clone().with_file(&mut Vec::new())
    }

    /// For variables that are written in either case. The file's wins, in whichever it has.
    pub fn in_either_case(&self, name: &str) -> Option<&str> {
        let names = [name.to_ascii_uppercase(), name.to_ascii_lowercase()];
        let from_file = names.iter().filter(|name| self.is_from_file(name));
        from_file.chain(&names).find_map(|name| self.get(name))
    }

    /// The first of these that is set, with its value.
    pub fn first<N: AsRef<str>>(&self, names: impl IntoIterator<Item = N>) -> Option<(N, &str)> {
        names.into_iter().find_map(|name| self.get(name.as_ref()).map(|value| (name, value)))
    }

    /// As [`Self::first`], but a template's placeholder comes last.
    pub fn first_key<N: AsRef<str>>(
        &self,
        names: impl IntoIterator<Item = N>,
    ) -> Option<(N, &str)> {
        let set = names.into_iter().filter_map(|name| self.first([name]));
        set.min_by_key(|(name, value)| is_template_text(name.as_ref(), value))
    }

    pub fn has_only_placeholder<N: AsRef<str>>(&self, names: impl IntoIterator<Item = N>) -> bool {
        self.first_key(names).is_some_and(|(name, value)| is_template_text(name.as_ref(), value))
    }

    fn extend(&mut self, pairs: impl IntoIterator<Item = (String, String)>) {
        let set = pairs.into_iter().filter(|(_, value)| !value.trim().is_empty());
        self.values.extend(set);
    }

    /// An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(|value| value.trim())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }

    /// A value that does not parse is ignored with a warning, so that the server still starts.
    pub fn parsed<T: FromStr>(
        &self,
        name: &str,
        expected: &str,
        warnings: &mut Vec<String>,
    ) -> Option<T> {
        let value = self.get(name)?;
        let parsed = value.parse().ok();
        if parsed.is_none() {
            let shown = crate::base::text::one_line(value, 20);
            warnings.push(format!("{name} is ignored: `{shown}` is not {expected}."));
        }
        parsed
    }

    /// Off unless it is set.
    pub fn is_on(&self, name: &str, warnings: &mut Vec<String>) -> bool {
        self.parsed(name, "true or false", warnings).is_some_and(|Switch(is_on)| is_on)
    }

    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.get(name).unwrap_or("").split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    pub fn home(&self) -> Option<&Utf8Path> {
        self.get("HOME").or_else(|| self.get("USERPROFILE")).map(Utf8Path::new)
    }

    /// A path from a variable or an argument. Hosts start us without a shell to expand `~`.
    pub fn expand(&self, path: &str) -> Utf8PathBuf {
        match (path.strip_prefix("~/"), self.home()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => path.into(),
        }
    }

    pub fn config_folder(&self) -> Option<Utf8PathBuf> {
        self.user_folder("XDG_CONFIG_HOME", ".config")
    }

    pub fn data_folder(&self) -> Option<Utf8PathBuf> {
        self.user_folder("XDG_DATA_HOME", ".local/share")
    }

    fn user_folder(&self, xdg_variable: &str, under_home: &str) -> Option<Utf8PathBuf> {
        let app_data = || if cfg!(windows) { self.get("APPDATA") } else { None };
        let base = self.get(xdg_variable).or_else(app_data).map(Utf8PathBuf::from);
        let base = base.filter(|base| base.is_absolute());
        Some(base.or_else(|| Some(self.home()?.join(under_home)))?.join("roundtable"))
    }
}

struct Switch(bool);

impl FromStr for Switch {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text.to_ascii_lowercase().as_str() {
            "1" | "true" | "on" | "yes" => Ok(Self(true)),
            "0" | "false" | "off" | "no" => Ok(Self(false)),
            _ => Err(()),
        }
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut env = Self::default();
        env.extend(pairs.into_iter().map(|(name, value)| (name.into(), value.into())));
        env
    }
}

/// Such as `your_api_key_here`, `<key>` or `sk-...`.
fn is_template_text(name: &str, value: &str) -> bool {
    const SIGNS: [&str; 10] =
        ["your", "_here", "-here", "...", "…", "xxxx", "changeme", "replace", "placeholder", "<"];
    let value = value.to_lowercase();
    (name.contains("KEY") || name.contains("TOKEN"))
        && SIGNS.iter().any(|sign| value.contains(sign))
}
