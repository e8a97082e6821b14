//! Images by their size, documents by their pages and text, sound and video by their length.

mod containers;
mod frames;
mod image;
mod inline;
mod pdf;
mod price;
#[cfg(test)]
mod tests;
mod webm;
