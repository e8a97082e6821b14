//! Tool definitions, as each family of models is shown them.

mod python;
mod tool;
mod toolbox;
mod typescript;

pub use toolbox::Toolbox;
