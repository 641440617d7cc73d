//! The nouns that the engine and the bot share.

mod commit;
mod exploration;
mod finding;
mod launch;
mod metric;
mod outlook;
mod plugin;
mod profile;
mod request;
mod rounding;
mod row_key;
mod run_file;
pub mod scenario;
mod shortfall;
mod side;
mod speedscope;

pub use self::commit::*;
pub use self::exploration::*;
pub use self::finding::Finding;
pub use self::launch::HarnessLaunch;
pub use self::metric::*;
pub use self::outlook::Outlook;
pub use self::plugin::Plugin;
pub use self::profile::*;
pub use self::request::*;
pub use self::row_key::RowKey;
pub use self::run_file::*;
pub use self::scenario::Scenario;
pub use self::shortfall::{LARGE_SLOWDOWN, Shortfall};
pub use self::side::*;
