//! What platforms put around a model's name.

/// The makers whose models Bedrock serves with their own windows.
const MAKERS: [&str; 3] = ["anthropic.", "openai.", "xai."];

/// The names under which the catalogue may list a lowercase name, the most exact first.
pub(super) fn forms(name: &str) -> impl Iterator<Item = &str> {
    // A model's id ends an ARN, and an inference profile puts a region before it: `us.meta.NAME`.
    let id = name.strip_prefix("arn:").and_then(|arn| arn.rsplit('/').next()).unwrap_or(name);
    let regionless = id.split_once('.').map(|(_, rest)| rest).filter(|rest| is_bedrock_name(rest));
    let own = unwrapped(name);
    [Some(id), regionless, Some(own), undated(own)].into_iter().flatten()
}

/// Whether the name is formed as Bedrock's are, whose first dot comes before a word and not within a version.
pub fn is_bedrock_name(name: &str) -> bool {
    name.split_once('.').is_some_and(|(_, rest)| rest.starts_with(|first: char| first.is_ascii_alphabetic()))
}

/// The maker's own name.
fn unwrapped(name: &str) -> &str {
    if let Some(tuned) = name.strip_prefix("ft:") {
        return tuned.split(':').next().unwrap_or(tuned);
    }
    // `us.anthropic.NAME-v1:0`, which may end an ARN.
    if let Some((_, bedrock)) = MAKERS.iter().find_map(|maker| name.split_once(maker)) {
        let revision = bedrock.rsplit_once("-v").filter(|(_, end)| has_shape(end, &["0", "0:0"]));
        return revision.map_or(bedrock, |(name, _)| name);
    }
    name.strip_prefix("models/").unwrap_or(name)
}

fn undated(name: &str) -> Option<&str> {
    ["-0000-00-00", "-00000000", "@00000000", "-000"].into_iter().find_map(|shape| {
        let (bare, date) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        // Only Google numbers its releases.
        (has_shape(date, &[shape]) && (shape != "-000" || bare.starts_with("gemini-"))).then_some(bare)
    })
}

/// In a shape, 0 stands for any digit.
fn has_shape(text: &str, shapes: &[&str]) -> bool {
    let outline = || text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
    shapes.iter().any(|shape| outline().eq(shape.bytes()))
}
