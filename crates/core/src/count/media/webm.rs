//! The length of a WebM or Matroska file, which is a tree of elements: an ID, a size and the content.

use super::inline::Inline;

const SEGMENT: u64 = 0x1853_8067;
const INFO: u64 = 0x1549_a966;
const TIMESTAMP_SCALE: u64 = 0x2a_d7b1;
const DURATION: u64 = 0x4489;
/// In nanoseconds, the unit of the duration in a file that names none.
const DEFAULT_SCALE: u64 = 1_000_000;
/// More elements than come before the one that is wanted.
const MAX_ELEMENTS: usize = 64;

/// The position of an element's content, and of its end.
#[derive(Clone, Copy)]
struct Span(u64, u64);

/// None for a live recording, which states no duration.
pub fn seconds(file: &Inline, start: u64) -> Option<f64> {
    let info = find(file, find(file, Span(start, file.size()), SEGMENT)?, INFO)?;
    let scale = find(file, info, TIMESTAMP_SCALE).map_or(Some(DEFAULT_SCALE), |scale| number(file, scale))?;
    let duration = match find(file, info, DURATION)? {
        Span(start, end) if end - start == 4 => f32::from_be_bytes(file.array_at(start)?).into(),
        Span(start, _) => f64::from_be_bytes(file.array_at(start)?),
    };
    Some(duration * scale as f64 / 1e9)
}

fn find(file: &Inline, Span(mut position, end): Span, wanted: u64) -> Option<Span> {
    for _ in 0..MAX_ELEMENTS {
        let (id, id_width) = variable_number(file, position).filter(|_| position < end)?;
        let (marked_size, size_width) = variable_number(file, position + id_width)?;
        let content = position + id_width + size_width;
        position = content + (marked_size ^ 1 << (7 * size_width));
        if id == wanted {
            return Some(Span(content, position));
        }
    }
    None
}

/// A number whose first set bit marks its width in bytes, and that width. The mark is left in.
fn variable_number(file: &Inline, position: u64) -> Option<(u64, u64)> {
    let [first] = file.array_at(position)?;
    let width = u64::from(first.leading_zeros()) + 1;
    Some((number(file, Span(position, position + width))?, width))
}

fn number(file: &Inline, Span(start, end): Span) -> Option<u64> {
    let width = usize::try_from(end - start).ok().filter(|width| *width <= size_of::<u64>())?;
    let bytes = file.bytes_at(start, width);
    (bytes.len() == width).then(|| bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
}
