//! A result that only points at an earlier one. If we removed that one, the model gets its content here.

use super::{Checkpoint, calls::Call, text};
use crate::{
    api::Part,
    transcript::{Kind, Position, Transcript},
};

/// The text of the result that the one at `position` points at, if the checkpoint hides it.
pub fn hidden_source(transcript: &Transcript, checkpoint: &Checkpoint, position: Position) -> Option<String> {
    let wanted = call_of(transcript, position)?;
    let blocks = transcript.history().iter().rev().flat_map(|item| item.blocks().rev());
    let results = blocks.filter(|(at, block)| {
        *at < position && matches!(block.kind, Kind::Result { points_back: false, .. })
    });
    let mut same_file = None;
    let mut source = None;
    for (at, _) in results {
        let Some(call) = call_of(transcript, at).filter(|call| call.name == wanted.name) else { continue };
        if call.description == wanted.description {
            source = Some(at);
            break;
        }
        if !call.files.is_empty() && call.files == wanted.files {
            same_file.get_or_insert(at);
        }
    }
    let source =
        source.or(same_file).filter(|at| !checkpoint.keeps(*at) || checkpoint.edits.contains_key(at))?;
    with_part(transcript, source, |part| Some(text::of_part(part).into_owned()))
}

fn call_of(transcript: &Transcript, result: Position) -> Option<Call> {
    let Kind::Result { link, .. } = transcript.block_at(result)?.kind else { return None };
    let mut earlier = (0..result.0).rev().map(Position);
    let position =
        earlier.find(|at| transcript.block_at(*at).is_some_and(|block| block.kind == Kind::Call { link }))?;
    with_part(
        transcript,
        position,
        |part| if let Part::Call(call) = part { Some(Call::read(call).0) } else { None },
    )
}

fn with_part<T>(
    transcript: &Transcript,
    position: Position,
    read: impl FnOnce(&Part) -> Option<T>,
) -> Option<T> {
    let json = transcript.parse(transcript.item_at(position)?);
    read(transcript.reader.api.dialect().read(&json).parts.get(transcript.block_at(position)?.part)?)
}
