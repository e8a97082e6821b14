//! The real binary, as a child process. `TEST_BINARY` names another build of it.

use std::{fs, path::PathBuf, process::Stdio};

use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::{Request, Response, patiently};

/// A running `plimsoll serve` on free loopback ports. It is killed when dropped, and a failing test prints its log.
pub struct Proxy {
    pub url: String,
    pub admin_url: String,
    pub child: Child,
    folder: TempDir,
}

impl Proxy {
    /// Sends everything to `upstream`, so that no test can reach a real provider.
    pub async fn start(upstream: &str, config: &str) -> Self {
        Self::start_with(upstream, config, &[]).await
    }

    /// The child has only the environment variables given here.
    pub async fn start_with(upstream: &str, config: &str, environment: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("plimsoll.toml"), config).unwrap();
        let binary = std::env::var_os("TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_plimsoll").into());
        let mut child = Command::new(binary)
            .args(["serve", "--config", "plimsoll.toml", "--upstream", upstream])
            .args(["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"])
            .current_dir(folder.path())
            .env_clear()
            .envs(environment.iter().copied())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(fs::File::create(folder.path().join("log")).unwrap())
            .kill_on_drop(true)
            .spawn()
            .expect("the binary starts");

        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut proxy = Self { url: String::new(), admin_url: String::new(), child, folder };
        while proxy.url.is_empty() || proxy.admin_url.is_empty() {
            let line = patiently("the proxy's addresses", lines.next_line())
                .await
                .unwrap()
                .expect("the proxy keeps running");
            for (label, url) in [("listening on ", &mut proxy.url), ("admin on ", &mut proxy.admin_url)] {
                if let Some((_, rest)) = line.split_once(label) {
                    *url = rest.split([' ', ',']).next().unwrap().to_owned();
                }
            }
        }
        // A closed pipe would fail the proxy's later writes.
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        proxy
    }

    pub fn config_path(&self) -> PathBuf {
        self.folder.path().join("plimsoll.toml")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    pub async fn admin(&self, path: &str) -> Response {
        Request::get(format!("{}{path}", self.admin_url)).send().await
    }

    /// The sum of a metric over the series whose labels hold each of `labels`, such as `action="forwarded"`.
    pub async fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let page = self.admin("/metrics").await.ok().text();
        let series = page
            .lines()
            .filter_map(|line| line.strip_prefix(name))
            .filter(|rest| rest.starts_with(['{', ' ']));
        let chosen = series.filter(|rest| labels.iter().all(|label| rest.contains(label)));
        chosen.filter_map(|rest| rest.rsplit(' ').next()?.parse::<f64>().ok()).sum()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("The proxy's log ends:\n{}", lines[lines.len().saturating_sub(12)..].join("\n"));
        }
    }
}
