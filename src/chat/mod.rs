//! The driver of a chat request. It performs the actions of the core's state machine, and decides nothing.

mod attempts;
mod discovery;
mod discovery_slot;
mod driver;
mod head;
mod probe;
mod profile;
mod received;
mod services;
mod side_call;
mod summary;
mod uncounted;
mod upkeep;
mod watch;

pub use driver::handle;
pub use head::RequestHead;
pub use profile::Profiles;
pub use services::Services;
pub use upkeep::{render_metrics, upkeep};
