//! An image's tokens from its size.

use crate::count::{Cost, rules::Image};

/// OpenAI documents these: an image is fitted into a square, its short side is cut down, and it is tiled.
const TILED_SQUARE: f64 = 2048.0;
const TILED_SHORT_SIDE: f64 = 768.0;
const TILE: f64 = 512.0;
/// Google documents these for Gemini 2: the side up to which an image is never cropped, and the
/// largest that is kept. A crop's side is two thirds of the short one; its least size is measured.
const SMALL_SIDE: f64 = 384.0;
const LARGEST_SIDE: f64 = 3072.0;
const CROP_SIDES: (f64, f64) = (256.0, 768.0);
/// A low resolution, set for the whole request, leaves a quarter.
const UNCROPPED: Cost = Cost::new(0.24, 1.0, 1.0);
/// Documented, for Gemini 3.
const LEVELS: [(&str, f64); 3] = [("ULTRA_HIGH", 2240.0), ("MEDIUM", 560.0), ("LOW", 280.0)];

/// For an image whose size cannot be seen: the least, a common one, and the dearest shape.
const SMALLEST: (f64, f64) = (1.0, 1.0);
const COMMON: (f64, f64) = (1024.0, 768.0);
const DEAREST: [(f64, f64); 2] = [(8000.0, 8000.0), (8000.0, 3000.0)];

impl Image {
    pub fn of_unknown_size(self, detail: &str) -> Cost {
        let [square, wide] = DEAREST.map(|size| self.cost(size, detail).high);
        Cost::new(self.cost(SMALLEST, detail).low, self.cost(COMMON, detail).likely, square.max(wide))
    }

    pub fn cost(self, (width, height): (f64, f64), detail: &str) -> Cost {
        let (long, short) = (width.max(height).max(1.0), width.min(height).max(1.0));
        // Rounding errors must not add a row.
        let across = |pixels: f64, side: f64| (pixels / side - 1e-6).ceil().max(1.0);
        match self {
            Self::Tiles { base, tile, billed } => {
                let scale = (TILED_SQUARE / long).min(TILED_SHORT_SIDE / short).min(1.0);
                let tiles = across((long * scale).floor(), TILE) * across((short * scale).floor(), TILE);
                Cost::new(1.0, billed, billed) * (base + if detail == "low" { 0.0 } else { tile * tiles })
            }
            Self::Patches { side, edge, budgets: [low, high, original, auto], each } => {
                let budget = match detail {
                    "low" => low,
                    "high" => high,
                    "original" => original,
                    _ => auto,
                };
                let patches = |scale: f64| across(long * scale, side) * across(short * scale, side);
                let mut scale = (edge / long).min(1.0);
                if patches(scale) > budget {
                    // Down to the budget's area, then until one side is a whole number of patches.
                    scale = scale.min((budget * side * side / (long * short)).sqrt());
                    let whole = |pixels: f64| (pixels * scale / side).floor().max(1.0) * side / pixels;
                    scale = whole(long).min(whole(short));
                }
                each * patches(scale).min(budget)
            }
            Self::Crops { each, .. } if long <= SMALL_SIDE => UNCROPPED * each,
            Self::Crops { each, cropped } => {
                let scale = (LARGEST_SIDE / long).min(1.0);
                let side = (short * scale / 1.5).floor().clamp(CROP_SIDES.0, CROP_SIDES.1);
                (UNCROPPED + cropped * across(long * scale, side) * across(short * scale, side)) * each
            }
            Self::Flat(usual) => {
                let named = LEVELS.iter().find(|(level, _)| detail.ends_with(level));
                named.map_or(usual, |(_, tokens)| Cost::new(0.2, 0.97, 1.0) * *tokens)
            }
        }
    }
}
