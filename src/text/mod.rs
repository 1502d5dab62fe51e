//! Text on its way in and out.

mod decode;
mod escape;
mod phrases;
mod suggest;

pub use decode::decode;
pub use escape::{printable, quote, url_escape};
pub use phrases::{count, last_lines, list, wrap};
pub use suggest::{closest, suggest};
