//! Downloads a model into the Hugging Face cache, in the layout that its own clients use.
//!
//! The `hf-hub` crate starts a broken download over, and brings some 270 crates with it.

use std::fs;
use std::fs::File;
use std::io::Write;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use reqwest::{Client, Method, RequestBuilder, StatusCode, header};
use sha2::{Digest, Sha256};
use url::Url;

use crate::os::confined::Confined;
use crate::os::disk::Durability;
use crate::os::lock::Lock;
use crate::provider::{Download, Failure, http, network, urls};
use crate::setup::config::Env;

type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_PATIENCE_SECONDS: u64 = 30;
const MOST_ATTEMPTS: usize = 4;
const MOST_REDIRECTS: usize = 5;

/// The folder that has these files of the model `name`. If the cache has them, no request is made.
pub async fn snapshot(
    env: &Env,
    name: &str,
    files: &[&str],
    progress: &(dyn Fn(Download) + Sync),
) -> Result<Utf8PathBuf, Failure> {
    if !matches!(name.split('/').collect::<Vec<_>>()[..], [owner, model] if is_plain(owner) && is_plain(model))
    {
        return Err(Failure::rejected(format!(
            "`{name}` is neither a folder nor a model's name on the hub. Write owner/name, such \
             as HuggingFaceTB/SmolLM2-1.7B-Instruct."
        )));
    }
    let fetched = async {
        let repository = cache(env)
            .ok_or("there is no home folder for it; set HF_HOME")?
            .join(format!("models--{}", name.replace('/', "--")));
        if let Some(folder) = cached(&repository, files) {
            return Ok(folder);
        }
        if env
            .get("HF_HUB_OFFLINE")
            .is_some_and(|flag| ["1", "true", "yes", "on"].contains(&flag.to_lowercase().as_str()))
        {
            return Err("it is not in the cache, and HF_HUB_OFFLINE is set".into());
        }
        ModelHub::new(env, name)?.download(&repository, files, progress).await
    };
    fetched.await.map_err(|error: Box<dyn std::error::Error + Send + Sync>| {
        let cause = error.downcast_ref().map_or_else(
            || error.to_string(),
            |error: &reqwest::Error| {
                format!("the hub cannot be reached, or broke off ({})", http::root_cause(error))
            },
        );
        Failure::rejected(format!(
            "The model {name} cannot be downloaded: {}. Run this again to go on from where it \
             stopped, or name a folder with --model. To read a recorded discussion instead: \
             roundtable replay last",
            cause.trim_end_matches('.')
        ))
    })
}

fn is_plain(part: &str) -> bool {
    part.starts_with(|c: char| c.is_ascii_alphanumeric())
        && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn home(env: &Env) -> Option<Utf8PathBuf> {
    let caches = || {
        env.get("XDG_CACHE_HOME")
            .map(Utf8PathBuf::from)
            .or_else(|| Some(env.home()?.join(".cache")))
    };
    env.get("HF_HOME").map(|path| env.expand(path)).or_else(|| Some(caches()?.join("huggingface")))
}

fn cache(env: &Env) -> Option<Utf8PathBuf> {
    env.get("HF_HUB_CACHE")
        .or(env.get("HUGGINGFACE_HUB_CACHE"))
        .map(|path| env.expand(path))
        .or_else(|| Some(home(env)?.join("hub")))
}

fn cached(repository: &Utf8Path, files: &[&str]) -> Option<Utf8PathBuf> {
    let folder = repository
        .join("snapshots")
        .join(fs::read_to_string(repository.join("refs/main")).ok()?.trim());
    files.iter().all(|file| folder.join(file).is_file()).then_some(folder)
}

struct ModelHub {
    name: String,
    base: Url,
    token: Option<String>,
    asking: Client,
    fetching: Client,
}

/// What the hub says of a file before it is downloaded.
struct Remote {
    url: Url,
    commit: String,
    etag: String,
    size: u64,
}

impl ModelHub {
    fn new(env: &Env, name: &str) -> Fallible<Self> {
        let base = format!(
            "{}/{name}/resolve/",
            env.get("HF_ENDPOINT").unwrap_or(DEFAULT_ENDPOINT).trim_end_matches('/')
        );
        let base = urls::parse_url(&base, "HF_ENDPOINT")?;
        let patience = env
            .get("HF_HUB_DOWNLOAD_TIMEOUT")
            .and_then(|seconds| seconds.parse::<u32>().ok())
            .map_or(DEFAULT_PATIENCE_SECONDS, u64::from);
        let client = |redirects| {
            let builder = Client::builder()
                .redirect(redirects)
                .connect_timeout(Duration::from_secs(10))
                .read_timeout(Duration::from_secs(patience));
            let builder = if urls::is_loopback(&base) {
                builder.no_proxy()
            } else {
                network::with_proxies(builder, env)?
            };
            network::with_certificates(builder, env)?.build().map_err(|error| {
                Failure::rejected(format!(
                    "Cannot set up HTTPS: {}. Install the system's CA certificates.",
                    crate::provider::http::root_cause(&error)
                ))
            })
        };
        let saved = || {
            fs::read_to_string(
                env.get("HF_TOKEN_PATH")
                    .map(Into::into)
                    .or(home(env).map(|home| home.join("token")))?,
            )
            .ok()
        };
        let token =
            env.get("HF_TOKEN").map(Into::into).or_else(saved).map(|token| token.trim().into());
        // On a redirect to another origin, reqwest drops the token.
        Ok(Self {
            name: name.into(),
            token,
            asking: client(reqwest::redirect::Policy::none())?,
            fetching: client(reqwest::redirect::Policy::limited(MOST_REDIRECTS))?,
            base,
        })
    }

    fn request(&self, client: &Client, method: Method, url: &Url) -> RequestBuilder {
        let request =
            client.request(method, url.clone()).header(header::ACCEPT_ENCODING, "identity");
        match &self.token {
            Some(token) if url.origin() == self.base.origin() => request.bearer_auth(token),
            _ => request,
        }
    }

    /// The hub describes a large file in its redirect to that file's own server.
    async fn describe(&self, revision: &str, file: &str) -> Fallible<Remote> {
        let first = self.base.join(&format!("{revision}/{file}"))?;
        let mut url = first.clone();
        for _ in 0..MOST_REDIRECTS {
            let response = self.request(&self.asking, Method::HEAD, &url).send().await?;
            let text =
                |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
            match (response.status(), text("location")) {
                (status, Some(location))
                    if status.is_redirection() && text("x-linked-size").is_none() =>
                {
                    url = url.join(location)?
                }
                (status, _) if status.is_success() || status.is_redirection() => {
                    let remote = || {
                        Some(Remote {
                            commit: text("x-repo-commit").filter(|commit| is_plain(commit))?.into(),
                            etag: Some(
                                text("x-linked-etag")
                                    .or(text("etag"))?
                                    .trim_start_matches("W/")
                                    .trim_matches('"'),
                            )
                            .filter(|etag| is_plain(etag))?
                            .into(),
                            size: text("x-linked-size").or(text("content-length"))?.parse().ok()?,
                            url: first,
                        })
                    };
                    return Ok(remote()
                        .ok_or("the server does not answer as the hub does; check HF_ENDPOINT")?);
                }
                (status, _) => {
                    return Err(format!(
                        "the hub answered {status} for its {file}; check the name, and HF_TOKEN \
                         if it is gated"
                    )
                    .into());
                }
            }
        }
        Err("the hub redirects in a circle".into())
    }

    async fn download(
        &self,
        repository: &Utf8Path,
        files: &[&str],
        progress: &(dyn Fn(Download) + Sync),
    ) -> Fallible<Utf8PathBuf> {
        let _alone = loop {
            match Lock::acquire(&Confined::at(repository.join(".roundtable.lock")), Duration::ZERO)?
            {
                Some(lock) => break lock,
                None => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        };
        if let Some(folder) = cached(repository, files) {
            return Ok(folder);
        }
        let (mut remotes, mut commit) = (Vec::new(), "main".to_owned());
        for file in files {
            let remote = self.describe(&commit, file).await?;
            commit.clone_from(&remote.commit);
            remotes.push(remote);
        }
        let (total, mut before, folder) = (
            remotes.iter().map(|remote| remote.size).sum(),
            0,
            repository.join("snapshots").join(&commit),
        );
        progress(Download::Starting { name: &self.name, bytes: total, into: repository });
        [&folder, &repository.join("blobs")].into_iter().try_for_each(fs::create_dir_all)?;
        for (file, remote) in files.iter().zip(&remotes) {
            let blob = repository.join("blobs").join(&remote.etag);
            if !blob.is_file() {
                self.fetch(remote, &blob, &|done| {
                    progress(Download::Progress { done: before + done, total })
                })
                .await?;
            }
            link(&blob, &folder.join(file))?;
            before += remote.size;
        }
        Confined::at(repository.join("refs/main"))
            .replace(commit.as_bytes(), Durability::Synced)?;
        Ok(folder)
    }

    async fn fetch(
        &self,
        remote: &Remote,
        blob: &Utf8Path,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Fallible<()> {
        let partial = Utf8PathBuf::from(format!("{blob}.incomplete"));
        let mut file = File::options().create(true).append(true).open(&partial)?;
        let mut attempts = 1..MOST_ATTEMPTS;
        while file.metadata()?.len() < remote.size {
            let outcome = self.fetch_rest(remote, &mut file, progress).await;
            if file.metadata()?.len() < remote.size && attempts.next().is_none() {
                return Err(outcome.err().unwrap_or("the hub sent too little".into()));
            }
        }
        let (size, etag, blob) = (remote.size, remote.etag.clone(), blob.to_owned());
        tokio::task::spawn_blocking(move || {
            // A large file's tag is its SHA-256; a small one's is git's.
            if file.metadata()?.len() != size
                || (etag.len() == 2 * Sha256::output_size() && sha256(&partial)? != etag)
            {
                fs::remove_file(&partial)?;
                return Err("it arrived damaged".into());
            }
            file.sync_all()?;
            Ok(Confined::at(partial).move_to(&Confined::at(blob))?)
        })
        .await?
    }

    async fn fetch_rest(
        &self,
        remote: &Remote,
        file: &mut File,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Fallible<()> {
        let mut done = file.metadata()?.len();
        let mut response = self
            .request(&self.fetching, Method::GET, &remote.url)
            .header(header::RANGE, format!("bytes={done}-"))
            .send()
            .await?;
        match response.status() {
            StatusCode::PARTIAL_CONTENT => {}
            StatusCode::OK => {
                file.set_len(0)?;
                done = 0;
            }
            status => return Err(format!("the hub answered {status}").into()),
        }
        while done <= remote.size
            && let Some(chunk) = response.chunk().await?
        {
            file.write_all(&chunk)?;
            done += chunk.len() as u64;
            progress(done);
        }
        Ok(())
    }
}

fn sha256(path: &Utf8Path) -> std::io::Result<String> {
    let (mut file, mut hash, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 20]);
    while let read @ 1.. = std::io::Read::read(&mut file, &mut buffer)? {
        hash.update(&buffer[..read]);
    }
    Ok(crate::base::text::hex(&hash.finalize()))
}

fn link(blob: &Utf8Path, path: &Utf8Path) -> std::io::Result<()> {
    // There is usually none. If one stays, the next step fails and says so.
    let _ = fs::remove_file(path);
    #[cfg(unix)]
    return std::os::unix::fs::symlink(
        format!("../../blobs/{}", blob.file_name().unwrap_or("")),
        path,
    );
    #[cfg(not(unix))]
    fs::hard_link(blob, path)
}
