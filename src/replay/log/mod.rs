//! Reading a log: lines go in, and conversations come out. Nothing here touches a file.

mod claude_code;
mod claude_code_thread;
mod codex;
mod line;
mod reader;
#[cfg(test)]
mod tests;

pub use reader::{Log, LogReader};
