//! What each tenant has used, and how its upstreams have fared. All of it is per replica.

mod allowance;
mod book;
mod quota;
mod routes;

pub(crate) use allowance::WINDOWS as ALLOWANCE_WINDOWS;
pub use book::{Accounts, SummarySlot};
pub use quota::{OverQuota, Quotas};
