//! A real Valkey, from `PATH`, with a password.

use std::{
    collections::BTreeMap,
    net::{SocketAddr, TcpListener},
    process::Stdio,
    sync::atomic::{AtomicU8, Ordering::Relaxed},
    time::Duration,
};

use redis::FromRedisValue;
use rustix::process::Signal;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::support::{Proxy, eventually, process::send_signal};

pub const PASSWORD: &str = "password-of-the-store";

pub type Fields = BTreeMap<(String, String), String>;

pub struct Valkey {
    pub address: SocketAddr,
    pub folder: TempDir,
    child: Option<Child>,
}

impl Valkey {
    /// Each server has a loopback address of its own, so that nothing takes its port while it is down.
    pub fn stopped() -> Self {
        static NEXT: AtomicU8 = AtomicU8::new(1);
        let any_port = SocketAddr::from(([127, 0, 1, NEXT.fetch_add(1, Relaxed)], 0));
        let address = TcpListener::bind(any_port).unwrap().local_addr().unwrap();
        Self { address, folder: tempfile::tempdir().unwrap(), child: None }
    }

    pub async fn running() -> Self {
        let mut valkey = Self::stopped();
        valkey.start(&[]).await;
        valkey
    }

    /// Starts the server with no keys.
    pub async fn start(&mut self, settings: &[&str]) {
        let child = Command::new("valkey-server")
            .args(["--bind", &self.address.ip().to_string(), "--port", &self.address.port().to_string()])
            .args(["--requirepass", PASSWORD, "--save", ""])
            .args(settings)
            .current_dir(self.folder.path())
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .expect("valkey-server must be on PATH: use tests/ops/run replicas");
        self.child = Some(child);
        eventually("Valkey", async || self.connect().ok()).await;
    }

    pub async fn kill(&mut self) {
        self.child.take().expect("it is running").kill().await.unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        send_signal(self.child.as_ref().unwrap(), signal);
    }

    pub fn url(&self) -> String {
        format!("redis://:{PASSWORD}@{}", self.address)
    }

    pub fn ask<T: FromRedisValue>(&self, command: &[&str]) -> T {
        redis::Cmd::new().arg(command).query(&mut self.connect().unwrap()).unwrap()
    }

    pub fn keys(&self, pattern: &str) -> Vec<String> {
        self.ask(&["KEYS", pattern])
    }

    /// Each record's key, field and JSON.
    pub fn records(&self) -> Vec<(String, String, String)> {
        let fields = |key: String| {
            let fields: Vec<(String, String)> = self.ask(&["HGETALL", &key]);
            fields.into_iter().map(move |(field, json)| (key.clone(), field, json))
        };
        let all = self.keys("plimsoll:*record:*").into_iter().flat_map(fields);
        all.filter(|(_, field, _)| !field.ends_with(":revision")).collect()
    }

    /// Every field of every record, by key and field. Waits first until the proxy has stopped writing.
    pub async fn settled_fields(&self, proxy: &Proxy) -> Fields {
        let (mut fields, mut unchanged) = (Fields::new(), 0);
        while unchanged < 4 {
            // An answer shows that the proxy has had the processor, however busy the machine is.
            proxy.admin("/healthz").await.ok();
            tokio::time::sleep(Duration::from_millis(25)).await;
            let latest = self.fields();
            unchanged = if latest == fields { unchanged + 1 } else { 0 };
            fields = latest;
        }
        fields
    }

    fn fields(&self) -> Fields {
        let mut connection = self.connect().unwrap();
        let mut fields = Fields::new();
        for key in self.keys("plimsoll:*record:*") {
            // A key of another type has no fields.
            let held: Vec<(String, String)> =
                redis::cmd("HGETALL").arg(&key).query(&mut connection).unwrap_or_default();
            fields.extend(held.into_iter().map(|(field, value)| ((key.clone(), field), value)));
        }
        fields
    }

    fn connect(&self) -> redis::RedisResult<redis::Connection> {
        redis::Client::open(self.url())?.get_connection()
    }
}
