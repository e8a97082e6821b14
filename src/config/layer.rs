//! The keys from one source: the file, a variable or a flag.

use std::path::Path;

use anyhow::{anyhow, ensure};
use toml::{Table, Value};

use super::CompactionOverrides;

/// The tables and lists whose entries are rules.
const RULES: [&str; 3] = ["upstreams", "models", "clients"];

pub struct Layer {
    /// The name that errors give for where the keys came from.
    pub source: String,
    keys: Table,
}

impl Layer {
    /// `key` has a dot after each table's name.
    pub fn of_key(source: String, key: &str, value: Value) -> anyhow::Result<Self> {
        let table = |name: &str, value: Value| Table::from_iter([(name.to_owned(), value)]);
        let mut names = key.rsplit('.');
        let innermost = table(names.next().unwrap_or_default(), value);
        Self::new(source, names.fold(innermost, |inner, name| table(name, inner.into())))
    }

    pub fn of_toml(text: &str, path: &Path) -> anyhow::Result<Self> {
        let source = path.display().to_string();
        // The parser's own report quotes the line, which may hold a password.
        let mut keys: Table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow!("{source}, line {}: {}", before.split('\n').count(), error.message())
        })?;
        resolve_paths(&mut keys, path.parent().unwrap_or(path));
        Self::new(source, keys)
    }

    fn new(source: String, mut keys: Table) -> anyhow::Result<Self> {
        for name in RULES {
            for rule in keys.get_mut(name).map(child_tables).unwrap_or_default() {
                nest_compaction_keys(rule, &source)?;
            }
        }
        Ok(Self { source, keys })
    }

    /// Tables are merged key by key. Any other value, a list too, replaces the weaker one.
    pub fn merge_into(&self, weaker: &mut Table) {
        merge(&self.keys, weaker);
    }

    /// `path` holds keys and list positions.
    pub fn sets(&self, path: &[String]) -> bool {
        let Some((first, rest)) = path.split_first() else { return false };
        let found = rest.iter().fold(self.keys.get(first), |value, step| match value? {
            Value::Array(items) => items.get(step.parse::<usize>().ok()?),
            other => other.get(step),
        });
        found.is_some()
    }
}

fn merge(stronger: &Table, weaker: &mut Table) {
    for (key, value) in stronger {
        match (value, weaker.get_mut(key)) {
            (Value::Table(stronger), Some(Value::Table(weaker))) => merge(stronger, weaker),
            _ => _ = weaker.insert(key.clone(), value.clone()),
        }
    }
}

/// A rule may give the compaction keys directly, or in a table of their own.
fn nest_compaction_keys(rule: &mut Table, source: &str) -> anyhow::Result<()> {
    for key in CompactionOverrides::KEYS {
        let Some(value) = rule.remove(key) else { continue };
        let Value::Table(nested) = rule.entry("compaction").or_insert(Table::new().into()) else { continue };
        let replaced = nested.insert(key.to_owned(), value);
        ensure!(
            replaced.is_none(),
            "`{key}` is set twice in one entry of {source}: directly and under `compaction`"
        );
    }
    Ok(())
}

/// Paths in a file are relative to its directory.
fn resolve_paths(keys: &mut Table, directory: &Path) {
    for (key, value) in keys {
        match value {
            // A tokenizer may also be a built-in one's name.
            Value::String(text)
                if key.ends_with("_file") || key == "tokenizer" && text.contains(['/', '.']) =>
            {
                *text = directory.join(&text).to_string_lossy().into_owned();
            }
            Value::Table(keys) => resolve_paths(keys, directory),
            other => child_tables(other).into_iter().for_each(|keys| resolve_paths(keys, directory)),
        }
    }
}

fn child_tables(value: &mut Value) -> Vec<&mut Table> {
    match value {
        Value::Table(keys) => keys.iter_mut().filter_map(|(_, child)| child.as_table_mut()).collect(),
        Value::Array(items) => items.iter_mut().filter_map(Value::as_table_mut).collect(),
        _ => Vec::new(),
    }
}
