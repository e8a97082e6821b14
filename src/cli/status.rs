//! `plimsoll status` and `plimsoll reset`, which ask a running proxy's admin port.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use clap::Args;
use http::header::HOST;
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Empty};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;

use super::ConfigFile;
use super::serve::reachable;
use super::terminal::{self, ascii_json, printable};
use crate::server::admin::{Listing, Row};
use plimsoll_core::conversation::BreakerState;
use plimsoll_core::conversation::ConversationId;

const PATIENCE: Duration = Duration::from_secs(10);
/// A screenful. `--json` has all that the admin port gives.
const MOST_SHOWN: usize = 40;
/// Longer than any real model's name, but for an ARN.
const MODEL_WIDTH: usize = 48;
const HEADINGS: [&str; 10] =
    ["ID", "CLIENT", "MODEL", "TOKENS", "LIMIT", "FULL", "REQUESTS", "CHECKPOINTS", "IDLE", "BREAKER"];

#[derive(Args)]
#[group(skip)]
pub struct Admin {
    #[command(flatten)]
    file: ConfigFile,
    /// The running proxy's admin port [default: 127.0.0.1:7576]
    #[arg(long, value_name = "ADDR")]
    admin_listen: Option<String>,
    /// Print JSON, for programs
    #[arg(long)]
    json: bool,
}

pub fn parse_id(id: &str) -> Result<ConversationId, &'static str> {
    id.parse().map_err(|_| "expected an id from `plimsoll status` or the x-plimsoll-conversation header")
}

pub async fn status(id: Option<ConversationId>, admin: Admin) -> anyhow::Result<ExitCode> {
    match id {
        Some(id) => admin.show(Method::GET, &format!("/conversations/{id}"), |row: Row| table(&[row])).await,
        None => admin.show(Method::GET, "/conversations", listing).await,
    }
}

pub async fn reset(id: ConversationId, admin: Admin) -> anyhow::Result<ExitCode> {
    let describe = |was: Row| {
        format!("Reset {id}: it may be compacted again at once. Its breaker was {}.\n", breaker(&was))
    };
    admin.show(Method::POST, &format!("/conversations/{id}/reset"), describe).await
}

impl Admin {
    async fn show<T: DeserializeOwned>(
        self,
        method: Method,
        path: &str,
        describe: impl FnOnce(T) -> String,
    ) -> anyhow::Result<ExitCode> {
        let addr =
            reachable(self.file.sources().flag("admin_listen", self.admin_listen).load()?.admin_listen);
        let answer = async { tokio::time::timeout(PATIENCE, call(addr, method, path)).await? };
        let (status, body) = answer.await.with_context(|| {
            format!("no proxy answers on the admin port {addr} (name another with --admin-listen)")
        })?;
        let body = String::from_utf8_lossy(&body);
        ensure!(status.is_success(), "{addr} says: {}", printable(body.trim(), 200));
        let parsed =
            serde_json::from_str(&body).with_context(|| format!("{addr} is not Plimsoll's admin port"))?;
        let output = if self.json { ascii_json(&body) + "\n" } else { describe(parsed) };
        io::stdout().write_all(output.as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}

async fn call(addr: SocketAddr, method: Method, path: &str) -> anyhow::Result<(StatusCode, Bytes)> {
    let stream = TokioIo::new(TcpStream::connect(addr).await?);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
    tokio::spawn(connection);
    let request = Request::builder().method(method).uri(path).header(HOST, addr.to_string());
    let response = sender.send_request(request.body(Empty::<Bytes>::new())?).await?;
    Ok((response.status(), response.collect().await?.to_bytes()))
}

fn listing(Listing { mut conversations, total }: Listing) -> String {
    if conversations.is_empty() {
        return "No conversations yet.\n".to_owned();
    }
    // Whoever asks is most likely looking for one that is stuck.
    conversations.sort_by_key(|row| row.breaker == BreakerState::Closed);
    conversations.truncate(MOST_SHOWN);
    match total.saturating_sub(conversations.len()) {
        0 => table(&conversations),
        more => {
            format!("{}... and {more} more. `plimsoll status ID` shows any one.\n", table(&conversations))
        }
    }
}

fn table(rows: &[Row]) -> String {
    let cells = rows.iter().map(|row| {
        let full = row.limit.and_then(|limit| row.input_tokens.saturating_mul(100).checked_div(limit));
        [
            row.id.clone(),
            <&str>::from(row.client).to_owned(),
            printable(&row.model, MODEL_WIDTH),
            row.input_tokens.to_string(),
            row.limit.map_or("unknown".to_owned(), |limit| limit.to_string()),
            full.map_or("-".to_owned(), |full| format!("{full}%")),
            row.requests.to_string(),
            row.checkpoints.to_string(),
            span(row.idle_seconds),
            breaker(row),
        ]
    });
    terminal::table(HEADINGS, HEADINGS.len(), cells)
}

fn breaker(row: &Row) -> String {
    let state = match row.breaker {
        BreakerState::Closed => "closed".to_owned(),
        BreakerState::Open => format!("open for {} more", span(row.cooldown_seconds)),
        BreakerState::HalfOpen => "half-open".to_owned(),
    };
    let failures = row.last_failure.iter().map(|cause| format!(" ({} failed: {cause})", row.failures));
    let guard = row.guard.then(|| ", held by the guard".to_owned());
    [state].into_iter().chain(failures).chain(guard).collect()
}

fn span(seconds: u64) -> String {
    let shown = if seconds < 60 { seconds } else { seconds - seconds % 60 };
    humantime::format_duration(Duration::from_secs(shown)).to_string()
}
